import { Listeners } from "../../base/listeners.ts";
import type { Quota } from "../../base/quota.ts";
import type { ServerSpec, Settings } from "../../config/settings.ts";
import type { Failure } from "../../lifecycle/cause.ts";
import type { Throttle } from "../../lifecycle/state.ts";
import type { Kind } from "../../protocol/listings.ts";
import { STOPPED } from "../calls/dispatcher.ts";
import { Pins } from "../catalog/pins/pins.ts";
import type { Client } from "../client.ts";
import type { PoolOptions, ResolvedConfig, ServerContext } from "../pool/context.ts";
import { EffectQueue } from "../pool/effect-queue.ts";
import { Pool, type PoolEvents } from "../pool/pool.ts";
import type { Runtime } from "../runtime.ts";
import type { StartGate } from "../start-gate.ts";
import type { ServerStatus } from "../status.ts";
import { type LogLine, ServerLog } from "./log.ts";
import {
  clientPoolConfig,
  defaultPoolConfig,
  dependsOnWorkspace,
  hasSameScopes,
  withSettings,
  workspacePoolConfig,
} from "./pool-config.ts";
import { CLIENT_EXPIRY, ScopedPools } from "./scoped-pools.ts";
import { poolsInUse, statusOf } from "./status.ts";
import { Workspaces } from "./workspaces.ts";

/** What the servers of one fleet share. */
export interface FleetContext extends Pick<PoolEvents, "broadcast"> {
  readonly runtime: Runtime;
  readonly gate: StartGate;
  readonly quota: Quota;
  /** Clients bring their own folder and variables, as they do to the daemon. */
  readonly clientWorkspaces: boolean;
  listChanged(pool: Pool, kind: Kind, clientId?: string): void;
  /** Some of the server's clients may have another pool than before. */
  reassigned(server: Server): void;
}

export type ServerCommand = "start" | "stop" | "restart";

/** One entry of the config. It has a default pool, and one more for each client or workspace that needs its own. */
export class Server {
  readonly name: string;
  /** Runs the entry as upkeep itself reads it. Where each client has a pool, this one only lists the catalog. */
  readonly defaultPool: Pool;
  /** Emitted when someone starts, stops or restarts the server. */
  readonly commands = new Listeners<[ServerCommand]>();
  /** Emitted when the server answers with Retry-After. */
  readonly throttles = new Listeners<[Throttle]>();
  readonly #fleet: FleetContext;
  readonly #context: ServerContext;
  readonly #dedicated: boolean;
  readonly #statusListeners = new Listeners<[ServerStatus]>();
  readonly #clientPools: ScopedPools<Client>;
  readonly #workspaces: Workspaces;
  readonly #closingPools = new Map<Pool, Promise<unknown>>();
  #spec: ServerSpec;
  #pins: Pins | undefined;
  #closed = false;
  /** The last Retry-After. It applies to every instance of the server, even those that are yet to be made. */
  #throttle: Throttle | undefined;

