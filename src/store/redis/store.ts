import type { Store } from "../store.ts";
import { withRedisLock } from "./lock.ts";
import type { ReplicatedCache } from "./replicated-cache.ts";

/**
 * A store in Redis. Reads come from the cache, and so go on while Redis is down; writes and locks then fail. The reply
 * that grants a lock follows the last holder's writes on the same connection, so a read under the lock is current.
 */
export async function redisStore(cache: ReplicatedCache): Promise<Store> {
  await cache.connection.attempted;
  return {
    get: (space, key) =>
      cache.isLoaded ? Promise.resolve(cache.get(space, key)) : Promise.reject(cache.connection.error),
    set: (space, key, value) => cache.commit(space, key, value),
    delete: (space, key) => cache.commit(space, key, undefined),
    lock: (space, key, signal, work) => withRedisLock(cache, JSON.stringify([space, key]), signal, work),
    watch(space, key, changed) {
      const unwatchRecord = cache.changes.add((where, which) => where === space && which === key && changed());
      const unwatchConnection = cache.connection.changes.add(changed);
      changed();
      return () => {
        unwatchRecord();
        unwatchConnection();
      };
    },
  };
}
