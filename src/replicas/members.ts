import type { ReplicaStatus } from "../admin/replicas.ts";
import { asObject } from "../protocol/json.ts";
import { parseOrNothing } from "../store/redis/record.ts";
import type { ReplicatedCache } from "../store/redis/replicated-cache.ts";

const REPLICAS = "replicas";
export const BEAT_MS = 2_000;
/** A replica that has not been heard of for this long is silent, and after the second it is forgotten. */
const SILENT_AFTER_MS = 4 * BEAT_MS;
const FORGOTTEN_AFTER_MS = 600_000;

export const signIn = (mirror: ReplicatedCache, own: ReplicaStatus): Promise<void> =>
  mirror.put(REPLICAS, own.id, JSON.stringify(own), FORGOTTEN_AFTER_MS);

export const signOut = (mirror: ReplicatedCache, id: string): Promise<void> => mirror.remove(REPLICAS, id);

/** Every replica as it last described itself, oldest first. */
export function members(mirror: ReplicatedCache): ReplicaStatus[] {
  const replicas = mirror.list(REPLICAS).flatMap(([id]) => replicaOf(mirror, id) ?? []);
  return replicas.sort((a, b) => a.startedAt.localeCompare(b.startedAt));
}

/** While Redis is away, silence proves nothing, and a replica is taken to live. */
export function livingReplica(mirror: ReplicatedCache, id: string): ReplicaStatus | undefined {
  const replica = replicaOf(mirror, id);
  return replica?.state !== "silent" || mirror.isUnsettled ? replica : undefined;
}

function replicaOf(mirror: ReplicatedCache, id: string): ReplicaStatus | undefined {
  const stored = parseOrNothing(mirror.get(REPLICAS, id));
  if (!isReplica(stored)) return undefined;
  return mirror.clock.date() - Date.parse(stored.seenAt) > SILENT_AFTER_MS ? { ...stored, state: "silent" } : stored;
}

function isReplica(value: unknown): value is ReplicaStatus {
  const { id, host, state, startedAt, seenAt, servers } = asObject(value);
  return [id, host, state, startedAt, seenAt].every((field) => typeof field === "string") && Array.isArray(servers);
}
