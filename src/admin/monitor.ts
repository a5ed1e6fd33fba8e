// What a monitor token may see of the admin API.
import type { IncomingMessage } from "node:http";

/** A name has no backslash here, since the API's URL parser would take one for a slash. */
const MONITORED = /^\/(?:metrics|api\/(?:events|overview|servers(?:\/[^/\\]+(?:\/history)?)?))$/;

const monitors = new WeakSet<IncomingMessage>();

export const mayMonitor = (method: string | undefined, path: string): boolean =>
  (method === "GET" || method === "HEAD") && MONITORED.test(path);

export const markAsMonitor = (request: IncomingMessage): void => void monitors.add(request);

/** If so, its answer must leave out logs and calls. */
export const isMonitor = (request: IncomingMessage): boolean => monitors.has(request);
