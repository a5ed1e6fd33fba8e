import { Listeners } from "../../base/listeners.ts";
import type { Quota } from "../../base/quota.ts";
import type { ServerSpec, Settings } from "../../config/settings.ts";
import type { Failure } from "../../lifecycle/cause.ts";
import type { Throttle } from "../../lifecycle/state.ts";
import { KINDS, type Kind } from "../../protocol/listings.ts";
import { Pins } from "../catalog/pins/pins.ts";
import type { Client, ClientIdentity } from "../client.ts";
import type { PoolOptions, ServerContext } from "../pool/context.ts";
import { EffectQueue } from "../pool/effect-queue.ts";
import { Pool, type PoolEvents } from "../pool/pool.ts";
import type { Runtime } from "../runtime.ts";
import type { StartGate } from "../start-gate.ts";
import type { ServerStatus } from "../status.ts";
import { ServerGroups } from "./groups.ts";
import { type CallObserver, type LogLine, ServerLog } from "./log.ts";
import type { PoolGroup } from "./pool-group.ts";

/** What the servers of one fleet share. */
export interface FleetContext extends Pick<PoolEvents, "broadcast"> {
  readonly runtime: Runtime;
  readonly gate: StartGate;
  readonly quota: Quota;
  /** Clients bring their own folder and variables, as they do to the daemon. */
  readonly clientWorkspaces: boolean;
  /** How many servers there are. */
  size(): number;
  listChanged(pool: Pool, kind: Kind, clientId?: string): void;
  /** Some of the server's clients may have another pool than before. */
  reassigned(server: Server): void;
}

/** A reading of memory is reused for this long, times the number of servers, so that a large fleet costs no more. */
const READING_MS_PER_SERVER = 10;
const MIN_READING_MS = 100;

export type ServerCommand = "start" | "stop" | "restart";

/** One entry of the config. It has a default pool, and more for the clients that can't share that one. */
export class Server {
  readonly name: string;
  /** Emitted when someone starts, stops or restarts the server. */
  readonly commands = new Listeners<[ServerCommand]>();
  /** Emitted when the server answers with Retry-After. */
  readonly throttles = new Listeners<[Throttle]>();
  readonly #fleet: FleetContext;
  readonly #context: ServerContext;
  readonly #dedicated: boolean;
  readonly #statusListeners = new Listeners<[ServerStatus]>();
  readonly #groups: ServerGroups;
  readonly #closingPools = new Map<Pool, Promise<unknown>>();
  #pins: Pins | undefined;
  #isUpdating = false;

