import { Listeners } from "../base/listeners.ts";
import type { Quota } from "../base/quota.ts";
import { redactor } from "../base/redact.ts";
import { oneLine } from "../base/text.ts";
import type { ServerSpec, Settings } from "../config/settings.ts";
import type { Failure } from "../lifecycle/cause.ts";
import { FIRST_STYLE } from "../lifecycle/probes.ts";
import type { Hold } from "../lifecycle/state.ts";
import { KINDS } from "../protocol/listings.ts";
import { Agenda } from "./agenda.ts";
import { transportOf } from "./attempt.ts";
import { bestOf, STOPPED } from "./dispatcher.ts";
import { Journal, type LogLine } from "./journal.ts";
import type { Client } from "./parties.ts";
import { Pool, type PoolEvents } from "./pool.ts";
import type { Runtime } from "./runtime.ts";
import type { ServerSite } from "./site.ts";
import type { StartGate } from "./start-gate.ts";
import type { CatalogStatus, ServerStatus } from "./status.ts";

/** What the servers of one fleet share. */
export interface Commons extends Pick<PoolEvents, "relisted" | "announced"> {
  readonly runtime: Runtime;
  readonly gate: StartGate;
  readonly quota: Quota;
}

/** For a client's own instance, where the config has no `idleTimeout`. */
const CLIENT_IDLE_TIMEOUT_MS = 600_000;

/** One entry of the config: a shared pool of instances and, with `isolation: "client"`, one more for each client. */
export class Server {
  readonly name: string;
  readonly settings: Settings;
  /** Where clients have their own, this one only lists the catalog for those who don't have one yet. */
  readonly pool: Pool;
  readonly isolated: boolean;
  readonly #site: ServerSite;
  readonly #commons: Commons;
  readonly #agenda = new Agenda();
  readonly #statusListeners = new Listeners<[ServerStatus]>();
  readonly #clientPools = new Map<string, Pool>();
  readonly #closing = new Set<Promise<void>>();
  #awaitsOwner: boolean;
  /** The last Retry-After. It is the server's, so it holds every instance, and those yet to be made. */
  #hold: Hold | undefined;

