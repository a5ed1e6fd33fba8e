import type { Clock } from "../../base/clock.ts";
import type { ServerSpec } from "../../config/settings.ts";
import { lacksValues } from "../../config/variables/caller.ts";
import type { Failure, Fault } from "../../lifecycle/cause.ts";
import type { Client, ClientIdentity } from "../client.ts";
import type { Pool } from "../pool/pool.ts";
import type { ServerStatus } from "../status.ts";
import { type CallerGroup, Callers, isServed, namesOf, takesSlot } from "./callers.ts";
import { CallersStatus } from "./callers-status.ts";
import { type GroupOwner, PoolGroup } from "./pool-group.ts";
import type { ServerPools } from "./pools.ts";
import { poolsInUse, statusOf } from "./status.ts";

/** What the groups need of their server. */
export interface GroupsOwner extends Omit<GroupOwner, "forCallers" | "refuseStart"> {
  /** The clients of these pools have been given them afresh. A default pool that never starts stands for all clients. */
  regrouped(pools: readonly Pool[]): void;
}

const lacking = (names: readonly string[]): Fault => ({ kind: "config", ...lacksValues(names) });

/** A server's groups of pools, and the choice of one for each client. */
export class ServerGroups {
  /** The entry as upkeep itself reads it. Its pools never start if the entry needs a caller's values. */
  base: PoolGroup;
  readonly #owner: GroupsOwner;
  readonly #clock: Clock;
  readonly #callers: Callers;
  readonly #callersStatus = new CallersStatus();

  constructor(spec: ServerSpec, owner: GroupsOwner) {
    this.#owner = owner;
    this.#clock = owner.clock;
    this.#callers = new Callers({
      clock: owner.clock,
      spec: () => this.base.pools.spec,
      createGroup: (filled) => this.#createForCallers(filled),
      moved: (token) => owner.regrouped((this.#callerOf({ token })?.group ?? this.base).all),
    });
    this.base = this.#createBase(spec);
  }

  /** Whether callers reach the server with values of their own. A dedicated server has no such callers. */
  get isPerCaller(): boolean {
    return this.base.pools.spec.perCaller !== undefined && !this.#owner.dedicated;
  }

  get all(): PoolGroup[] {
    return [this.base, ...this.#callers.all.map(({ group }) => group)];
  }

  get servedCallers(): string[] {
    return this.#callers.all.filter(isServed).flatMap(namesOf);
  }

  get status(): ServerStatus {
    const { pools, health } = this.base;
    const { perCaller } = pools.spec;
    if (perCaller && this.isPerCaller) return this.#callersStatus.of(pools.default, perCaller, this.#callers.all);
    return health.describe(statusOf(pools.default, pools.scoped), pools.default.isStopped);
  }

  /** Returns undefined for a client that lacks a value, and for every caller while such a server is stopped. */
  poolsOf(client: ClientIdentity): ServerPools | undefined {
    return this.isPerCaller ? this.#callerOf(client)?.group.pools : this.base.pools;
  }

  /** The pool that serves a client's calls, or why there is none. */
  servingOf(client: Client): Pool | Failure {
    if (!this.isPerCaller) return this.base.pools.servingOf(client);
    const caller = this.#callerOf(client);
    if (caller) caller.usedAt = this.#clock.now();
    const pool = caller?.group.pools.servingOf(client) ?? this.base.pools.default;
    return "cause" in pool ? pool : (this.refusalOf(client, pool) ?? pool);
  }

  /** Why a caller's pool can't start, if the caller lacks a value or others have taken every slot. */
  refusalOf({ token }: ClientIdentity, pool: Pool): Failure | undefined {
    if (!this.isPerCaller) return undefined;
    if (pool.isStopped) return pool.explain();
    const lacked = pool === this.base.pools.default ? this.#callers.lackedBy(token) : [];
    const fault = lacked.length > 0 ? lacking(lacked) : pool.context.refuseStart?.();
    return fault && pool.explain(fault);
  }

  /** Takes a new version of the entry, and returns whether that changed anything. */
  reconfigure(spec: ServerSpec, beforePools: () => void): boolean {
    const { pools } = this.base;
    const before = pools.spec;
    const scopeOf = ({ perCaller, settings }: ServerSpec) => perCaller && String([settings.enabled, perCaller.names]);
    if (!this.#owner.dedicated && scopeOf(before) !== scopeOf(spec)) {
      this.#replace(spec, pools.default.isStopped && before.settings.enabled, beforePools);
      return true;
    }
    const changed = pools.reconfigure(spec, beforePools);
    if (!spec.perCaller) return changed;
    const { hasChanged, hasDropped } = this.#callers.reconfigure(spec.perCaller);
    if (hasDropped) this.#owner.regrouped(this.base.all);
    return changed || hasChanged || hasDropped || before.definition !== spec.definition;
  }

  /** Readies the server for a start or a restart, and returns the pools that the command is for. */
  resume(command: "start" | "restart"): readonly Pool[] {
    for (const group of this.all) {
      group.forgetThrottle();
      if (command === "restart") group.pools.doubtEras();
    }
    const { pools, all } = this.base;
    const { isStopped, best } = pools.default;
    if (!this.isPerCaller)
      return command === "start" || isStopped || pools.isolated ? all : poolsInUse(pools.default, pools.scoped);
    if (isStopped && !best.state.closed) this.#replace(pools.spec, false);
    // The others start when their callers need them.
    return this.all.flatMap((group) => group.all).filter(takesSlot);
  }

  /** One of the pools has changed its state. */
  poolChanged(): void {
    if (this.isPerCaller) this.#callersStatus.noteFailures(this.#callers.all);
  }

  /** Stops making pools. The server closes the base group's. */
  close(): void {
    this.#callers.clear();
    this.base.pools.close();
  }

  #callerOf({ token }: Pick<ClientIdentity, "token">): CallerGroup | undefined {
    return this.base.pools.default.isStopped ? undefined : this.#callers.of(token);
  }

  #createBase(spec: ServerSpec): PoolGroup {
    const owner = { ...this.#owner, forCallers: false };
    if (!spec.perCaller || owner.dedicated) return new PoolGroup(spec, owner);
    const fault = lacking(spec.perCaller.names);
    return new PoolGroup(spec, { ...owner, forCallers: true, clientWorkspaces: false, refuseStart: () => fault });
  }

  #createForCallers(spec: ServerSpec): PoolGroup {
    const refuseStart = (pool: Pool) => this.#callers.makeRoom(pool);
    const group = new PoolGroup(spec, { ...this.#owner, forCallers: true, clientWorkspaces: false, refuseStart });
    group.open();
    return group;
  }

  /** Starts afresh, because no pool that was made for other values, or for none, may serve on. */
  #replace(spec: ServerSpec, staysStopped: boolean, beforeOpen?: () => void): void {
    const old = this.base;
    this.base = this.#createBase(spec);
    if (staysStopped) this.base.pools.default.command("stop");
    this.#callers.clear();
    old.close();
    beforeOpen?.();
    this.base.open();
    this.#owner.regrouped(this.base.all);
  }
}