  /** A `dedicated` server serves one client, and starts when it has been given that client. */
  constructor(spec: ServerSpec, fleet: FleetContext, dedicated: boolean) {
    const { runtime, gate, quota } = fleet;
    const { name, file } = spec;
    const log = new ServerLog(name, runtime.clock, runtime.logger);
    const closePool = (pool: Pool) => this.#closePool(pool);
    this.name = name;
    this.#spec = spec;
    this.#fleet = fleet;
    this.#dedicated = dedicated;
    this.#context = { name, file, runtime, gate, quota, log, effectQueue: new EffectQueue() };
    this.defaultPool = this.#createPool({ config: this.#defaultConfig });
    this.#clientPools = new ScopedPools(runtime.clock, CLIENT_EXPIRY, closePool);
    this.#workspaces = new Workspaces({
      clock: runtime.clock,
      defaultPool: this.defaultPool,
      spec: () => this.#spec,
      createPool: (resolved, project) => {
        const config = withSettings(workspacePoolConfig(resolved, this.isolated), {
          enabled: !this.defaultPool.isStopped,
        });
        return this.#createPool({ config, project });
      },
      closePool,
      reassigned: (clientId, from, to) => this.#reassigned(clientId, from, to),
    });
    this.#applyPinSetting();
    if (!dedicated) this.defaultPool.open({ needsCatalog: !this.#awaitsWorkspaces });
  }

  get spec(): ServerSpec {
    return this.#spec;
  }

  get settings(): Settings {
    return this.#spec.settings;
  }

  get pins(): Pins | undefined {
    return this.#pins;
  }

  get isolated(): boolean {
    return this.settings.isolation === "client" && !this.#dedicated;
  }

  get pools(): Pool[] {
    return [this.defaultPool, ...this.#scopedPools];
  }

  get status(): ServerStatus {
    return statusOf(this.defaultPool, this.#scopedPools);
  }

  onStatus(listener: (status: ServerStatus) => void): () => void {
    return this.#statusListeners.add(listener);
  }

  /** Calls the listener with each line that `logs` gains. */
  onOutput(listener: (source: LogLine["source"], text: string) => void): () => void {
    return this.#context.log.output.add(listener);
  }

  logs(): LogLine[] {
    return this.#context.log.lines;
  }

  /** Gives a dedicated server its client, and starts it with that client's own capabilities. */
  assignClient(client: Client): void {
    if (!this.#dedicated || this.defaultPool.owner) return;
    this.defaultPool.owner = client;
    this.defaultPool.open();
  }

  /** The pool whose catalog a client sees. */
  poolSeenBy({ id, workspace }: Pick<Client, "id" | "workspace">): Pool {
    const own = this.#clientPools.get(id)?.pool;
    return own ?? (workspace && !this.#closed ? this.#workspaces.poolOf(id, workspace) : this.defaultPool);
  }

  /** The pool that serves a client's calls, or why there is none. */
  poolFor(client: Client): Pool | Failure {
    const seen = this.poolSeenBy(client);
    if (seen.owner) return seen;
    if (this.isolated) return this.#createClientPool(client, seen);
    const needsSlot = seen !== this.defaultPool && seen.isIdle;
    const fault = needsSlot ? this.#workspaces.scoped.makeRoom(this.settings.maxClients) : undefined;
    return fault ? seen.explain(fault) : seen;
  }

  /** A client has left, and its own instance goes with it. */
  release(clientId: string): void {
    this.#clientPools.leave(this.#clientPools.get(clientId));
    this.#workspaces.release(clientId);
  }

  /** Takes a new version of the entry, and returns whether that changed anything. */
  update(spec: ServerSpec): boolean {
    const sameScopes = hasSameScopes(this.#spec, spec);
    let changed = !sameScopes;
    const reconfigure = (pool: Pool, config: ResolvedConfig, needsCatalog: boolean) => {
      changed = pool.reconfigure(config, { needsCatalog }) || changed;
    };
    this.#spec = spec;
    this.#applyPinSetting();
    reconfigure(this.defaultPool, this.#defaultConfig, !this.#awaitsWorkspaces);
    this.#workspaces.reconfigure(sameScopes, (pool, resolved) =>
      reconfigure(pool, workspacePoolConfig(resolved, this.isolated), true),
    );
    for (const scoped of this.#clientPools.all) {
      const { scope: client, pool } = scoped;
      if (sameScopes) {
        reconfigure(pool, clientPoolConfig(spec, client.workspace), false);
      } else {
        this.#clientPools.remove(scoped);
        this.#reassigned(client.id, pool, this.poolSeenBy(client));
      }
    }
    // A pool that is closing takes no new config, but still sends the calls that wait in it.
    for (const { catalog } of this.#closingPools.keys()) catalog.restrict(spec.settings.tools);
    if (changed) {
      this.#fleet.reassigned(this);
      this.#changed();
    }
    return changed;
  }

  start(): Promise<ServerStatus> {
    return this.#startOrStop("start");
  }

  stop(): Promise<ServerStatus> {
    return this.#startOrStop("stop");
  }

  /** Observes a Retry-After, which the server may have given to another replica. */
  throttle(throttle: Throttle): void {
    this.#throttle = throttle;
    this.#applyThrottle(throttle, this.pools);
  }

  async restart(): Promise<ServerStatus> {
    this.commands.emit("restart");
    this.#throttle = undefined;
    const pools =
      this.defaultPool.isStopped || this.isolated ? this.pools : poolsInUse(this.defaultPool, this.#scopedPools);
    await this.#forEachPool(pools, (pool) => pool.restart());
    return this.status;
  }

  async close(): Promise<ServerStatus> {
    this.#closed = true;
    this.#workspaces.close();
    await this.#forEachPool([...this.pools, ...this.#closingPools.keys()], (pool) => pool.close());
    await Promise.all([...this.#closingPools.values(), this.#pins?.close()]);
    return this.status;
  }

  get #scopedPools(): Pool[] {
    return [...this.#workspaces.scoped.pools, ...this.#clientPools.pools];
  }

  get #awaitsWorkspaces(): boolean {
    return this.#fleet.clientWorkspaces && dependsOnWorkspace(this.#spec);
  }

  get #defaultConfig(): ResolvedConfig {
    return defaultPoolConfig(this.#spec, this.isolated, this.#awaitsWorkspaces);
  }

  #applyPinSetting(): void {
    const { launch, settings } = this.#spec;
    // A broken entry may have lost its `pin`, which must not let unapproved tools through.
    if (settings.pin === Boolean(this.#pins) || (this.#pins && launch.kind === "broken")) return;
    void this.#pins?.close();
    const catalogs = () => this.pools.map(({ catalog }) => catalog);
    this.#pins = settings.pin ? new Pins(this.defaultPool.context, catalogs) : undefined;
    for (const catalog of catalogs()) catalog.pins = this.#pins;
    for (const catalog of catalogs()) catalog.applyPins();
  }

  async #startOrStop(command: "start" | "stop"): Promise<ServerStatus> {
    this.commands.emit(command);
    if (command === "start") this.#throttle = undefined;
    await this.#forEachPool(this.pools, (pool) => {
      pool.command(command);
      return pool.settled();
    });
    return this.status;
  }

  /** Every pool gets its command before any callback can give another. */
  #forEachPool(pools: readonly Pool[], command: (pool: Pool) => Promise<void>): Promise<unknown> {
    const done: Promise<void>[] = [];
    this.#context.effectQueue.atomically(() => done.push(...pools.map(command)));
    return Promise.all(done);
  }

  #reassigned(clientId: string, from: Pool, to: Pool): void {
    for (const kind of to.catalog.differences(from.catalog)) this.#fleet.listChanged(to, kind, clientId);
    this.#fleet.reassigned(this);
  }

  #changed(): void {
    if (this.#statusListeners.size > 0) this.#statusListeners.emit(this.status);
  }

  #applyThrottle(throttle: Throttle, pools: readonly Pool[]): void {
    if (throttle.until <= this.#fleet.runtime.clock.now()) return;
    for (const instance of pools.flatMap(({ instances }) => instances)) instance.handle(throttle);
  }

  #createClientPool(client: Client, seen: Pool): Pool | Failure {
    const fault = this.defaultPool.isStopped ? STOPPED : this.#clientPools.makeRoom(this.settings.maxClients);
    if (fault) return this.defaultPool.explain(fault);
    const config = clientPoolConfig(this.#spec, client.workspace);
    const pool = this.#createPool({ config, traits: seen.context.traits });
    pool.owner = client;
    pool.catalog.inherit(seen.catalog);
    this.#clientPools.join(this.#clientPools.add(client.id, client, pool));
    return pool;
  }

  #createPool(options: PoolOptions): Pool {
    const { listChanged, broadcast } = this.#fleet;
    const throttled = (throttle: Throttle) => {
      this.throttle(throttle);
      this.throttles.emit(throttle);
    };
    const pool = new Pool(this.#context, options, {
      changed: () => this.#changed(),
      throttled,
      listChanged,
      broadcast,
    });
    pool.catalog.pins = this.#pins;
    pool.catalog.changes.add(() => this.#pins && this.#changed());
    if (this.#throttle) this.#applyThrottle(this.#throttle, [pool]);
    return pool;
  }

  /** Calls that wait for the pool to start are still sent before it closes. */
  #closePool(pool: Pool): void {
    const close = () => pool.close().then(() => this.#closingPools.delete(pool));
    const allSent = () => pool.queued === 0;
    const { clock } = this.#fleet.runtime;
    const closed = allSent() ? close() : pool.changes.until(allSent, clock, this.settings.drainTimeout).then(close);
    this.#closingPools.set(pool, closed);
  }
}
