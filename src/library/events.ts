import type { Server } from "../supervisor/server.ts";
import type { ServerStatus } from "../supervisor/status.ts";
import type { ServerNotification } from "./options.ts";

export interface Events {
  /** A state has changed, or there is a new cause. */
  status: ServerStatus;
  /** A log message, a change to a listing, or whatever else a server says unasked. */
  notification: ServerNotification;
}

export const unknownEvent = (event: string) =>
  new TypeError(`There is no "${event}" event. Use "status" or "notification".`);

/** The machine also takes steps that nobody outside can see. Those are left out. */
export function watchStatus(server: Server, listener: (status: ServerStatus) => void): () => void {
  const outline = ({ instances }: ServerStatus) => instances.map(({ state, epoch }) => `${state} ${epoch}`).join();
  let last = server.status;
  return server.onStatus((status) => {
    if (status.cause === last.cause && outline(status) === outline(last)) return;
    last = status;
    listener(structuredClone(status));
  });
}
