// Where a legacy session is kept: one record for the session, and a space of its own for what its client has asked for.
import { createHash } from "node:crypto";
import { MAX_HANDSHAKES, MAX_SESSIONS, SESSION_IDLE_MS } from "../gateway/wire/http/sessions.ts";
import { asObject, type JsonObject } from "../protocol/json.ts";
import { parseOrNothing } from "../store/redis/record.ts";
import type { ReplicatedCache } from "../store/redis/replicated-cache.ts";

export const SESSIONS = "sessions";
/** In a session's space, this key says that its client has sent the id back. */
export const USED = "used";
const OWN_SPACE = "session ";
const RESOURCE = "resource ";
const MAX_URI_IN_KEY = 128;

/** A session's space has one key per setting, so that no two requests overwrite each other. */
export const spaceOfSession = (id: string): string => OWN_SPACE + id;

/** The keys that a subscription may have. It is written under the first. A key outlasts its value, so it is kept short. */
export function keysOfResource(uri: string): [string, ...string[]] {
  if (uri.length <= MAX_URI_IN_KEY) return [RESOURCE + uri];
  return [RESOURCE + createHash("sha256").update(uri).digest("hex"), RESOURCE + uri];
}

/** The URIs that a session has subscribed to. */
export const resourcesOf = (cache: ReplicatedCache, id: string): string[] =>
  cache.list(spaceOfSession(id)).flatMap(([key, uri]) => (key.startsWith(RESOURCE) ? [uri] : []));

/** The id of the session that a record belongs to, or "". */
export function sessionOfRecord(space: string, key: string): string {
  if (space === SESSIONS) return key;
  return space.startsWith(OWN_SPACE) ? space.slice(OWN_SPACE.length) : "";
}

export const storedSession = (cache: ReplicatedCache, id: string): JsonObject =>
  asObject(parseOrNothing(cache.get(SESSIONS, id)));

/** Makes room if it must, by ending sessions that were never used or else those unused longest. */
export function createSession(cache: ReplicatedCache, id: string, record: object): Promise<void> {
  const all = cache.list(SESSIONS);
  const surplus = all.length + 1 - MAX_SESSIONS;
  if (surplus > 0) {
    const unused = all.filter(([each]) => cache.get(spaceOfSession(each), USED) === undefined);
    for (const [oldest] of (unused.length > MAX_HANDSHAKES ? unused : all).slice(0, surplus))
      void endSession(cache, oldest);
  }
  return cache.put(SESSIONS, id, JSON.stringify(record), SESSION_IDLE_MS);
}

/** The end is remembered for as long as any copy of the session could last. */
export async function endSession(cache: ReplicatedCache, id: string): Promise<void> {
  const space = spaceOfSession(id);
  const ending = cache.remove(SESSIONS, id, SESSION_IDLE_MS);
  for (const [key] of cache.list(space)) void cache.remove(space, key);
  await ending;
}
