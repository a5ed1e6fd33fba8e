import type { Clock } from "../../base/clock.ts";
import type { ServerSpec } from "../../config/settings.ts";
import type { Failure } from "../../lifecycle/cause.ts";
import { decodeObject } from "../../protocol/json.ts";
import { STOPPED } from "../calls/dispatcher.ts";
import type { Client, ClientIdentity, ClientWorkspace } from "../client.ts";
import type { PoolOptions, ResolvedConfig } from "../pool/context.ts";
import type { Pool } from "../pool/pool.ts";
import { changeBetween } from "../pool/reload-diff.ts";
import {
  callerPoolConfig,
  clientPoolConfig,
  defaultPoolConfig,
  dependsOnWorkspace,
  hasSameScopes,
  scopedPoolConfig,
  takesRoots,
  withSettings,
} from "./pool-config.ts";
import { isModern, Profiles, type SharedProfile } from "./profiles.ts";
import { CLIENT_EXPIRY, PROFILE_EXPIRY, ScopedPools } from "./scoped-pools.ts";
import { SecondEra } from "./second-era.ts";
import { Workspaces } from "./workspaces.ts";

/** What the pools need of their server. */
export interface PoolsOwner {
  readonly clock: Clock;
  /** The server serves one client, from its default pool. */
  readonly dedicated: boolean;
  /** Clients bring their own folder and variables, as they do to the daemon. */
  readonly clientWorkspaces: boolean;
  /** The entry uses `${caller:NAME}`, so nothing starts until a caller needs it. */
  readonly forCallers: boolean;
  createPool(options: PoolOptions): Pool;
  closePool(pool: Pool): void;
  /** Clients of `from` now have `to`. With `clientId`, only that one has moved. */
  reassigned(from: Pool, to: Pool, clientId?: string): void;
}

/** A server's pools, and the choice of one for each client. */
export class ServerPools {
  /** Runs the entry as upkeep itself reads it, for the clients that need nothing else. */
  readonly default: Pool;
  readonly #owner: PoolsOwner;
  readonly #profiles = new Profiles();
  readonly #secondEra = new SecondEra(() => this.#addModernPool());
  readonly #byClient: ScopedPools<Client>;
  readonly #byProfile: ScopedPools<SharedProfile>;
  readonly #workspaces: Workspaces;
  #spec: ServerSpec;
  #closed = false;

  constructor(spec: ServerSpec, owner: PoolsOwner) {
    const { clock, closePool } = owner;
    this.#spec = spec;
    this.#owner = owner;
    this.default = owner.createPool({ config: this.#defaultConfig });
    this.#byClient = new ScopedPools(clock, CLIENT_EXPIRY, closePool);
    this.#byProfile = new ScopedPools(clock, PROFILE_EXPIRY, closePool);
    this.#workspaces = new Workspaces({
      clock,
      defaultPool: this.default,
      spec: () => this.#spec,
      profileOf: (client) => this.#profileOf(client),
      createPool: (resolved, options) => this.#createScoped(resolved, options),
      closePool,
      reassigned: owner.reassigned,
    });
  }

  get spec(): ServerSpec {
    return this.#spec;
  }