  /** A `dedicated` server serves one client, and starts when it has been given that client. */
  constructor(spec: ServerSpec, fleet: FleetContext, dedicated: boolean) {
    const { runtime, gate, quota } = fleet;
    const { name, file } = spec;
    const log = new ServerLog(name, runtime.clock, runtime.logger);
    this.name = name;
    this.#fleet = fleet;
    this.#dedicated = dedicated;
    this.#context = {
      name,
      file,
      runtime,
      gate,
      quota,
      log,
      effectQueue: new EffectQueue(),
      remembersFailures: fleet.clientWorkspaces,
      entryFixed: () => this.update(this.spec.readAgain?.() ?? this.spec),
    };
    this.#groups = new ServerGroups(spec, {
      clock: runtime.clock,
      dedicated,
      clientWorkspaces: fleet.clientWorkspaces,
      createPool: (options, group) => this.#createPool(options, group),
      closePool: (pool) => this.#closePool(pool),
      reassigned: (from, to, clientId) => this.#reassigned(from, to, clientId),
      regrouped: (pools) => this.#regrouped(pools),
      changed: () => this.#changed(),
    });
    this.#applyPinSetting();
    if (!dedicated) this.#groups.base.open();
  }

  /** Runs the entry as upkeep itself reads it. Where each client has a pool, this one only lists the catalog. */
  get defaultPool(): Pool {
    return this.#groups.base.pools.default;
  }

  /** Whether callers reach the server with values of their own. */
  get isPerCaller(): boolean {
    return this.#groups.isPerCaller;
  }

  /** The names of the callers whose own instances are ready. */
  get servedCallers(): string[] {
    return this.#groups.servedCallers;
  }

  get spec(): ServerSpec {
    return this.#groups.base.pools.spec;
  }

  get settings(): Settings {
    return this.spec.settings;
  }

  get pins(): Pins | undefined {
    return this.#pins;
  }

  get isolated(): boolean {
    return this.#groups.base.pools.isolated;
  }

  /** Whether clients with no workspace may see different catalogs. */
  get differsByClient(): boolean {
    return this.isPerCaller || this.#groups.base.pools.differByClient;
  }

  /** Someone has stopped the server, or the config has switched it off. */
  get isStopped(): boolean {
    return this.defaultPool.isStopped;
  }

  get pools(): Pool[] {
    return this.#groups.all.flatMap(({ all }) => all);
  }

  get status(): ServerStatus {
    return this.#groups.status;
  }

  /** Brings `memoryBytes` and `stale` in the status up to date. `thrift` multiplies how old a reading may be. */
  measure(thrift = 1): Promise<unknown> {
    const maxAgeMs = thrift * Math.max(READING_MS_PER_SERVER * this.#fleet.size(), MIN_READING_MS);
    return Promise.all(
      this.pools.flatMap(({ instances }) => instances.map(({ monitor }) => monitor?.measure(maxAgeMs))),
    );
  }

  onStatus(listener: (status: ServerStatus) => void): () => void {
    return this.#statusListeners.add(listener);
  }

  /** Calls the listener with each line that `logs` gains. */
  onOutput(listener: (source: LogLine["source"], text: string) => void): () => void {
    return this.#context.log.output.add(listener);
  }

  /** Gives the server the one observer that hears of each finished call. */
  observeCalls(observer: CallObserver): void {
    this.#context.log.observer = observer;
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
  poolSeenBy(client: ClientIdentity): Pool {
    return this.#groups.poolsOf(client)?.seenBy(client) ?? this.defaultPool;
  }

  /** The pool that serves a client's calls, or why there is none. */
  poolFor(client: Client): Pool | Failure {
    return this.#groups.servingOf(client);
  }

  /** Why a caller's pool can't start, if the caller lacks a value or others have taken every slot. */
  refusalOf(client: ClientIdentity): Failure | undefined {
    return this.#groups.refusalOf(client, this.poolSeenBy(client));
  }

  /** Whether the client must be asked for its roots before its pool is known. */
  choosesPoolByRoots(client: ClientIdentity): boolean {
    return this.#groups.poolsOf(client)?.dependsOnRoots(client) ?? false;
  }

  ownPoolOf(clientId: string): Pool | undefined {
    return this.#groups.all.map(({ pools }) => pools.ownPoolOf(clientId)).find(Boolean);
  }

  /** Whether a client should be given its own pool before its handshake or listing, so that those are its own too. */
  wantsOwnPoolNow(client: ClientIdentity): boolean {
    const pools = this.#groups.poolsOf(client);
    if (!pools || client.anonymous) return false;
    return pools.needsOwnPool(client) && !pools.ownPoolOf(client.id) && pools.hasFreeSlot;
  }

  /** Returns a promise if a client's pool depends on whether the server speaks its era, and that is not known yet. */
  learnEras(client: ClientIdentity): Promise<unknown> | undefined {
    return this.#groups.poolsOf(client)?.learnEras(client);
  }

  /** A client has left, and its own instance goes with it. */
  release(clientId: string): void {
    for (const { pools } of this.#groups.all) pools.release(clientId);
  }

  /** Takes a new version of the entry, and returns whether that changed anything. */
  update(spec: ServerSpec): boolean {
    this.#isUpdating = true;
    const changed = this.#groups.reconfigure(spec, () => this.#applyPinSetting());
    this.#isUpdating = false;
    this.#applyPinSetting();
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
    this.#groups.base.throttle(throttle);
  }

  async restart(): Promise<ServerStatus> {
    this.commands.emit("restart");
    await this.#forEachPool(this.#groups.resume("restart"), (pool) => pool.restart());
    return this.status;
  }

  async close(): Promise<ServerStatus> {
    this.#groups.close();
    await this.#forEachPool([...this.pools, ...this.#closingPools.keys()], (pool) => pool.close());
    await Promise.all([...this.#closingPools.values(), this.#pins?.close()]);
    return this.status;
  }

  #applyPinSetting(): void {
    const { launch, settings, perCaller } = this.spec;
    // A broken entry may have lost its `pin`, which must not let unapproved tools through.
    if (settings.pin === Boolean(this.#pins) || (this.#pins && launch.kind === "broken" && !perCaller)) return;
    // The pins may have been dropped only because of the new launch, so they hold for as long as the old one serves.
    if (this.#pins && (this.#isUpdating || this.pools.some(({ rollout }) => rollout.hasOutdated))) return;
    void this.#pins?.close();
    const catalogs = () => this.pools.map(({ catalog }) => catalog);
    this.#pins = settings.pin ? new Pins(this.defaultPool.context, catalogs) : undefined;
    for (const catalog of catalogs()) catalog.pins = this.#pins;
    for (const catalog of catalogs()) catalog.applyPins();
  }

  async #startOrStop(command: "start" | "stop"): Promise<ServerStatus> {
    this.commands.emit(command);
    await this.#forEachPool(command === "start" ? this.#groups.resume(command) : this.pools, (pool) => {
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

  #reassigned(from: Pool, to: Pool, clientId?: string): void {
    // A pool that has yet to list will tell its clients when it has.
    for (const kind of to.catalog.differences(from.catalog))
      if (to.catalog.listing(kind)) this.#fleet.listChanged(to, kind, clientId);
    this.#fleet.reassigned(this);
  }

  #changed(): void {
    if (this.#pins) this.#applyPinSetting();
    if (this.#statusListeners.size > 0) this.#statusListeners.emit(this.status);
  }

  #regrouped(pools: readonly Pool[]): void {
    for (const pool of pools) for (const kind of KINDS) this.#fleet.listChanged(pool, kind);
    this.#fleet.reassigned(this);
    this.#changed();
  }

  #createPool(options: PoolOptions, group: PoolGroup): Pool {
    const { listChanged, broadcast } = this.#fleet;
    const throttled = (throttle: Throttle) => {
      group.throttle(throttle);
      // The other replicas would apply one caller's limit to all.
      if (group === this.#groups.base) this.throttles.emit(throttle);
    };
    const pool: Pool = new Pool(this.#context, options, {
      changed: () => {
        this.#groups.poolChanged();
        this.#changed();
      },
      throttled,
      settled: (call, answer, cause) => group.health.settled(pool, call, answer, cause),
      listChanged,
      broadcast,
    });
    pool.catalog.pins = this.#pins;
    pool.catalog.changes.add(() => this.#pins && this.#changed());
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
