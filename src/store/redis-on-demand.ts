import type { Clock } from "../base/clock.ts";
import type { Store } from "./store.ts";

/** A store in Redis that loads the client, and connects, at its first use. It keeps no process alive. */
export function redisOnDemand(url: string, clock: Clock, random: () => number): Store {
  let opening: Promise<Store> | undefined;
  const open = async () => {
    const [{ ReplicatedCache }, { redisStore }] = await Promise.all([
      import("./redis/replicated-cache.ts"),
      import("./redis/store.ts"),
    ]);
    return redisStore(new ReplicatedCache(url, clock, random));
  };
  const store = () => (opening ??= open());
  return {
    get: async (space, key) => (await store()).get(space, key),
    set: async (space, key, value) => (await store()).set(space, key, value),
    delete: async (space, key) => (await store()).delete(space, key),
    lock: async (space, key, signal, work) => (await store()).lock(space, key, signal, work),
    watch(space, key, changed) {
      let isWatching = true;
      const watching = store().then((opened) => opened.watch(space, key, () => isWatching && changed()));
      return () => {
        isWatching = false;
        void watching.then((end) => end());
      };
    },
  };
}
