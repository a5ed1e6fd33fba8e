const SHORTEST_MS = 0.02;
/** Each bin is this much wider than the last, so its middle is within 10% of all that it holds. */
const GROWTH = 1.2;
/** Enough for an hour, the default `maxCallTime`. */
const BINS = 106;
const LOG_GROWTH = Math.log(GROWTH);

/** Counts durations in constant memory, to estimate their percentiles. */
export class Latencies {
  readonly #bins = new Uint32Array(BINS);
  #count = 0;

  get count(): number {
    return this.#count;
  }

  add(ms: number): void {
    const bin = ms > SHORTEST_MS ? Math.min(Math.floor(Math.log(ms / SHORTEST_MS) / LOG_GROWTH), BINS - 1) : 0;
    this.#bins[bin] = (this.#bins[bin] ?? 0) + 1;
    this.#count++;
  }

  /** `share` is above 0, and at most 1. */
  percentile(share: number): number {
    let left = Math.ceil(share * this.#count);
    const bin = this.#bins.findIndex((count) => {
      left -= count;
      return left <= 0;
    });
    return Number((SHORTEST_MS * GROWTH ** (bin + 0.5)).toPrecision(3));
  }

  clear(): void {
    this.#bins.fill(0);
    this.#count = 0;
  }
}
