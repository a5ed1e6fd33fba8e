import type { Implementation, LoggingLevel, ServerCapabilities } from "@modelcontextprotocol/client";
import { SingleView } from "../gateway/views/single.ts";
import { admission } from "../lifecycle/admission.ts";
import { LOG_LEVELS } from "../protocol/eras.ts";
import { decode } from "../protocol/json.ts";
import type { ServerNotification } from "../supervisor/client.ts";
import type { Pool } from "../supervisor/pool/pool.ts";
import type { Server } from "../supervisor/server/server.ts";
import type { ServerStatus } from "../supervisor/status.ts";
import { EMBEDDING, type Embedding, SERVER } from "./embedding.ts";
import { Endpoint } from "./endpoint.ts";
import { guard } from "./guarded.ts";
import { resultOf, unsentError } from "./host-call.ts";
import type { LogLine, ServerInfo, WaitOptions } from "./types.ts";

/** One supervised server. While it runs or waits to retry, it keeps the process alive. */
export class SupervisedServer extends Endpoint {
  readonly name: string;
  readonly #embedding: Embedding;
  readonly #server: Server;

  /** @internal */
  constructor(embedding: Embedding, server: Server) {
    super(embedding, new SingleView(server, embedding.fleet.runtime.clock), embedding.clientOf(server).events);
    this.name = server.name;
    this.#embedding = embedding;
    this.#server = server;
  }

  /** @internal */
  get [EMBEDDING](): Embedding {
    return this.#embedding;
  }

  /** @internal */
  get [SERVER](): Server {
    return this.#server;
  }

  /** A snapshot. Reading it sends nothing and never throws. */
  get status(): ServerStatus {
    void this.#server.measure();
    return structuredClone(this.#server.status);
  }

  /** Undefined until the first handshake; kept through outages. */
  get info(): ServerInfo | undefined {
    const { identity } = this.#server.poolSeenBy(this.#embedding.host).catalog;
    if (!identity) return undefined;
    const { info, capabilities, instructions } = identity;
    return {
      serverInfo: decode(info) as Implementation | undefined,
      capabilities: decode(capabilities) as ServerCapabilities,
      instructions,
    };
  }

  /** Its recent stderr, skipped output and changes of state, with secrets masked. */
  logs(): LogLine[] {
    return this.#server.logs();
  }

  /** Waits as a call would, through quick retries, and then rejects with the retained cause. Starts a lazy server. */
  async ready({ signal }: WaitOptions = {}): Promise<ServerStatus> {
    signal?.throwIfAborted();
    const { clock } = this.#embedding.fleet.runtime;
    const { startTimeout, waitTimeout } = this.#server.settings;
    const pool = this.#openPool();
    pool.command("call-arrived");
    const decided = () => pool.best.ready !== undefined || admission(pool.best.state, clock.now(), 0) === "fail";
    // The wait is longer than `startTimeout`, so that a start that times out is reported with its own cause.
    await this.#embedding.aborts.race(pool.changes.until(decided, clock, startTimeout + waitTimeout), signal);
    if (!pool.best.ready) throw unsentError(pool);
    return this.status;
  }

  /** Calls `listener` at each update of the resource, across restarts, until the returned function is called. */
  async subscribe(uri: string, listener: (update: { uri: string }) => unknown): Promise<() => void> {
    const guarded = guard(listener, this.#embedding.logger);
    const subscriber = ({ params }: ServerNotification) => guarded({ uri: params.string("uri") ?? uri });
    const topic = { kind: "resource", id: uri } as const;
    const pool = this.#openPool();
    const refusal = await pool.subscribe(topic, subscriber);
    if (refusal) resultOf(refusal);
    return () => pool.subscriptions.remove(topic, subscriber);
  }

  /** Log messages arrive as `notification` events. The level is restored after a restart. */
  async setLogLevel(level: LoggingLevel): Promise<void> {
    if (!LOG_LEVELS.includes(level)) throw new RangeError(`The log level must be one of: ${LOG_LEVELS.join(", ")}`);
    const pool = this.#openPool();
    const client = this.#embedding.clientOf(this.#server);
    const before = client.logLevel;
    client.logLevel = level;
    const refusal = await pool.logLevel.set(level);
    if (!refusal) return;
    if (client.logLevel === level) client.logLevel = before;
    resultOf(refusal);
  }

  /** Resolves to the status that the attempt leads to, whatever it is. */
  async start(): Promise<ServerStatus> {
    this.#assertOpen();
    await this.#server.start();
    return this.status;
  }

  /** Calls fail until `start` or `restart`. */
  async stop(): Promise<ServerStatus> {
    await this.#server.stop();
    return this.status;
  }

  /** Lets running calls finish, and resolves to the status that the new attempt leads to, whatever it is. */
  async restart(): Promise<ServerStatus> {
    this.#assertOpen();
    await this.#server.restart();
    return this.status;
  }

  /** Lets running calls finish within `drainTimeout`, and ends the server for good within `closeTimeout`. */
  async close(): Promise<ServerStatus> {
    await this.#embedding.remove(this.#server);
    return this.status;
  }

  #openPool(): Pool {
    this.#assertOpen();
    return this.#embedding.poolOf(this.#server);
  }

  /** A closed server ignores commands, so the caller is told with an error. */
  #assertOpen(): void {
    const { defaultPool: pool } = this.#server;
    if (pool.best.state.closed) throw unsentError(pool);
  }
}