  /** `dedicated`: it serves one client, and starts when it has been introduced. */
  constructor(spec: ServerSpec, commons: Commons, dedicated: boolean) {
    const { name, launch, settings } = spec;
    const { runtime, gate } = commons;
    const { clock, logger } = runtime;
    const redact = redactor([...spec.secrets, ...(runtime.secrets ?? [])]);
    this.name = name;
    this.settings = settings;
    this.isolated = settings.isolation === "client" && !dedicated;
    this.#commons = commons;
    this.#site = {
      name,
      launch,
      settings,
      runtime,
      clock,
      gate,
      redact,
      journal: new Journal(name, clock, logger),
      memory: { probe: FIRST_STYLE },
    };
    this.#awaitsOwner = dedicated;
    this.pool = this.#newPool(
      this.isolated ? { lazy: true, instances: 1, idleTimeout: settings.idleTimeout ?? CLIENT_IDLE_TIMEOUT_MS } : {},
    );
    if (!dedicated) this.pool.open();
  }

  get status(): ServerStatus {
    const pools = this.#pools;
    const instances = pools.flatMap((pool) => pool.instances);
    const { journal } = this.#site;
    const statuses = instances.map(({ status }) => status);
    const status: ServerStatus = {
      name: this.name,
      ...bestOf(instances).status,
      restarts: journal.restarts,
      inFlight: statuses.reduce((sum, { inFlight }) => sum + inFlight, 0),
      queued: pools.reduce((sum, { queued }) => sum + queued, 0),
      noise: journal.noise,
      instances: this.#clientPools.size > 0 ? statuses.slice(1) : statuses,
      catalog: this.#catalogStatus(),
    };
    const transport = transportOf(this.#site);
    if (transport) status.transport = transport;
    if (journal.cause) status.cause = journal.cause;
    return status;
  }

  onStatus(listener: (status: ServerStatus) => void): () => void {
    return this.#statusListeners.add(listener);
  }

  /** Each line that `logs` gains. */
  onOutput(listener: (source: LogLine["source"], text: string) => void): () => void {
    return this.#site.journal.output.add(listener);
  }

  logs(): LogLine[] {
    return this.#site.journal.lines;
  }

  /** Gives a dedicated server its client, whose own capabilities it is told. */
  introduce(client: Client): void {
    if (!this.#awaitsOwner) return;
    this.#awaitsOwner = false;
    this.pool.owner = client;
    this.pool.open();
  }

  /** The pool whose catalog a client sees. */
  seenBy(client: Pick<Client, "id">): Pool {
    return (this.isolated && this.#clientPools.get(client.id)) || this.pool;
  }

  /** The pool that serves a client's calls, or why there is none. */
  poolFor(client: Client): Pool | Failure {
    if (!this.isolated) return this.pool;
    const own = this.#clientPools.get(client.id);
    if (own) return own;
    if (this.pool.isOrderedOff) return this.pool.explain(STOPPED);
    const { maxClients, idleTimeout = CLIENT_IDLE_TIMEOUT_MS } = this.settings;
    for (const [id, pool] of this.#clientPools) {
      if (this.#clientPools.size >= maxClients && pool.isUnused && pool.best.state.stage.name === "idle")
        this.release(id);
    }
    if (this.#clientPools.size >= maxClients) {
      return this.pool.explain({
        kind: "overloaded",
        message: `${maxClients} clients have an instance already (maxClients)`,
        hint: "Close a client, or raise maxClients.",
      });
    }
    const pool = this.#newPool({ lazy: true, enabled: true, instances: 1, idleTimeout });
    pool.owner = client;
    pool.catalog.inherit(this.pool.catalog);
    this.#clientPools.set(client.id, pool);
    if (this.#hold) this.#spread(this.#hold, [pool]);
    return pool;
  }

  /** A client has left, and its own instance goes with it. */
  release(clientId: string): void {
    const pool = this.#clientPools.get(clientId);
    if (!pool) return;
    this.#clientPools.delete(clientId);
    const closing = pool.close().then(() => void this.#closing.delete(closing));
    this.#closing.add(closing);
  }

  start(): Promise<ServerStatus> {
    return this.#order("start");
  }

  stop(): Promise<ServerStatus> {
    return this.#order("stop");
  }

  async restart(): Promise<ServerStatus> {
    this.#hold = undefined;
    await this.#withEachPool((pool) => pool.restart());
    return this.status;
  }

  async close(): Promise<ServerStatus> {
    await Promise.all([this.#withEachPool((pool) => pool.close()), ...this.#closing]);
    return this.status;
  }

  get #pools(): Pool[] {
    return [this.pool, ...this.#clientPools.values()];
  }

  async #order(type: "start" | "stop"): Promise<ServerStatus> {
    if (type === "start") this.#hold = undefined;
    await this.#withEachPool((pool) => {
      pool.tell(type);
      return pool.settled();
    });
    return this.status;
  }

  /** Every pool has its order before any callback can give another. */
  #withEachPool(order: (pool: Pool) => Promise<void>): Promise<unknown> {
    const done: Promise<void>[] = [];
    this.#agenda.atomically(() => done.push(...this.#pools.map(order)));
    return Promise.all(done);
  }

  #spread(hold: Hold, pools: readonly Pool[]): void {
    if (hold.until <= this.#site.clock.now()) return;
    for (const instance of pools.flatMap(({ instances }) => instances)) instance.handle(hold);
  }

  #newPool(overrides: Partial<Settings>): Pool {
    const { quota, relisted, announced } = this.#commons;
    const changed = () => this.#statusListeners.size > 0 && this.#statusListeners.emit(this.status);
    const held = (hold: Hold) => {
      this.#hold = hold;
      this.#spread(hold, this.#pools);
    };
    const site = { ...this.#site, settings: { ...this.settings, ...overrides } };
    return new Pool(site, quota, this.#agenda, { changed, held, relisted, announced });
  }

  #catalogStatus(): CatalogStatus {
    const { catalog } = this.pool;
    const status: CatalogStatus = { problems: catalog.problems.map((problem) => oneLine(this.#site.redact(problem))) };
    for (const kind of KINDS) {
      const listing = catalog.listing(kind);
      if (listing) status[kind] = listing.entries.size;
    }
    return status;
  }
}
