import type { Binding, LocalSession, SessionSharing, SharedSession } from "../gateway/peers.ts";
import { MAX_SESSIONS, SESSION_IDLE_MS } from "../gateway/wire/http/sessions.ts";
import type { Body } from "../protocol/body.ts";
import { textOf } from "../protocol/json.ts";
import type { ReplicatedCache } from "../store/redis/replicated-cache.ts";
import { SessionCopy } from "./session-copy.ts";
import { endSession, SESSIONS, sessionOfRecord, storedSession } from "./session-records.ts";

/** Ids are upkeep's own UUIDs, so anything else is not looked up in Redis. */
const SESSION_ID = /^[\da-f-]{36}$/;

/** The legacy sessions of all replicas, and this one's copies of those that it has seen. */
export class SharedSessions implements SessionSharing {
  readonly #cache: ReplicatedCache;
  readonly #replica: string;
  readonly #copies = new Map<string, SessionCopy>();

  constructor(cache: ReplicatedCache, replica: string) {
    this.#cache = cache;
    this.#replica = replica;
    cache.changes.add((space, key) => this.#copies.get(sessionOfRecord(space, key))?.sync());
    cache.connection.messages.add((topic, text) => {
      if (topic !== "session") return;
      const [, sender, id = "", method = "", params = ""] = /^(\S+) (\S+) (\S+) (.*)$/s.exec(text) ?? [];
      if (sender !== replica) this.#copies.get(id)?.replayNotification(method, params);
    });
  }

  announce(id: string, binding: Binding, params: Body): Promise<void> {
    const all = this.#cache.list(SESSIONS);
    for (const [oldest] of all.slice(0, Math.max(all.length + 1 - MAX_SESSIONS, 0)))
      void endSession(this.#cache, oldest);
    return this.#cache.put(SESSIONS, id, JSON.stringify({ ...binding, params: textOf(params.json) }), SESSION_IDLE_MS);
  }

  async exists(id: string, { principal, server }: Binding): Promise<boolean> {
    if (!SESSION_ID.test(id) || (await this.#cache.find(SESSIONS, id)) === undefined) return false;
    const stored = storedSession(this.#cache, id);
    return stored.principal === principal && stored.server === server;
  }

  share(local: LocalSession, end: () => void): SharedSession {
    const { id } = local.session;
    const release = () => void this.#copies.delete(id);
    const copy = new SessionCopy(local, { cache: this.#cache, replica: this.#replica, end, release });
    this.#copies.set(id, copy);
    return copy;
  }

  /** Called every few seconds. */
  maintain(): void {
    for (const copy of this.#copies.values()) copy.maintain();
  }
}
