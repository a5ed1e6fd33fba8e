// Tells a caller's own trouble from the server's, where each caller brings its own credentials.
import type { Cause } from "./cause.ts";
import { isDown, type State } from "./state.ts";

/** The statuses with which a server refuses or limits one key. */
const ABOUT_THE_KEY = new Set([402, 403, 429]);

/**
 * Whether a fault says nothing of how the server does for other callers. A process that is given a bad key just exits,
 * as a broken one would, so a failed start is the caller's own only if the server works for someone else, or did
 * and has failed nobody else. `others` are the states of the other callers' instances.
 */
export function isCallersOwn(cause: Cause, others: readonly State[]): boolean {
  if (cause.kind === "unauthorized" || cause.kind === "config" || cause.kind === "unhealthy") return true;
  if (cause.kind === "http" && ABOUT_THE_KEY.has(cause.status)) return true;
  if (cause.phase === "ready") return false;
  if (others.some(({ stage }) => stage.name === "ready")) return true;
  const hasWorked = others.some(({ stage, epoch }) => stage.name === "idle" && epoch > 0);
  return hasWorked && !others.some(({ stage }) => isDown(stage));
}

/** One caller whose calls fail may only have a bad key. The server is failing if they fail for several, and for all. */
export const failsForAll = (failing: number, active: number): boolean => failing > 1 && failing >= active;
