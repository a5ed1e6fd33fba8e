import { systemRuntime } from "../app/runtime.ts";
import { Listeners } from "../base/listeners.ts";
import { type Logger, silentLogger } from "../base/logger.ts";
import { readEntry } from "../config/entry.ts";
import type { LoadedConfig } from "../config/read.ts";
import { DEFAULT_FLEET_SETTINGS, type FleetSettings, type ServerSpec } from "../config/settings.ts";
import type { ClientRef } from "../gateway/views/view.ts";
import { AuditLog } from "../history/audit/log.ts";
import { History } from "../history/history.ts";
import { Body } from "../protocol/body.ts";
import { asObject } from "../protocol/json.ts";
import { listChangedMethod } from "../protocol/listings.ts";
import type { ServerNotification } from "../supervisor/client.ts";
import { Fleet } from "../supervisor/fleet.ts";
import type { Pool } from "../supervisor/pool/pool.ts";
import type { Server } from "../supervisor/server/server.ts";
import { AbortListeners } from "./abort.ts";
import { UpkeepError } from "./errors.ts";
import { Emitter, emitStatuses } from "./events.ts";
import { LIBRARY_DEFAULTS } from "./fleet-config.ts";
import { guardedLogger } from "./guarded.ts";
import { HostClient, hostIdentity } from "./host-client.ts";
import type { NamedServerConfig, UpkeepOptions } from "./types.ts";

/** The keys under which a public fleet or server gives out what is behind it. The package exports neither. */
export const EMBEDDING = Symbol("embedding");
export const SERVER = Symbol("server");

/** The supervisor inside a host program: one fleet, and the host as its client. It stores nothing but logins. */
export class Embedding {
  readonly fleet: Fleet;
  readonly logger: Logger;
  /** Emits the events of all the servers. */
  readonly events: Emitter;
  /** Emitted when a server or the fleet has been closed. What was already stopped has no status change to show that. */
  readonly closings = new Listeners();
  readonly aborts = new AbortListeners();
  /** Recorded from the first `serve`, or the first server with `onIncident`, and shared by every later one. */
  history: History | undefined;
  readonly audit: AuditLog | undefined;
  readonly #options: UpkeepOptions;
  /** A server stays here until it is closed, which may be after it has left the fleet. */
  readonly #open = new Set<Server>();
  readonly host: ClientRef;
  readonly #clients = new WeakMap<Server, HostClient>();
  #isClosed = false;

  constructor(settings: FleetSettings, options: UpkeepOptions) {
    this.logger = loggerOf(options);
    this.events = new Emitter(this.logger);
    this.#options = options;
    this.host = hostIdentity(options);
    this.fleet = new Fleet(settings, systemRuntime({ logger: this.logger }));
    this.audit = settings.audit === undefined ? undefined : new AuditLog(settings.audit, this.fleet.runtime);
    this.fleet.runtime.audit = this.audit;
    this.fleet.notifications.add((pool, notification) => this.#notify(pool, notification));
    this.fleet.listChanges.add((pool, kind) =>
      this.#notify(pool, { server: pool.name, method: listChangedMethod(kind), params: Body.EMPTY }),
    );
  }

  /** A server that takes the host's roots keeps them for all its clients, and so can't be shared. */
  get givesRoots(): boolean {
    return this.#options.handlers?.roots !== undefined;
  }

  /** A `dedicated` server starts when it is introduced to its one client. */
  add(spec: ServerSpec, dedicated: boolean): Server {
    if (spec.settings.onIncident?.length) this.history ??= new History(this.fleet);
    const server = this.fleet.add(spec, { dedicated });
    this.#open.add(server);
    emitStatuses(server, this.clientOf(server).events);
    return server;
  }

  async remove(server: Server): Promise<void> {
    await this.fleet.remove(server);
    await this.history?.notifier.close([server]);
    if (this.#open.delete(server)) this.closings.emit();
  }

  async close(): Promise<void> {
    await this.fleet.close();
    await this.history?.close();
    await this.audit?.close();
    this.#isClosed = true;
    this.closings.emit();
  }

  /** Whether the fleet, or this server of it, has been closed and has finished its calls. */
  hasClosed(server?: Server): boolean {
    return this.#isClosed || (server !== undefined && !this.#open.has(server));
  }

  clientOf(server: Server): HostClient {
    const client =
      this.#clients.get(server) ??
      new HostClient(this.host, this.#options, this.logger, new Emitter(this.logger, this.events));
    this.#clients.set(server, client);
    return client;
  }

  /** Gives the host its own instances before it lists, so that the listings are its own too. */
  prepare(servers: readonly Server[]): void {
    for (const server of servers) if (server.wantsOwnPoolNow(this.host)) server.poolFor(this.clientOf(server));
  }

  /** The pool that serves the host's calls. */
  poolOf(server: Server): Pool {
    const pool = server.poolFor(this.clientOf(server));
    if ("cause" in pool) throw new UpkeepError(pool);
    return pool;
  }

  /** The host is not notified by instances that belong to other clients. */
  #notify(pool: Pool, notification: ServerNotification): void {
    for (const server of this.#open)
      if (server.poolSeenBy(this.host) === pool) this.clientOf(server).notified(notification);
  }
}

/** A fleet of one, whose server starts when it is introduced to its client. */
export function embedSingle(
  config: NamedServerConfig,
  options: UpkeepOptions,
): { embedding: Embedding; server: Server } {
  const { name = "server", ...entry } = asObject(config);
  const spec = readGivenEntry(
    String(name),
    entry,
    { folder: process.cwd(), defaults: LIBRARY_DEFAULTS },
    loggerOf(options),
  );
  const embedding = new Embedding({ ...DEFAULT_FLEET_SETTINGS, maxMessageSize: spec.settings.maxMessageSize }, options);
  return { embedding, server: embedding.add(spec, true) };
}

/** Reads a config entry that the host passed as an object. */
export function readGivenEntry(
  name: string,
  entry: unknown,
  context: LoadedConfig["context"],
  logger: Logger,
): ServerSpec {
  return readEntry(name, entry, { ...context, env: process.env, warn: (message) => logger.warn(message) });
}

const loggerOf = ({ logger }: UpkeepOptions): Logger => (logger ? guardedLogger(logger) : silentLogger);
