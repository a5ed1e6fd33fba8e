// Decides which servers get a client's notification, and which clients get one from a server that belongs to no call.
import type { Notification } from "../../protocol/message.ts";
import type { RequestContext } from "../types.ts";

/** What a client says of its own roots, progress or tasks means nothing to a server that others share. */
const PERSONAL = /^notifications\/(?:roots\/list_changed$|progress$|tasks)/;
/** Sent without an id, a request would get past routing and `tools.exclude`, and a lax server would run it. */
const REQUESTS = /^(?:initialize$|(?:tools|prompts|resources|completion|logging|tasks|subscriptions|server)\/)/;

/** Passes a client's notification on to the servers that it concerns. */
export function forwardToServers({ client, view }: RequestContext, { method, params }: Notification): void {
  if (REQUESTS.test(method)) return;
  for (const server of view.servers) {
    const pool = server.poolSeenBy(client);
    if (PERSONAL.test(method) ? pool.owner?.id === client.id : view.direct) pool.notify(method, params);
  }
}

/** Whether a client gets a shared server's notification that belongs to no call. */
export function wantsSharedNotification({ view, logLevel }: RequestContext, method: string): boolean {
  // The server's logs may be about other clients' calls, so they go only to clients that have set a log level.
  if (method === "notifications/message") return logLevel !== undefined;
  return view.direct;
}
