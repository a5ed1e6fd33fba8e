import type { Store } from "../store.ts";
import { withRedisLock } from "./lock.ts";
import type { ReplicatedCache } from "./replicated-cache.ts";

/**
 * A store in Redis. Reads come from the cache, and so go on while Redis is down; writes and locks then fail. The reply
 * that grants a lock follows the last holder's writes on the same connection, so a read under the lock is current.
 */
export async function redisStore(mirror: ReplicatedCache): Promise<Store> {
  await mirror.link.attempted;
  return {
    get: (space, key) =>
      mirror.isLoaded ? Promise.resolve(mirror.get(space, key)) : Promise.reject(mirror.link.error),
    set: (space, key, value) => mirror.commit(space, key, value),
    delete: (space, key) => mirror.commit(space, key, undefined),
    lock: (space, key, giveUp, work) => withRedisLock(mirror, JSON.stringify([space, key]), giveUp, work),
    watch(space, key, changed) {
      const forgetRecord = mirror.changes.add((where, which) => where === space && which === key && changed());
      const forgetLink = mirror.link.changes.add(changed);
      changed();
      return () => {
        forgetRecord();
        forgetLink();
      };
    },
  };
}