  /** All but the default pool. */
  get scoped(): Pool[] {
    return [...this.#workspaces.scoped.pools, ...this.#byProfile.pools, ...this.#byClient.pools];
  }

  get isolated(): boolean {
    return this.#spec.settings.isolation === "client" && !this.#owner.dedicated;
  }

  /** Whether a client with no workspace may have another pool than the default one. */
  get differByClient(): boolean {
    return this.isolated || this.#profiles.hasModernPool || this.#spec.settings.capabilities === "client";
  }

  /** Whether the default pool lists its catalog before any client uses it. */
  get needsCatalog(): boolean {
    if (this.#owner.forCallers) return false;
    return !this.#awaitsWorkspaces && (this.#spec.settings.capabilities === "all" || this.isolated);
  }

  ownPoolOf(clientId: string): Pool | undefined {
    return this.#byClient.get(clientId)?.pool;
  }

  /** The pool whose catalog a client sees. It starts no process, and takes no slot from another client. */
  seenBy(client: ClientIdentity): Pool {
    const own = this.ownPoolOf(client.id);
    if (own || this.#closed) return own ?? this.default;
    const workspace = this.#workspaceOf(client);
    if (workspace) return this.#workspaces.poolOf(client, workspace);
    const profile = this.#profileOf(client);
    return (profile && this.#poolWith(profile)) ?? this.default;
  }

  /** The pool that serves a client's calls, or why there is none. */
  servingOf(client: Client): Pool | Failure {
    const { maxClients } = this.#spec.settings;
    const seen = this.seenBy(client);
    if (seen.owner) return seen;
    if (this.needsOwnPool(client)) return this.#createOwn(client, seen);
    if (this.#workspaceOf(client)) {
      const fault = seen !== this.default && seen.isIdle ? this.#workspaces.scoped.makeRoom(maxClients) : undefined;
      return fault ? seen.explain(fault) : seen;
    }
    const profile = seen === this.default && !this.#closed ? this.#profileOf(client) : undefined;
    if (!profile) return seen;
    const fault = this.#byProfile.makeRoom(maxClients);
    return fault ? seen.explain(fault) : this.seenBy(client);
  }

  /**
   * Whether a client gets an instance to itself. A server keeps one set of roots, so a client that declares them can
   * share only where its roots are known beforehand, as those of a session are.
   */
  needsOwnPool(client: ClientIdentity): boolean {
    if (this.isolated) return true;
    if (client.workspace || client.anonymous || this.#spec.settings.roots) return false;
    return this.#profileOf(client)?.declaresRoots === true;
  }

  dependsOnRoots(client: ClientIdentity): boolean {
    const takes = takesRoots(this.#spec.settings) && this.#workspaceOf(client) !== undefined;
    return takes && Boolean(decodeObject(client.profile.capabilities).roots);
  }

  /** Whether a client's own pool can be made without ending one that is running. */
  get hasFreeSlot(): boolean {
    return this.#byClient.pools.filter(({ isIdle }) => !isIdle).length < this.#spec.settings.maxClients;
  }

  /** Returns a promise if the client's pool depends on whether the server speaks its era, and that is not known yet. */
  learnEras(client: ClientIdentity): Promise<unknown> | undefined {
    if (!isModern(client.profile) || this.differByClient || this.#owner.dedicated || this.#closed) return undefined;
    return this.#secondEra.learn(this.seenBy(client));
  }

  release(clientId: string): void {
    this.#byClient.leave(this.#byClient.get(clientId));
    this.#workspaces.release(clientId);
  }

  /** Takes a new version of the entry, and returns whether that changed anything. */
  reconfigure(spec: ServerSpec, beforePools?: () => void): boolean {
    const relaunched = changeBetween(this.#spec, spec) === "connection";
    const sameScopes = hasSameScopes(this.#spec, spec) && !(relaunched && this.#profiles.hasModernPool);
    let changed = !sameScopes;
    const update = (pool: Pool, config: ResolvedConfig, needsCatalog: boolean) => {
      changed = pool.reconfigure(config, { needsCatalog }) || changed;
    };
    this.#spec = spec;
    if (relaunched || !sameScopes) {
      this.#secondEra.reset();
      this.#profiles.hasModernPool = false;
    }
    beforePools?.();
    update(this.default, this.#defaultConfig, this.needsCatalog);
    this.#workspaces.reconfigure(sameScopes, (pool, resolved) =>
      update(pool, scopedPoolConfig(resolved, this.isolated), true),
    );
    for (const scoped of this.#byProfile.all) {
      if (sameScopes) {
        update(scoped.pool, scopedPoolConfig(spec, false), true);
      } else {
        this.#byProfile.remove(scoped);
        this.#owner.reassigned(scoped.pool, this.default);
      }
    }
    for (const scoped of this.#byClient.all) {
      const { scope: client, pool } = scoped;
      if (sameScopes) {
        update(pool, clientPoolConfig(spec, client.workspace?.attached), false);
      } else {
        this.#byClient.remove(scoped);
        this.#owner.reassigned(pool, this.seenBy(client), client.id);
      }
    }
    return changed;
  }

  /** Stops making pools. The server closes the ones that exist. */
  close(): void {
    this.#closed = true;
    this.#secondEra.reset();
    this.#workspaces.close();
  }

  /** A restart may follow an upgrade of the server. */
  doubtEras(): void {
    this.#secondEra.reset();
  }

  get #awaitsWorkspaces(): boolean {
    return this.#owner.clientWorkspaces && (dependsOnWorkspace(this.#spec) || this.#spec.launch.kind === "command");
  }

  get #defaultConfig(): ResolvedConfig {
    if (this.#owner.dedicated) return this.#spec;
    if (this.#owner.forCallers) return callerPoolConfig(this.#spec, this.isolated);
    return defaultPoolConfig(this.#spec, this.isolated, this.#awaitsWorkspaces);
  }

  /** The client's workspace, if that has a say in its pool. */
  #workspaceOf(client: ClientIdentity): ClientWorkspace | undefined {
    const { workspace } = client;
    return workspace?.attached || (workspace && this.#profileOf(client)?.declaresRoots) ? workspace : undefined;
  }

  #profileOf({ profile }: ClientIdentity): SharedProfile | undefined {
    return this.isolated || this.#owner.dedicated ? undefined : this.#profiles.of(profile, this.#spec.settings);
  }

  #poolWith(profile: SharedProfile): Pool | undefined {
    const known = this.#byProfile.get(profile.key);
    if (known || this.#byProfile.size >= this.#spec.settings.maxClients) return known?.pool;
    const pool = this.#createScoped(this.#spec, { profile });
    pool.open({ needsCatalog: false });
    return this.#byProfile.add(profile.key, profile, pool).pool;
  }

  #createScoped(resolved: ServerSpec, options: Pick<PoolOptions, "project" | "profile" | "roots">): Pool {
    const config = withSettings(scopedPoolConfig(resolved, this.isolated), { enabled: !this.default.isStopped });
    // A pool whose clients' roots are not known yet only serves their handshakes.
    const awaitsRoots = options.profile?.capabilities.includes('"roots"') && options.roots === undefined;
    const staysAfterListing = options.profile !== undefined && !resolved.settings.lazy && !awaitsRoots;
    return this.#owner.createPool({ ...options, config: { ...config, staysAfterListing } });
  }

  #createOwn(client: Client, seen: Pool): Pool | Failure {
    const fault = this.default.isStopped ? STOPPED : this.#byClient.makeRoom(this.#spec.settings.maxClients);
    if (fault) return this.default.explain(fault);
    const { eras, sse, probe, probeRecords } = seen.context.traits;
    const config = clientPoolConfig(this.#spec, client.workspace?.attached);
    const pool = this.#owner.createPool({ config, traits: { eras, sse, probe, probeRecords } });
    pool.owner = client;
    this.#byClient.join(this.#byClient.add(client.id, client, pool));
    this.#owner.reassigned(seen, pool, client.id);
    return pool;
  }

  #addModernPool(): void {
    this.#profiles.hasModernPool = true;
    this.#owner.reassigned(this.default, this.default);
  }
}
