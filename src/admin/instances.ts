// What is worth showing of a server's instances, in the terminal and on the dashboard alike.
import { isDownState } from "../lifecycle/state.ts";
import type { ServerStatus } from "../supervisor/status.ts";

/** A server has the state of its best instance, which says nothing of the others. One that is trying again counts. */
export function instancesDown({ instances }: ServerStatus): number {
  return instances.filter(({ state, failures }) => isDownState(state) || (state === "starting" && failures > 0)).length;
}
