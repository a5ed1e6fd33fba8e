// The segments of a server's uptime strip. The dashboard extends a snapshot's segments with the same function.
import type { Segment, ServerStatus } from "./shapes.ts";

const SEGMENTS_KEPT = 120;

/** Appends a segment if the state has changed. `date` is the current time. */
export function segmentsAfter(segments: Segment[], { state, since }: ServerStatus, date: number): Segment[] {
  const last = segments.at(-1);
  if (state === last?.state) return segments;
  // With several instances, the best one may have been in its state for longer than the server has.
  const from = last && since < last.from ? new Date(date).toISOString() : since;
  return [...segments, { state, from }].slice(-SEGMENTS_KEPT);
}
