import type { ReplicaStatus } from "../admin/replicas.ts";
import { asObject } from "../protocol/json.ts";
import { parseOrNothing } from "../store/redis/record.ts";
import type { ReplicatedCache } from "../store/redis/replicated-cache.ts";

const REPLICAS = "replicas";
export const HEARTBEAT_MS = 2_000;
/** A replica without a heartbeat for the first of these times is silent. After the second, its record expires. */
const SILENT_AFTER_MS = 4 * HEARTBEAT_MS;
const FORGOTTEN_AFTER_MS = 600_000;

export const register = (cache: ReplicatedCache, own: ReplicaStatus): Promise<void> =>
  cache.put(REPLICAS, own.id, JSON.stringify(own), FORGOTTEN_AFTER_MS);

export const deregister = (cache: ReplicatedCache, id: string): Promise<void> => cache.remove(REPLICAS, id);

/** Every replica as it last described itself, oldest first. */
export function members(cache: ReplicatedCache): ReplicaStatus[] {
  const replicas = cache.list(REPLICAS).flatMap(([id]) => replicaOf(cache, id) ?? []);
  return replicas.sort((a, b) => a.startedAt.localeCompare(b.startedAt));
}

/** While Redis is unreachable, a missing heartbeat proves nothing, so a silent replica counts as live. */
export function liveReplica(cache: ReplicatedCache, id: string): ReplicaStatus | undefined {
  const replica = replicaOf(cache, id);
  return replica?.state !== "silent" || cache.isUnsettled ? replica : undefined;
}

/** The other replicas that take calls. */
export function livePeers(cache: ReplicatedCache, ownId: string): ReplicaStatus[] {
  const others = cache.list(REPLICAS).flatMap(([id]) => (id === ownId ? [] : (liveReplica(cache, id) ?? [])));
  return others.filter(({ state }) => state !== "leaving");
}

function replicaOf(cache: ReplicatedCache, id: string): ReplicaStatus | undefined {
  const stored = parseOrNothing(cache.get(REPLICAS, id));
  if (!isReplica(stored)) return undefined;
  return cache.clock.date() - Date.parse(stored.seenAt) > SILENT_AFTER_MS ? { ...stored, state: "silent" } : stored;
}

function isReplica(value: unknown): value is ReplicaStatus {
  const { id, host, state, startedAt, seenAt, servers } = asObject(value);
  return [id, host, state, startedAt, seenAt].every((field) => typeof field === "string") && Array.isArray(servers);
}
