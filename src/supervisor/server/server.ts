import { Listeners } from "../../base/listeners.ts";
import type { Quota } from "../../base/quota.ts";
import type { ServerSpec, Settings } from "../../config/settings.ts";
import type { Failure } from "../../lifecycle/cause.ts";
import { FIRST_STYLE } from "../../lifecycle/probes.ts";
import type { Throttle } from "../../lifecycle/state.ts";
import type { Kind } from "../../protocol/listings.ts";
import { STOPPED } from "../calls/dispatcher.ts";
import { Pins } from "../catalog/pins/pins.ts";
import type { Client } from "../client.ts";
import type { LearnedTraits, Project, ResolvedConfig } from "../pool/context.ts";
import { EffectQueue } from "../pool/effect-queue.ts";
import { Pool, type PoolEvents } from "../pool/pool.ts";
import type { Runtime } from "../runtime.ts";
import type { StartGate } from "../start-gate.ts";
import type { ServerStatus } from "../status.ts";
import { ClientPools } from "./client-pools.ts";
import { type LogLine, ServerLog } from "./log.ts";
import { poolsInUse, statusOf } from "./status.ts";
import { dependsOnPlace, readAt, UNWANTED_MS, WorkspacePools } from "./workspace-pools.ts";

/** What the servers of one fleet share. */
export interface FleetContext extends Pick<PoolEvents, "announced"> {
  readonly runtime: Runtime;
  readonly gate: StartGate;
  readonly quota: Quota;
  /** See `Fleet`. */
  readonly placed: boolean;
  relisted(pool: Pool, kind: Kind, clientId?: string): void;
  moved(server: Server): void;
}

export type Order = "start" | "stop" | "restart";

const DAY_MS = 86_400_000;

/** One entry of the config: a shared pool of instances, and one more for each client or place that needs its own. */
export class Server {
  readonly name: string;
  /** The entry as upkeep itself reads it. Where each client has a pool, this one only lists the catalog. */
  readonly pool: Pool;
  /** It has been given an order, or has been asked for a pause by the server itself. */
  readonly orders = new Listeners<[Order]>();
  readonly holds = new Listeners<[Throttle]>();
  readonly #commons: FleetContext;
  readonly #dedicated: boolean;
  readonly #log: ServerLog;
  readonly #effectQueue = new EffectQueue();
  readonly #statusListeners = new Listeners<[ServerStatus]>();
  readonly #clients = new ClientPools((pool) => this.#dismiss(pool));
  readonly #places: WorkspacePools;
  readonly #leaving = new Map<Pool, Promise<unknown>>();
  #spec: ServerSpec;
  #pins: Pins | undefined;
  #closed = false;
  /** The last Retry-After. It is the server's, so it holds every instance, and those yet to be made. */
  #hold: Throttle | undefined;

