// The segments of a server's uptime strip. The dashboard extends a snapshot's segments with the same function.
import { isDownState } from "../lifecycle/state.ts";
import type { Segment, ServerStatus } from "./shapes.ts";

const SEGMENTS_KEPT = 120;

/** Appends a segment if the state has changed, or the server has begun or ceased to fail. `date` is the current time. */
export function segmentsAfter(segments: Segment[], status: ServerStatus, date: number): Segment[] {
  const { state, since } = status;
  const last = segments.at(-1);
  const down = state === "ready" && status.failing !== undefined;
  if (state === last?.state && down === Boolean(last.down)) return segments;
  // With several instances, the best one may have been in its state for longer than the server has.
  const from = last && (since < last.from || state === last.state) ? new Date(date).toISOString() : since;
  const outageFrom = last && outageStart(last, status);
  const earlier = outageFrom === undefined ? segments : segments.flatMap((_, at) => downFrom(outageFrom, segments, at));
  if (down && state === last?.state && earlier.at(-1)?.down) return earlier.slice(-SEGMENTS_KEPT);
  return [...earlier, down ? { state, from, down } : { state, from }].slice(-SEGMENTS_KEPT);
}

/** When an outage began that shows only now, as the segment `last` ends. */
function outageStart(last: Segment, { state, cause, failing }: ServerStatus): string | undefined {
  if (state === "ready") return failing?.since;
  if (last.state === "starting" && isDownState(state)) return last.from;
  const endsInSilence = last.state === "ready" && cause?.kind === "unresponsive" && cause.at >= last.from;
  return endsInSilence && (isDownState(state) || state === "starting") ? cause.silentSince : undefined;
}

/** One segment, with its part after `time` marked as down if the server was meant to be serving then. */
function downFrom(time: string, segments: readonly Segment[], index: number): Segment[] {
  const [segment, next] = [segments[index] as Segment, segments[index + 1]];
  const wasRunning = segment.state === "ready" || segment.state === "starting";
  if (segment.down || !wasRunning || (next && next.from <= time)) return [segment];
  return segment.from >= time ? [{ ...segment, down: true }] : [segment, { ...segment, from: time, down: true }];
}
