// The time that the page shows, where it shows several processes.
import type { MachineView, ProcessView } from "./machine-view.ts";
import { type TimeWindow, timeWindowOf } from "./timeline.ts";

/** Only a page with no process has no bucket length, and it draws nothing. */
const ANY_BUCKET_MS = 10_000;

/** When the oldest process started. */
export function watchedSince({ processes }: MachineView, now: number): number {
  return Math.min(now, ...processes.flatMap(({ fleet }) => (fleet ? Date.parse(fleet.startedAt) : [])));
}

/** All rows share one span, so that their strips can be compared. */
export function timeWindowOfAll(view: MachineView, now: number, isLive: boolean): TimeWindow {
  const bucketMs = view.processes.find(({ fleet }) => fleet)?.fleet?.bucketMs ?? ANY_BUCKET_MS;
  return timeWindowOf({ startedAt: new Date(watchedSince(view, now)).toISOString(), bucketMs }, now, isLive);
}

/** Time stops for a process that is not heard from, so that its uptime claims nothing for the time since. */
export function timeWindowFor({ state, heardAt }: ProcessView, all: TimeWindow, hasEnded = false): TimeWindow {
  return (state === "live" && !hasEnded) || !all.isLive ? all : { ...all, isLive: false, now: heardAt ?? all.now };
}
