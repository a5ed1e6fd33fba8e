import { hasFailedRestart, isDown, type State, type StateName } from "./state.ts";

/** A call waits for a retry that is due within this time, and fails at once otherwise. */
const WAIT_FOR_RETRY_MS = 2_000;

/** A call that is to `wait` does so against its `waitTimeout`, and one to `hold` against its `callTimeout`. */
export type Admission = "send" | "wait" | "hold" | "fail";

/** What a call does in each state. `waitLeft` is what remains of its `waitTimeout`. */
export function admission({ stage, throttledUntil }: State, now: number, waitLeft: number): Admission {
  switch (stage.name) {
    case "ready":
      if (now >= throttledUntil) return stage.silence ? "hold" : "send";
      return throttledUntil - now <= waitLeft ? "wait" : "fail";
    case "idle":
    case "starting":
      return "wait";
    case "backoff":
      return stage.retryAt - now < WAIT_FOR_RETRY_MS ? "wait" : "fail";
    case "stopping":
      return stage.next === "stopped" ? "fail" : "wait";
    case "parked":
    case "unauthorized":
    case "stopped":
      return "fail";
  }
}

/** When it is worth calling again, if that is known. */
export function retryAt({ stage, throttledUntil }: State, now: number): number | undefined {
  if (isDown(stage)) return stage.retryAt;
  return stage.name === "ready" && throttledUntil > now ? throttledUntil : undefined;
}

/** Whether new calls wait for the server to show that it can answer. */
export const isInDoubt = ({ stage }: State): boolean => stage.name === "ready" && stage.silence !== undefined;

export const silentSince = ({ stage }: State): number | undefined =>
  stage.name === "ready" ? stage.silence?.since : undefined;

/** Whether a step shows in the status. The end of a drain, or of a failed connection's cleanup, does not. */
export function changesStatus(before: State, after: State, now: number): boolean {
  return (
    before.stage.name !== after.stage.name ||
    before.epoch !== after.epoch ||
    before.failures !== after.failures ||
    before.cause !== after.cause ||
    before.restarts !== after.restarts ||
    hasFailedRestart(before) !== hasFailedRestart(after) ||
    silentSince(before) !== silentSince(after) ||
    retryAt(before, now) !== retryAt(after, now)
  );
}

/** Whether the stored cause is why a call can't be sent now, and not an old fault that has been fixed. */
export function isExplainedByCause({ stage, failures, throttledUntil, cause }: State, now: number): boolean {
  if (cause?.kind === "unhealthy") return false;
  if (stage.name === "ready") return throttledUntil > now;
  return isDown(stage) || (stage.name === "starting" && failures > 0);
}

/** Whether the instance is stopped or about to be, in which case nothing may be started for it. */
export function isStoppedOrStopping({ stage }: State): boolean {
  return stage.name === "stopped" || (stage.name === "stopping" && stage.next === "stopped");
}

/** A server with several instances has the state of its best one. */
const FROM_BEST_TO_WORST: readonly StateName[] = [
  "ready",
  "starting",
  "backoff",
  "unauthorized",
  "parked",
  "stopping",
  "idle",
  "stopped",
];

export function isBetter(a: State, b: State): boolean {
  if (a.stage.name === b.stage.name) return silentSince(a) === undefined && silentSince(b) !== undefined;
  return FROM_BEST_TO_WORST.indexOf(a.stage.name) < FROM_BEST_TO_WORST.indexOf(b.stage.name);
}
