import { Latencies } from "./latency.ts";
import type { Bucket, CallOutcome, Totals } from "./shapes.ts";

export const BUCKET_MS = 10_000;
const BUCKETS_KEPT = 180;
/** The upper bounds of the histogram in /metrics. */
export const DURATION_BOUNDS_MS = [1, 5, 25, 100, 250, 1_000, 2_500, 10_000, 30_000, 120_000, 600_000];

export function totalsOf(traffic: Traffic | undefined, incidents: number): Totals {
  return {
    calls: traffic?.calls ?? 0,
    errors: traffic ? traffic.outcomes.error + traffic.outcomes.failed : 0,
    saved: traffic ? traffic.saved.waiting + traffic.saved.replay : 0,
    incidents,
  };
}

/** One server's calls in numbers: totals since its first call, and recent buckets. */
export class Traffic {
  readonly outcomes: Record<CallOutcome, number> = { ok: 0, error: 0, failed: 0, cancelled: 0 };
  readonly saved = { waiting: 0, replay: 0 };
  /** Each call is counted under the first bound that it is within. The last element counts the rest. */
  readonly durations = new Float64Array(DURATION_BOUNDS_MS.length + 1);
  totalMs = 0;
  readonly #past: Bucket[] = [];
  readonly #latencies = new Latencies();
  #bucketAt = -Infinity;
  #errors = 0;

  get calls(): number {
    const { ok, error, failed, cancelled } = this.outcomes;
    return ok + error + failed + cancelled;
  }

  add(date: number, ms: number, outcome: CallOutcome): void {
    // If the clock is set back, calls go on into the current bucket, so that buckets stay in order.
    if (date >= this.#bucketAt + BUCKET_MS) this.#startBucket(date);
    let bound = 0;
    while (ms > (DURATION_BOUNDS_MS[bound] ?? Infinity)) bound++;
    this.durations[bound] = (this.durations[bound] ?? 0) + 1;
    this.totalMs += ms;
    this.outcomes[outcome]++;
    this.#latencies.add(ms);
    if (outcome === "error" || outcome === "failed") this.#errors++;
  }

  /** Oldest first. */
  buckets(date: number, limit = BUCKETS_KEPT): Bucket[] {
    const from = date - BUCKETS_KEPT * BUCKET_MS;
    const latest = [...this.#past.slice(-limit), ...this.#current()].slice(-limit);
    return latest.filter(({ at }) => Date.parse(at) > from);
  }

  #current(): Bucket[] {
    const latencies = this.#latencies;
    if (latencies.count === 0) return [];
    const [p50Ms, p95Ms] = [latencies.percentile(0.5), latencies.percentile(0.95)];
    return [{ at: new Date(this.#bucketAt).toISOString(), calls: latencies.count, errors: this.#errors, p50Ms, p95Ms }];
  }

  #startBucket(date: number): void {
    if (this.#past.push(...this.#current()) > BUCKETS_KEPT) this.#past.shift();
    this.#latencies.clear();
    this.#errors = 0;
    this.#bucketAt = date - (date % BUCKET_MS);
  }
}
