// The spells of a server's uptime strip. The dashboard goes on from a snapshot by this same rule.
import type { Segment, ServerStatus } from "./shapes.ts";

const SEGMENTS_KEPT = 120;

/** With one more if the state has changed. `date` is the time now. */
export function segmentsAfter(segments: Segment[], { state, since }: ServerStatus, date: number): Segment[] {
  const last = segments.at(-1);
  if (state === last?.state) return segments;
  // With several instances, the best one may have been in its state for longer than the server has.
  const from = last && since < last.from ? new Date(date).toISOString() : since;
  return [...segments, { state, from }].slice(-SEGMENTS_KEPT);
}
