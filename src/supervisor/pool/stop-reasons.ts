import type { Fault } from "../../lifecycle/cause.ts";
import type { Command, ConnectionEvent, Throttle } from "../../lifecycle/state.ts";

export const REQUESTED: Fault = {
  kind: "stopped",
  message: "It was stopped on request, or for a change of its config",
  hint: "Nothing needs fixing.",
};

const IDLE: Fault = {
  kind: "stopped",
  message: "It was stopped while it was idle",
  hint: "To keep it running, raise idleTimeout.",
};

/** What clients are told of the state that they lose, if the event is one that stops a working server. */
export function stopReasonIn(event: Command | Throttle | ConnectionEvent): Fault | undefined {
  if (event.type === "over-memory") return event.cause;
  if (event.type === "restart") return event.reason ?? REQUESTED;
  if (event.type === "idle" || event.type === "evict") return IDLE;
  return event.type === "stop" || event.type === "close" ? REQUESTED : undefined;
}
