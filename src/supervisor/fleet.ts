import { within } from "../base/clock.ts";
import { Listeners } from "../base/listeners.ts";
import { Quota } from "../base/quota.ts";
import type { FleetSettings, ServerSpec } from "../config/settings.ts";
import { KINDS, type Kind } from "../protocol/listings.ts";
import type { ServerNotification } from "./client.ts";
import type { Pool } from "./pool/pool.ts";
import type { Runtime } from "./runtime.ts";
import { type FleetContext, Server } from "./server/server.ts";
import { StartGate } from "./start-gate.ts";

const MEASURE_WAIT_MS = 500;

/** Many servers, which share only a start gate and a memory quota. */
export class Fleet {
  readonly settings: FleetSettings;
  readonly runtime: Runtime;
  /** Holds all calls together within `maxBufferedSize`. */
  readonly quota: Quota;
  /** Emitted when a listing changes for a pool's clients, or for the one client whose id is given. */
  readonly listChanges = new Listeners<[Pool, Kind, clientId?: string]>();
  /** Emitted when some clients of a server may have another pool than before. */
  readonly reassignments = new Listeners<[Server]>();
  readonly serverAdded = new Listeners<[Server]>();
  readonly serverRemoved = new Listeners<[Server]>();
  /** Notifications that belong to no call and no subscription. */
  readonly notifications = new Listeners<[Pool, ServerNotification]>();
  readonly #context: FleetContext;
  readonly #servers = new Map<string, Server>();
  readonly #closing = new Set<Promise<unknown>>();
  #sorted: readonly Server[] | undefined;
  #closed = false;

  /** With `clientWorkspaces`, clients bring their own folder and variables, and an entry that depends on them waits for one. */
  constructor(settings: FleetSettings, runtime: Runtime, { clientWorkspaces = false } = {}) {
    this.settings = settings;
    this.runtime = runtime;
    this.quota = new Quota(settings.maxBufferedSize);
    this.#context = {
      runtime,
      clientWorkspaces,
      quota: this.quota,
      gate: new StartGate(runtime.clock, settings.maxStarting),
      size: () => this.#servers.size,
      listChanged: (pool, kind, clientId) => this.listChanges.emit(pool, kind, clientId),
      reassigned: (server) => this.reassignments.emit(server),
      broadcast: (pool, notification) => this.notifications.emit(pool, notification),
    };
  }

  /** Sorted by name. */
  get servers(): readonly Server[] {
    this.#sorted ??= [...this.#servers.values()].sort((a, b) => (a.name < b.name ? -1 : 1));
    return this.#sorted;
  }

  get isClosed(): boolean {
    return this.#closed;
  }

  get(name: string): Server | undefined {
    return this.#servers.get(name);
  }

  /** Brings the servers' `memoryBytes` and `stale` up to date. If that is slow, it goes on in the background. */
  async measure(servers = this.servers): Promise<void> {
    await within(this.runtime.clock, MEASURE_WAIT_MS, Promise.all(servers.map((server) => server.measure())));
  }

  /** Starts the server, unless it is lazy, disabled, or `dedicated` to a client that has yet to connect. */
  add(spec: ServerSpec, { dedicated = false } = {}): Server {
    if (this.#closed) throw new Error(`Can't add "${spec.name}": the fleet is closed`);
    if (this.#servers.has(spec.name))
      throw new Error(`There is a server named "${spec.name}" already. Remove it first, or use another name.`);
    const server = new Server(spec, this.#context, dedicated);
    this.#servers.set(spec.name, server);
    this.#sorted = undefined;
    this.serverAdded.emit(server);
    this.reassignments.emit(server);
    return server;
  }

  /** Removes a server at once, and resolves when it is closed. */
  async remove(server: Server): Promise<void> {
    if (this.#servers.get(server.name) === server) {
      this.#servers.delete(server.name);
      this.#sorted = undefined;
      this.serverRemoved.emit(server);
      for (const pool of server.pools)
        for (const kind of KINDS) if (pool.catalog.listing(kind)?.entries.size) this.listChanges.emit(pool, kind);
    }
    const closing = server.close();
    this.#closing.add(closing);
    await closing;
    this.#closing.delete(closing);
  }

  async close(): Promise<void> {
    this.#closed = true;
    await Promise.all([...this.servers.map((server) => server.close()), ...this.#closing]);
  }
}
