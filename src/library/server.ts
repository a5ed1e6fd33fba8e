import type { Implementation, LoggingLevel, ServerCapabilities } from "@modelcontextprotocol/client";
import { SingleView } from "../gateway/views/single.ts";
import { admission } from "../lifecycle/admission.ts";
import { LOG_LEVELS } from "../protocol/eras.ts";
import { decode } from "../protocol/json.ts";
import type { LogLine } from "../supervisor/journal.ts";
import type { Notice } from "../supervisor/parties.ts";
import type { Pool } from "../supervisor/pool.ts";
import type { Server } from "../supervisor/server.ts";
import type { ServerStatus } from "../supervisor/status.ts";
import { abortable } from "./abort.ts";
import type { Embedding } from "./embedding.ts";
import { Endpoint } from "./endpoint.ts";
import { UpkeepError } from "./errors.ts";
import { type Events, unknownEvent, watchStatus } from "./events.ts";
import { resultOf } from "./host-call.ts";
import type { CallOptions, ServerNotification } from "./options.ts";

/** What a server has said of itself. */
export interface ServerInfo {
  serverInfo: Implementation | undefined;
  capabilities: ServerCapabilities;
  instructions: string | undefined;
}

/** One supervised server. It keeps the process alive until it is closed. */
export class SupervisedServer extends Endpoint implements AsyncDisposable {
  readonly name: string;
  readonly #embedding: Embedding;
  readonly #server: Server;
  #closed: Promise<ServerStatus> | undefined;

  /** @internal */
  constructor(embedding: Embedding, server: Server) {
    super(embedding, new SingleView(server, embedding.fleet.runtime.clock));
    this.name = server.name;
    this.#embedding = embedding;
    this.#server = server;
  }

  /** A snapshot. Reading it sends nothing and never throws. */
  get status(): ServerStatus {
    return structuredClone(this.#server.status);
  }

  /** Undefined until the first handshake; kept through outages. */
  get info(): ServerInfo | undefined {
    const { identity } = this.#server.seenBy(this.#embedding.client).catalog;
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

  /** Returns the function that removes the listener. */
  on<Event extends keyof Events>(event: Event, listener: (value: Events[Event]) => unknown): () => void {
    const { client } = this.#embedding;
    const guarded = client.guard(listener as (value: ServerStatus | ServerNotification) => unknown);
    if (event === "status") return watchStatus(this.#server, guarded);
    if (event !== "notification") throw unknownEvent(event);
    return client.notifications.add((notification) => notification.server === this.name && guarded(notification));
  }

  /** Waits as a call would, through quick retries, and then rejects with the retained cause. Starts a lazy server. */
  async ready({ signal }: Pick<CallOptions, "signal"> = {}): Promise<ServerStatus> {
    const { clock } = this.#embedding.fleet.runtime;
    const { startTimeout, waitTimeout } = this.#server.settings;
    const pool = this.#pool();
    pool.tell("demand");
    const decided = () => pool.best.ready !== undefined || admission(pool.best.state, clock.now(), 0) === "fail";
    // A start that runs out its time must be seen to fail, so the wait outlasts it.
    await abortable(pool.changes.until(decided, clock, startTimeout + waitTimeout), signal);
    if (!pool.best.ready) throw new UpkeepError(pool.explain(), pool.best.fault?.error);
    return this.status;
  }

  /** Calls `listener` at each update of the resource, across restarts, until the returned function is called. */
  async subscribe(uri: string, listener: (update: { uri: string }) => unknown): Promise<() => void> {
    const pool = this.#pool();
    const topic = { kind: "resource", id: uri } as const;
    const guarded = this.#embedding.client.guard(listener);
    const subscriber = ({ params }: Notice) => guarded({ uri: params.string("uri") ?? uri });
    const refusal = await pool.subscribe(topic, subscriber);
    if (refusal) resultOf(refusal);
    return () => pool.subscriptions.remove(topic, subscriber);
  }

  /** Log messages arrive as `notification` events. The level is restored after a restart. */
  async setLogLevel(level: LoggingLevel): Promise<void> {
    if (!LOG_LEVELS.includes(level)) throw new RangeError(`The log level must be one of: ${LOG_LEVELS.join(", ")}`);
    this.#embedding.logLevels.set(this.#server, level);
    await this.#pool().wantLogs(level);
  }

  /** `start`, `stop` and `restart` resolve to the status that they lead to, whatever it is. */
  start(): Promise<ServerStatus> {
    return this.#server.start().then(() => this.status);
  }

  stop(): Promise<ServerStatus> {
    return this.#server.stop().then(() => this.status);
  }

  restart(): Promise<ServerStatus> {
    return this.#server.restart().then(() => this.status);
  }

  /** Lets running calls finish within `drainTimeout`, and ends the server for good within `closeTimeout`. */
  close(): Promise<ServerStatus> {
    this.#closed ??= this.#embedding.fleet.remove(this.#server).then(() => this.status);
    return this.#closed;
  }

  async [Symbol.asyncDispose](): Promise<void> {
    await this.close();
  }

  #pool(): Pool {
    const pool = this.#server.poolFor(this.#embedding.client);
    if ("cause" in pool) throw new UpkeepError(pool);
    return pool;
  }
}
