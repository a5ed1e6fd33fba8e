import type { ReplicatedCache } from "../store/redis/replicated-cache.ts";
import type { Server } from "../supervisor/server/server.ts";
import { liveReplica } from "./members.ts";

const CLAIMS = "instances";
/** The expiry only cleans up Redis. A claim is void as soon as its replica is gone. */
const LIFETIME_MS = 86_400_000;

/**
 * Records which replica runs each client's own instance. Otherwise a call that reached another replica would start a
 * second instance, with none of the first one's state.
 */
export class Claims {
  readonly #cache: ReplicatedCache;
  readonly #replica: string;
  readonly #own = new Map<string, { readonly server: Server; readonly clientId: string }>();

  constructor(cache: ReplicatedCache, replica: string) {
    this.#cache = cache;
    this.#replica = replica;
  }

  /** Claims the client's instance for this replica. If another live replica holds the claim, returns its name. */
  claim(server: Server, clientId: string): string | undefined {
    const key = JSON.stringify([server.name, clientId]);
    const holder = this.#cache.get(CLAIMS, key);
    if (holder === this.#replica) return undefined;
    const other = holder === undefined ? undefined : liveReplica(this.#cache, holder);
    if (other) return `${other.id} on ${other.host}`;
    this.#own.set(key, { server, clientId });
    void this.#cache.put(CLAIMS, key, this.#replica, LIFETIME_MS);
    return undefined;
  }

  /** Gives up the claims whose instances have stopped. */
  maintain(): void {
    for (const [key, { server, clientId }] of this.#own) {
      const isHeld = this.#cache.get(CLAIMS, key) === this.#replica;
      const pool = server.ownPoolOf(clientId);
      if (isHeld && pool && !pool.isIdle) {
        void this.#cache.renew(CLAIMS, key, LIFETIME_MS);
      } else {
        this.#own.delete(key);
        if (isHeld) void this.#cache.remove(CLAIMS, key);
      }
    }
  }
}