  /** `dedicated`: it serves one client, and starts when it has been introduced. */
  constructor(spec: ServerSpec, commons: FleetContext, dedicated: boolean) {
    const { clock, logger } = commons.runtime;
    this.name = spec.name;
    this.#spec = spec;
    this.#commons = commons;
    this.#dedicated = dedicated;
    this.#log = new ServerLog(spec.name, clock, logger);
    this.pool = this.#newPool(this.#sharedReading());
    this.#places = new WorkspacePools({
      clock,
      shared: this.pool,
      spec: () => this.#spec,
      make: (reading, project) =>
        this.#newPool(tuned(this.#placeReading(reading), { enabled: !this.pool.isOrderedOff }), project),
      dismiss: (pool) => this.#dismiss(pool),
      moved: (clientId, from, to) => this.#moved(clientId, from, to),
    });
    this.#followPin();
    if (!dedicated) this.pool.open({ listYet: !this.#awaitsPlaces });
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
    return [this.pool, ...this.#otherPools];
  }

  get status(): ServerStatus {
    return statusOf(this.pool, this.#otherPools);
  }

  onStatus(listener: (status: ServerStatus) => void): () => void {
    return this.#statusListeners.add(listener);
  }

  /** Each line that `logs` gains. */
  onOutput(listener: (source: LogLine["source"], text: string) => void): () => void {
    return this.#log.output.add(listener);
  }

  logs(): LogLine[] {
    return this.#log.lines;
  }

  /** Gives a dedicated server its client, whose own capabilities it is told. */
  introduce(client: Client): void {
    if (!this.#dedicated || this.pool.owner) return;
    this.pool.owner = client;
    this.pool.open();
  }

  /** The pool whose catalog a client sees. */
  seenBy({ id, workspace: place }: Pick<Client, "id" | "workspace">): Pool {
    return this.#clients.get(id) ?? (place && !this.#closed ? this.#places.poolOf(id, place) : this.pool);
  }

  /** The pool that serves a client's calls, or why there is none. */
  poolFor(client: Client): Pool | Failure {
    const seen = this.seenBy(client);
    const { maxClients } = this.settings;
    if (!this.isolated || seen.owner) {
      const fault = seen !== this.pool && !seen.owner && seen.isAtRest ? this.#places.makeRoom(maxClients) : undefined;
      return fault ? seen.explain(fault) : seen;
    }
    const fault = this.pool.isOrderedOff ? STOPPED : this.#clients.makeRoom(maxClients);
    if (fault) return this.pool.explain(fault);
    const pool = this.#newPool(this.#clientReading(client), undefined, seen.context.traits);
    pool.owner = client;
    pool.catalog.inherit(seen.catalog);
    this.#clients.add(client.id, pool);
    return pool;
  }

  /** A client has left, and its own instance goes with it. */
  release(clientId: string): void {
    this.#clients.release(clientId);
    this.#places.release(clientId);
  }

  /** Follows a new reading of its entry, and returns whether that changed anything. */
  update(spec: ServerSpec): boolean {
    const keep = divisionOf(spec) === divisionOf(this.#spec);
    let changed = !keep;
    const follow = (pool: Pool, reading: ResolvedConfig, listYet: boolean) => {
      changed = pool.reconfigure(reading, { listYet }) || changed;
    };
    this.#spec = spec;
    this.#followPin();
    follow(this.pool, this.#sharedReading(), !this.#awaitsPlaces);
    this.#places.reconfigure(keep, (pool, reading) => follow(pool, this.#placeReading(reading), true));
    for (const pool of this.#clients.pools) {
      const { owner } = pool;
      if (!owner) continue;
      if (keep) {
        follow(pool, this.#clientReading(owner), false);
      } else {
        this.#clients.release(owner.id);
        this.#moved(owner.id, pool, this.seenBy(owner));
      }
    }
    // A pool that is closing follows the entry no more, but still sends the calls that wait in it.
    for (const { catalog } of this.#leaving.keys()) catalog.restrict(spec.settings.tools);
    if (changed) {
      this.#commons.moved(this);
      this.#changed();
    }
    return changed;
  }

  start(): Promise<ServerStatus> {
    return this.#order("start");
  }

  stop(): Promise<ServerStatus> {
    return this.#order("stop");
  }

  /** Observes a Retry-After, which may have been told to another upkeep. */
  hold(hold: Throttle): void {
    this.#hold = hold;
    this.#spread(hold, this.pools);
  }

  async restart(): Promise<ServerStatus> {
    this.orders.emit("restart");
    this.#hold = undefined;
    const pools = this.pool.isOrderedOff || this.isolated ? this.pools : poolsInUse(this.pool, this.#otherPools);
    await this.#withEach(pools, (pool) => pool.restart());
    return this.status;
  }

  async close(): Promise<ServerStatus> {
    this.#closed = true;
    this.#places.close();
    await this.#withEach([...this.pools, ...this.#leaving.keys()], (pool) => pool.close());
    await Promise.all([...this.#leaving.values(), this.#pins?.close()]);
    return this.status;
  }

  get #otherPools(): Pool[] {
    return [...this.#places.pools, ...this.#clients.pools];
  }

  get #awaitsPlaces(): boolean {
    return this.#commons.placed && dependsOnPlace(this.#spec);
  }

  #followPin(): void {
    const { launch, settings } = this.#spec;
    // A broken entry may have lost its `pin`, which must not let held tools through.
    if (settings.pin === Boolean(this.#pins) || (this.#pins && launch.kind === "broken")) return;
    void this.#pins?.close();
    const catalogs = () => this.pools.map(({ catalog }) => catalog);
    this.#pins = settings.pin ? new Pins(this.pool.context, catalogs) : undefined;
    for (const catalog of catalogs()) catalog.pins = this.#pins;
    for (const catalog of catalogs()) catalog.applyPins();
  }

  #sharedReading(): ResolvedConfig {
    const spec = this.#spec;
    if (this.isolated) return onDemand(spec);
    if (!this.#awaitsPlaces) return spec;
    // It parks at once, which shows its cause, and only a reload can mend it.
    if (spec.launch.kind === "broken") return tuned(spec, { lazy: false, parkedInterval: DAY_MS });
    return spec.settings.isolation === "project" ? onDemand(spec) : tuned(spec, { lazy: true });
  }

  #placeReading(spec: ServerSpec): ResolvedConfig {
    return this.isolated ? onDemand(spec) : tuned(spec, { lazy: true });
  }

  #clientReading({ workspace: place }: Client): ResolvedConfig {
    return tuned(onDemand(place ? readAt(this.#spec, place) : this.#spec), { enabled: true });
  }

  async #order(type: "start" | "stop"): Promise<ServerStatus> {
    this.orders.emit(type);
    if (type === "start") this.#hold = undefined;
    await this.#withEach(this.pools, (pool) => {
      pool.tell(type);
      return pool.settled();
    });
    return this.status;
  }

  /** Every pool has its order before any callback can give another. */
  #withEach(pools: readonly Pool[], order: (pool: Pool) => Promise<void>): Promise<unknown> {
    const done: Promise<void>[] = [];
    this.#effectQueue.atomically(() => done.push(...pools.map(order)));
    return Promise.all(done);
  }

  #moved(clientId: string, from: Pool, to: Pool): void {
    for (const kind of to.catalog.differences(from.catalog)) this.#commons.relisted(to, kind, clientId);
    this.#commons.moved(this);
  }

  /** Calls that wait for it to start are still sent. */
  #dismiss(pool: Pool): void {
    const close = () => pool.close().then(() => this.#leaving.delete(pool));
    const sent = () => pool.queued === 0;
    const { clock } = this.#commons.runtime;
    this.#leaving.set(pool, sent() ? close() : pool.changes.until(sent, clock, this.settings.drainTimeout).then(close));
  }

  #changed(): void {
    if (this.#statusListeners.size > 0) this.#statusListeners.emit(this.status);
  }

  #spread(hold: Throttle, pools: readonly Pool[]): void {
    if (hold.until <= this.#commons.runtime.clock.now()) return;
    for (const instance of pools.flatMap(({ instances }) => instances)) instance.handle(hold);
  }

  #newPool(reading: ResolvedConfig, project?: Project, traits: LearnedTraits = { probe: FIRST_STYLE }): Pool {
    const { runtime, gate, quota, relisted, announced } = this.#commons;
    const { launch, settings, secrets, definition } = reading;
    const held = (hold: Throttle) => {
      this.hold(hold);
      this.holds.emit(hold);
    };
    const own = { name: this.name, file: this.#spec.file, log: this.#log, runtime, clock: runtime.clock, gate };
    const context = { ...own, launch, settings, secrets, definition, project, traits };
    const pool = new Pool(context, quota, this.#effectQueue, {
      changed: () => this.#changed(),
      held,
      relisted,
      announced,
    });
    pool.catalog.pins = this.#pins;
    pool.catalog.changes.add(() => this.#pins && this.#changed());
    if (this.#hold) this.#spread(this.#hold, [pool]);
    return pool;
  }
}

const tuned = (reading: ResolvedConfig, settings: Partial<Settings>): ResolvedConfig => ({
  ...reading,
  settings: { ...reading.settings, ...settings },
});

const onDemand = (reading: ResolvedConfig): ResolvedConfig =>
  tuned(reading, { lazy: true, instances: 1, idleTimeout: reading.settings.idleTimeout ?? UNWANTED_MS });

/** What decides which clients share a pool. */
const divisionOf = ({ settings: { isolation, enabled, roots }, variables }: ServerSpec) =>
  JSON.stringify([isolation, enabled, roots === undefined, variables]);
