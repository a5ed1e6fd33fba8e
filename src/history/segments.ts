// The segments of a server's uptime strip. The dashboard extends a snapshot's segments with the same function.
import { isDownState } from "../lifecycle/state.ts";
import type { Segment, ServerStatus } from "./shapes.ts";

const SEGMENTS_KEPT = 120;
/** How far back uptime goes. */
export const LONGEST_SPAN_MS = 86_400_000;
/** The newest segments are never merged, since the next status may change them. */
const UNMERGED = 2;

export const isOutage = ({ state, down }: Segment): boolean => down === true || isDownState(state);

/** The shares of a segment's time in which the server was serving, and in which it should have been but was not. */
export function sharesOf(segment: Segment): NonNullable<Segment["shares"]> {
  const isDown = isOutage(segment);
  return segment.shares ?? { up: Number(!isDown && segment.state === "ready"), down: Number(isDown) };
}

/** Brings the segments up to date with a status. `date` is the current time. */
export function segmentsAfter(segments: Segment[], status: ServerStatus, date: number): Segment[] {
  const { state, since, silentSince } = status;
  const last = segments.at(-1);
  // The connection that was silent is still in use. So either it has answered, or its silence is marked again below.
  const hasOutlived = last?.silent && state === "ready" && since <= last.from;
  const next = withState(hasOutlived ? withoutSilence(segments) : segments, status, date);
  return withinLimit(state === "ready" && silentSince ? withSilence(next, silentSince) : next, date);
}

/** Appends a segment if the state has changed, or the server has begun or ceased to fail. */
function withState(segments: Segment[], status: ServerStatus, date: number): Segment[] {
  const { state, since } = status;
  const last = segments.at(-1);
  // A restart is no proof that an outage is over.
  const continuesOutage = (state === "starting" || state === "stopping") && last !== undefined && isOutage(last);
  const down = state === "ready" ? status.failing !== undefined : continuesOutage;
  if (state === last?.state && down === Boolean(last.down)) return segments;
  // With several instances, the best one may have been in its state for longer than the server has.
  const from = last && (since < last.from || state === last.state) ? new Date(date).toISOString() : since;
  const outageFrom = last && outageStart(last, status);
  const earlier = outageFrom === undefined ? segments : segments.flatMap((_, at) => downFrom(outageFrom, segments, at));
  if (down && state === last?.state && earlier.at(-1)?.down) return earlier;
  const isDown = down || (state === "starting" && outageFrom !== undefined);
  return [...earlier, isDown ? { state, from, down: true } : { state, from }];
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
  const { state, shares } = segment;
  const wasRunning = state === "ready" || state === "starting";
  if (!(shares || (wasRunning && !segment.down)) || (next && next.from <= time)) return [segment];
  const marked: Segment = {
    ...segment,
    down: true,
    ...(shares && { shares: { up: 0, down: shares.up + shares.down } }),
  };
  return segment.from >= time ? [marked] : [segment, { ...marked, from: time }];
}

/** Silence counts as an outage until an answer proves that the server was only busy. */
function withSilence(segments: Segment[], time: string): Segment[] {
  const last = segments.at(-1);
  if (!last || last.down) return segments;
  const silence: Segment = { state: "ready", from: time > last.from ? time : last.from, down: true, silent: true };
  return [...(time > last.from ? segments : segments.slice(0, -1)), silence];
}

function withoutSilence(segments: Segment[]): Segment[] {
  const [earlier, { from }] = [segments.slice(0, -1), segments.at(-1) as Segment];
  const before = earlier.at(-1);
  return before?.state === "ready" && !before.down && !before.shares ? earlier : [...earlier, { state: "ready", from }];
}

/**
 * Drops what is too old to be shown, and then merges the two shortest neighbours until few enough are left. Together they
 * are at most a sixtieth of the whole, so the strip hardly changes, and their shares keep the uptime exact.
 */
function withinLimit(segments: Segment[], date: number): Segment[] {
  if (segments.length <= SEGMENTS_KEPT) return segments;
  const oldestShown = segments.findLastIndex(({ from }) => Date.parse(from) <= date - LONGEST_SPAN_MS);
  const kept = segments.slice(Math.max(oldestShown, 0));
  while (kept.length > SEGMENTS_KEPT) {
    const starts = kept.map(({ from }) => Date.parse(from));
    const lengths = starts.slice(1).map((end, at) => end - (starts[at] as number));
    const pairs = lengths.slice(1, 1 - UNMERGED).map((length, at) => length + (lengths[at] as number));
    const at = pairs.indexOf(Math.min(...pairs));
    const firstShare = (lengths[at] as number) / (pairs[at] || 1);
    kept.splice(at, 2, merged(kept[at] as Segment, kept[at + 1] as Segment, firstShare));
  }
  return kept;
}

/** The result is drawn as the worse of the two, so that no outage disappears from the strip. */
function merged(first: Segment, second: Segment, firstShare: number): Segment {
  const both = [first, second];
  const { state, down } = both.find(isOutage) ?? both.find((each) => each.state === "ready") ?? first;
  const share = (key: "up" | "down") => sharesOf(first)[key] * firstShare + sharesOf(second)[key] * (1 - firstShare);
  return { state, from: first.from, ...(down && { down }), shares: { up: share("up"), down: share("down") } };
}
