// The entry point of this folder. It is loaded, along with the Redis client, only if the config has a `store`.
import { systemClock } from "../base/clock.ts";
import { ConfigError } from "../config/error.ts";
import type { Environment } from "../config/variables/environment.ts";
import { ReplicatedCache } from "../store/redis/replicated-cache.ts";
import { redisStore } from "../store/redis/store.ts";
import type { Fleet } from "../supervisor/fleet.ts";
import { sharedHistory } from "./history.ts";
import { Replica } from "./replica.ts";

/** Connects to the store that the replicas share. It resolves after one attempt to reach Redis, however that went. */
export async function joinReplicas(url: string, env: Environment) {
  if (!env.UPKEEP_TOKEN) {
    const hint = "Set it to the same secret for every replica, such as one from `openssl rand -hex 32`.";
    throw new ConfigError('With a "store", UPKEEP_TOKEN must be set, or each replica would make its own', hint);
  }
  const cache = new ReplicatedCache(url, systemClock, Math.random);
  return { store: await redisStore(cache), replicaFor: (fleet: Fleet) => new Replica(fleet, cache) };
}

/** The replicas' history, for a command. Throws `StoreError`. */
export async function readSharedHistory(url: string) {
  const cache = new ReplicatedCache(url, systemClock, Math.random);
  await cache.connection.attempted;
  const failure = cache.isLoaded ? undefined : cache.connection.error;
  cache.connection.close();
  if (failure) throw failure;
  return sharedHistory(cache);
}
