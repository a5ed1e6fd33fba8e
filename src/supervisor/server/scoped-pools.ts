import type { Clock, Timer } from "../../base/clock.ts";
import { pluralize } from "../../base/text.ts";
import type { Fault } from "../../lifecycle/cause.ts";
import type { Pool } from "../pool/pool.ts";

/** A pool for some of a server's clients. `scope` is what those clients have in common. */
export interface ScopedPool<Scope> {
  readonly key: string;
  readonly scope: Scope;
  readonly pool: Pool;
  clients: number;
  /** Runs while the pool has no clients. */
  expiry?: Timer;
}

/** How long the pools of one kind of scope live, and how they count towards `maxClients`. */
export interface ExpiryRule {
  /** How long a pool outlives its last client. */
  keepFor(pool: Pool): number;
  takesSlot(pool: Pool): boolean;
  mayEvict(scoped: ScopedPool<unknown>): boolean;
  /** The reason for refusing a call when every slot is taken. */
  full(maxClients: number): Fault;
}

/** A server's pools for one kind of scope, such as a client or a workspace, with one pool for each key. */
export class ScopedPools<Scope> {
  readonly #byKey = new Map<string, ScopedPool<Scope>>();
  readonly #clock: Clock;
  readonly #rule: ExpiryRule;
  readonly #closePool: (pool: Pool) => void;

  constructor(clock: Clock, rule: ExpiryRule, closePool: (pool: Pool) => void) {
    this.#clock = clock;
    this.#rule = rule;
    this.#closePool = closePool;
  }

  get all(): ScopedPool<Scope>[] {
    return [...this.#byKey.values()];
  }

  get size(): number {
    return this.#byKey.size;
  }

  get pools(): Pool[] {
    return this.all.map(({ pool }) => pool);
  }

  get(key: string): ScopedPool<Scope> | undefined {
    return this.#byKey.get(key);
  }

  add(key: string, scope: Scope, pool: Pool): ScopedPool<Scope> {
    const scoped = { key, scope, pool, clients: 0 };
    this.#byKey.set(key, scoped);
    return scoped;
  }

  join(scoped: ScopedPool<Scope>): void {
    scoped.clients++;
    scoped.expiry?.cancel();
  }

  leave(scoped: ScopedPool<Scope> | undefined, keepAtLeastMs = 0): void {
    if (!scoped || --scoped.clients > 0 || this.#byKey.get(scoped.key) !== scoped) return;
    const keepFor = Math.max(this.#rule.keepFor(scoped.pool), keepAtLeastMs);
    if (keepFor > 0) scoped.expiry = this.#clock.after(keepFor, () => this.remove(scoped));
    else this.remove(scoped);
  }

  /** Frees a slot for one more pool, by eviction if it must. Returns the fault if there is none. */
  makeRoom(maxClients: number): Fault | undefined {
    const isFull = () => this.pools.filter((pool) => this.#rule.takesSlot(pool)).length >= maxClients;
    for (const scoped of this.#byKey.values()) if (this.#rule.mayEvict(scoped) && isFull()) this.remove(scoped);
    return isFull() ? this.#rule.full(maxClients) : undefined;
  }

  remove({ key, pool, expiry }: ScopedPool<Scope>): void {
    expiry?.cancel();
    this.#byKey.delete(key);
    this.#closePool(pool);
  }

  /** Cancels the timers. The server closes the pools themselves. */
  close(): void {
    for (const { expiry } of this.#byKey.values()) expiry?.cancel();
  }
}

/** A client's own pool ends with that client. One that holds no state may go sooner, since a call makes it anew. */
export const CLIENT_EXPIRY: ExpiryRule = {
  keepFor: () => 0,
  takesSlot: () => true,
  mayEvict: ({ pool }) => pool.isIdle || (pool.isUnused && !pool.hasServed),
  full: (maxClients) => ({
    kind: "overloaded",
    message: `${pluralize(maxClients, "client has", "clients have")} an instance already (maxClients)`,
    hint: "Close a client, or raise maxClients.",
  }),
};

/** The clients of a profile may be stateless, and never say that they have left. So its pool stays until room is needed. */
export const PROFILE_EXPIRY: ExpiryRule = {
  keepFor: () => Infinity,
  takesSlot: () => true,
  mayEvict: ({ pool }) => pool.isUnused,
  full: (maxClients) => ({
    kind: "overloaded",
    message: `${pluralize(maxClients, "set of capabilities has", "sets of capabilities have")} an instance in use already (maxClients)`,
    hint: 'Raise maxClients, or set capabilities: "all".',
  }),
};

/** A workspace's pool that may hold state outlives its last client for `keepFor`, since windows are reloaded and reopened. */
export function workspaceExpiry(keepFor: () => number): ExpiryRule {
  return {
    keepFor: (pool) => (pool.isIdle || pool.isStopped || (pool.isUnused && !pool.hasServed) ? 0 : keepFor()),
    takesSlot: (pool) => !pool.isIdle,
    // A client that is not attached may have left without a word.
    mayEvict: ({ clients, scope, pool }) => clients === 0 || (scope === undefined && !pool.isIdle && pool.isUnused),
    full: (maxClients) => ({
      kind: "overloaded",
      message: `${pluralize(maxClients, "project or set of variables has", "projects or sets of variables have")} an instance already (maxClients)`,
      hint: "Close a client, set idleTimeout, or raise maxClients.",
    }),
  };
}
