// Turns a server's segments and buckets into what the strips and figures show.
import { SLOW_START_MS } from "../../src/admin/presentation.ts";
import { type FleetView, MAX_BUCKETS } from "../../src/daemon/dashboard/fleet-view.ts";
import { LONGEST_SPAN_MS, sharesOf } from "../../src/history/segments.ts";
import type { Bucket, Segment } from "../../src/history/shapes.ts";
import { TONES_WORST_FIRST, type Tone, toneOf } from "./states.ts";

/** The time that the page shows. */
export interface TimeWindow {
  /** The time on upkeep's clock. It stops while upkeep is unreachable. */
  readonly now: number;
  readonly isLive: boolean;
  readonly uptimeMs: number;
  readonly callsMs: number;
  readonly bucketMs: number;
}

interface Interval {
  readonly tone: Tone;
  readonly from: number;
  readonly to: number;
  readonly shares: ReturnType<typeof sharesOf>;
}

const MINUTE = 60_000;
const SPANS = [1, 2, 5, 10, 15, 30, 60, 120, 180, 360, 720].map((minutes) => minutes * MINUTE);
const FEWEST_BUCKETS = 30;

/** The span grows with upkeep's age, so that the first minute is as readable as the first day. */
export function timeWindowOf(
  { startedAt, bucketMs }: Pick<FleetView, "startedAt" | "bucketMs">,
  now: number,
  isLive: boolean,
): TimeWindow {
  const uptimeMs = SPANS.find((span) => span >= now - Date.parse(startedAt)) ?? LONGEST_SPAN_MS;
  const callsMs = Math.min(Math.max(uptimeMs, FEWEST_BUCKETS * bucketMs), MAX_BUCKETS * bucketMs);
  return { now, isLive, uptimeMs, callsMs, bucketMs };
}

function intervalsOf(segments: readonly Segment[], now: number): Interval[] {
  return segments.map((given, index) => {
    const next = segments[index + 1];
    const from = Date.parse(given.from);
    const to = next ? Date.parse(next.from) : Math.max(now, from);
    // A slow start counts as an outage until it succeeds.
    const isHung = !next && given.state === "starting" && to - from >= SLOW_START_MS;
    const segment: Segment = isHung ? { ...given, down: true } : given;
    return { tone: segment.down ? "retrying" : toneOf(segment.state), from, to, shares: sharesOf(segment) };
  });
}

/** Cells keep to fixed times, so that a strip moves by whole cells and doesn't shimmer. */
function cellIndexer(now: number, spanMs: number, count: number): (time: number) => number {
  const cellMs = spanMs / count;
  return (time) => Math.min(Math.floor(time / cellMs) - Math.floor(now / cellMs) + count - 1, count - 1);
}

/** Gives each cell its worst tone, so that no outage is too short to see. A cell with no data is undefined. */
export function uptimeCells(segments: readonly Segment[], timeWindow: TimeWindow, count: number): (Tone | undefined)[] {
  const cells = new Array<Tone | undefined>(count).fill(undefined);
  const indexOf = cellIndexer(timeWindow.now, timeWindow.uptimeMs, count);
  const rank = (tone: Tone | undefined) => (tone ? TONES_WORST_FIRST.indexOf(tone) : Infinity);
  for (const { tone, from, to } of intervalsOf(segments, timeWindow.now)) {
    for (let index = Math.max(indexOf(from), 0); index <= indexOf(to); index++) {
      // A successful start gets no mark of its own.
      const endsStart = cells[index] === "busy" && tone === "ok";
      if (endsStart || rank(tone) < rank(cells[index])) cells[index] = tone;
    }
  }
  return cells;
}

/** The time that the server was ready, as a share of the time that it was ready or down. */
export function availability(segments: readonly Segment[], { now, uptimeMs }: TimeWindow): number | undefined {
  let [up, down] = [0, 0];
  for (const { shares, from, to } of intervalsOf(segments, now)) {
    const length = Math.max(to - Math.max(from, now - uptimeMs), 0);
    up += length * shares.up;
    down += length * shares.down;
  }
  return up + down > 0 ? up / (up + down) : undefined;
}

export function recentBuckets(buckets: readonly Bucket[], { now, callsMs }: TimeWindow): Bucket[] {
  return buckets.filter(({ at }) => Date.parse(at) > now - callsMs);
}

/** Skips buckets in which every call failed, because instant failures would make a dead server look fast. */
export function latestP95(buckets: readonly Bucket[]): number | undefined {
  return buckets.findLast(({ calls, errors }) => calls > errors)?.p95Ms;
}

export function callCells(buckets: readonly Bucket[], { now, callsMs }: TimeWindow, count: number) {
  const cells = Array.from({ length: count }, () => ({ calls: 0, errors: 0 }));
  const indexOf = cellIndexer(now, callsMs, count);
  for (const { at, calls, errors } of buckets) {
    const cell = cells[indexOf(Date.parse(at))];
    if (!cell) continue;
    cell.calls += calls;
    cell.errors += errors;
  }
  return cells;
}

export const sumOfBuckets = (buckets: readonly Bucket[], key: "calls" | "errors"): number =>
  buckets.reduce((sum, bucket) => sum + bucket[key], 0);
