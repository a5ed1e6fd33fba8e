// Who may use the admin API, and how much of it.
import type { RequestListener } from "node:http";

/** A monitor only reads status, events and metrics. Its answers leave out logs and calls. */
export type Role = "admin" | "monitor";

/** A listener for each role. Whoever calls one has already checked the caller's token. */
export type AdminApi = Readonly<Record<Role, RequestListener>>;

/** A name has no backslash here, since the API's URL parser would take one for a slash. */
const MONITORED = /^\/(?:metrics|api\/(?:events|overview|servers(?:\/[^/\\]+(?:\/history)?)?))$/;

export const mayMonitor = (method: string | undefined, path: string): boolean =>
  (method === "GET" || method === "HEAD") && MONITORED.test(path);
