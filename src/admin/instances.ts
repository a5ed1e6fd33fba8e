// What is worth showing of a server's instances, in the terminal and on the dashboard alike.
import type { ServerStatus } from "../supervisor/status.ts";

const DOWN = ["backoff", "parked", "unauthorized"];

/** A server has the state of its best instance, which says nothing of the others. One that is trying again counts. */
export function instancesDown({ instances }: ServerStatus): number {
  return instances.filter(({ state, failures }) => DOWN.includes(state) || (state === "starting" && failures > 0))
    .length;
}
