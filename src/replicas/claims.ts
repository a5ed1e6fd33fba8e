import type { ReplicatedCache } from "../store/redis/replicated-cache.ts";
import type { Server } from "../supervisor/server/server.ts";
import { livingReplica } from "./members.ts";

const CLAIMS = "instances";
/** Only for tidiness: a claim is void as soon as its replica is gone. */
const LIFETIME_MS = 86_400_000;

/** Which replica runs each client's own instance, so that a stray call does not start a second with none of its state. */
export class Claims {
  readonly #mirror: ReplicatedCache;
  readonly #replica: string;
  readonly #own = new Map<string, { readonly server: Server; readonly clientId: string }>();

  constructor(mirror: ReplicatedCache, replica: string) {
    this.#mirror = mirror;
    this.#replica = replica;
  }

  /** As `Peers.claim`. */
  claim(server: Server, clientId: string): string | undefined {
    const key = JSON.stringify([server.name, clientId]);
    const holder = this.#mirror.get(CLAIMS, key);
    if (holder === this.#replica) return undefined;
    const other = holder === undefined ? undefined : livingReplica(this.#mirror, holder);
    if (other) return `${other.id} on ${other.host}`;
    this.#own.set(key, { server, clientId });
    void this.#mirror.put(CLAIMS, key, this.#replica, LIFETIME_MS);
    return undefined;
  }

  /** Gives up the claims whose instances have stopped. */
  tend(): void {
    for (const [key, { server, clientId }] of this.#own) {
      const isHeld = this.#mirror.get(CLAIMS, key) === this.#replica;
      const pool = server.poolSeenBy({ id: clientId });
      if (isHeld && pool.owner && !pool.isIdle) {
        void this.#mirror.renew(CLAIMS, key, LIFETIME_MS);
      } else {
        this.#own.delete(key);
        if (isHeld) void this.#mirror.remove(CLAIMS, key);
      }
    }
  }
}
