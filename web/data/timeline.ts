// Turns a server's segments and buckets into what the strips and figures show.
import type { Bucket, Segment } from "../../src/history/shapes.ts";
import { MAX_BUCKETS, type Picture } from "./picture.ts";
import { isTrouble, TONES_WORST_FIRST, type Tone, toneOf } from "./states.ts";

/** The time that the page shows. */
export interface Frame {
  /** On upkeep's clock. It stands still while upkeep is out of reach. */
  readonly now: number;
  readonly isLive: boolean;
  readonly uptimeMs: number;
  readonly callsMs: number;
  readonly bucketMs: number;
}

interface Spell {
  readonly tone: Tone;
  readonly from: number;
  readonly to: number;
}

const MINUTE = 60_000;
const LONGEST_SPAN = 24 * 60 * MINUTE;
const SPANS = [1, 2, 5, 10, 15, 30, 60, 120, 180, 360, 720].map((minutes) => minutes * MINUTE);
const FEWEST_BUCKETS = 30;

/** The span grows with upkeep's age, so that the first minute is as readable as the first day. */
export function frameOf({ startedAt, bucketMs }: Picture, now: number, isLive: boolean): Frame {
  const uptimeMs = SPANS.find((span) => span >= now - Date.parse(startedAt)) ?? LONGEST_SPAN;
  const callsMs = Math.min(Math.max(uptimeMs, FEWEST_BUCKETS * bucketMs), MAX_BUCKETS * bucketMs);
  return { now, isLive, uptimeMs, callsMs, bucketMs };
}

function spellsOf(segments: readonly Segment[], now: number): Spell[] {
  const spells: Spell[] = [];
  for (const [index, { state, from }] of segments.entries()) {
    const next = segments[index + 1];
    const isRetry = state === "starting" && isTrouble(spells.at(-1)?.tone ?? "well");
    const start = Date.parse(from);
    const to = next ? Date.parse(next.from) : Math.max(now, start);
    spells.push({ tone: isRetry ? "retrying" : toneOf(state), from: start, to });
  }
  return spells;
}

/** Cells keep to fixed times, so that a strip moves by whole cells and doesn't shimmer. */
function cellIndexer(now: number, spanMs: number, count: number): (time: number) => number {
  const cellMs = spanMs / count;
  return (time) => Math.min(Math.floor(time / cellMs) - Math.floor(now / cellMs) + count - 1, count - 1);
}

/** The worst of each cell, so that no outage is too short to see. Undefined where nothing is known. */
export function uptimeCells(segments: readonly Segment[], frame: Frame, count: number): (Tone | undefined)[] {
  const cells = new Array<Tone | undefined>(count).fill(undefined);
  const indexOf = cellIndexer(frame.now, frame.uptimeMs, count);
  const rank = (tone: Tone | undefined) => (tone ? TONES_WORST_FIRST.indexOf(tone) : Infinity);
  for (const { tone, from, to } of spellsOf(segments, frame.now)) {
    for (let index = Math.max(indexOf(from), 0); index <= indexOf(to); index++) {
      // A start that went well is not worth a mark of its own.
      const isStartOver = cells[index] === "busy" && tone === "well";
      if (isStartOver || rank(tone) < rank(cells[index])) cells[index] = tone;
    }
  }
  return cells;
}

/** Of the time in which it was ready or in trouble, the share in which it was ready. */
export function availability(segments: readonly Segment[], { now, uptimeMs }: Frame): number | undefined {
  let [up, down] = [0, 0];
  for (const { tone, from, to } of spellsOf(segments, now)) {
    const length = Math.max(to - Math.max(from, now - uptimeMs), 0);
    if (tone === "well") up += length;
    else if (isTrouble(tone)) down += length;
  }
  return up + down > 0 ? up / (up + down) : undefined;
}

export function recentBuckets(buckets: readonly Bucket[], { now, callsMs }: Frame): Bucket[] {
  return buckets.filter(({ at }) => Date.parse(at) > now - callsMs);
}

/** Calls that all failed at once would make a dead server look fast. */
export function latestP95(buckets: readonly Bucket[]): number | undefined {
  return buckets.findLast(({ calls, errors }) => calls > errors)?.p95Ms;
}

export function callCells(buckets: readonly Bucket[], { now, callsMs }: Frame, count: number): number[] {
  const cells = new Array<number>(count).fill(0);
  const indexOf = cellIndexer(now, callsMs, count);
  for (const { at, calls } of buckets) {
    const index = indexOf(Date.parse(at));
    if (index >= 0) cells[index] = (cells[index] ?? 0) + calls;
  }
  return cells;
}
