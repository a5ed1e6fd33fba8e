import type { Binding, LocalSession, SessionSharing, SharedSession } from "../gateway/peers.ts";
import type { JsonObject } from "../protocol/json.ts";
import type { ReplicatedCache } from "../store/redis/replicated-cache.ts";
import { SessionCopy } from "./session-copy.ts";
import { SESSIONS, sessionOfRecord, storedSession } from "./session-records.ts";
import { SubscriptionLimits } from "./subscription-limits.ts";

/** Ids are upkeep's own UUIDs, so anything else is not looked up in Redis. */
const SESSION_ID = /^[\da-f-]{36}$/;

/** The legacy sessions of all replicas, and this one's copies of those that it has seen. */
export class SharedSessions implements SessionSharing {
  readonly #cache: ReplicatedCache;
  readonly #replica: string;
  readonly #startedAt: number;
  readonly #limits: SubscriptionLimits;
  readonly #copies = new Map<string, SessionCopy>();

  constructor(cache: ReplicatedCache, replica: string) {
    this.#cache = cache;
    this.#replica = replica;
    this.#startedAt = cache.clock.date();
    this.#limits = new SubscriptionLimits(cache);
    cache.changes.add((space, key) => {
      const id = sessionOfRecord(space, key);
      this.#limits.changed(id);
      this.#copies.get(id)?.sync();
    });
    cache.connection.messages.add((topic, text) => {
      if (topic !== "session") return;
      const [, sender, id = "", method = "", params = ""] = /^(\S+) (\S+) (\S+) (.*)$/s.exec(text) ?? [];
      if (sender !== replica) this.#copies.get(id)?.replayNotification(method, params);
    });
  }

  async find(id: string, { principal, server }: Binding): Promise<JsonObject | undefined> {
    if (!SESSION_ID.test(id) || (await this.#cache.find(SESSIONS, id)) === undefined) return undefined;
    const stored = storedSession(this.#cache, id);
    return stored.principal === principal && stored.server === server ? stored : undefined;
  }

  share(local: LocalSession, binding: Binding, end: () => void): SharedSession {
    const { id } = local.session;
    const release = () => void this.#copies.delete(id);
    const context = { cache: this.#cache, replica: this.#replica, startedAt: this.#startedAt, binding, end, release };
    const copy = new SessionCopy(local, { ...context, limits: this.#limits });
    this.#copies.set(id, copy);
    return copy;
  }

  /** Called every few seconds. */
  maintain(): void {
    this.#limits.maintain();
    for (const copy of this.#copies.values()) copy.maintain();
  }
}
