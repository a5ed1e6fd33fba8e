// Where a legacy session is kept: one record for the session, and a space of its own for what its client has asked for.
import { SESSION_IDLE_MS } from "../gateway/wire/http/sessions.ts";
import { asObject, type JsonObject } from "../protocol/json.ts";
import { parseOrNothing } from "../store/redis/record.ts";
import type { ReplicatedCache } from "../store/redis/replicated-cache.ts";

export const SESSIONS = "sessions";
const OWN_SPACE = "session ";

/** It has a key for each thing, so no two requests overwrite each other. */
export const spaceOfSession = (id: string): string => OWN_SPACE + id;

/** The id of the session that a record belongs to, or "". */
export function sessionOfRecord(space: string, key: string): string {
  if (space === SESSIONS) return key;
  return space.startsWith(OWN_SPACE) ? space.slice(OWN_SPACE.length) : "";
}

export const storedSession = (mirror: ReplicatedCache, id: string): JsonObject =>
  asObject(parseOrNothing(mirror.get(SESSIONS, id)));

/** The end is remembered for as long as any copy of the session could last. */
export async function endSession(mirror: ReplicatedCache, id: string): Promise<void> {
  const space = spaceOfSession(id);
  const ending = mirror.remove(SESSIONS, id, SESSION_IDLE_MS);
  for (const [key] of mirror.list(space)) void mirror.remove(space, key);
  await ending;
}
