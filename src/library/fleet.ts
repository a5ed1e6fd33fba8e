import type { FleetConfig, ServerConfig } from "../config/input.ts";
import type { LoadedConfig } from "../config/read.ts";
import type { ServerSpec } from "../config/settings.ts";
import { MergedView } from "../gateway/views/merged.ts";
import type { Server } from "../supervisor/server/server.ts";
import type { ServerStatus } from "../supervisor/status.ts";
import { EMBEDDING, Embedding, readGivenEntry } from "./embedding.ts";
import { Endpoint } from "./endpoint.ts";
import { UpkeepError } from "./errors.ts";
import { CheckedConfig } from "./fleet-config.ts";
import { SupervisedServer } from "./server.ts";
import type { UpkeepOptions, WaitOptions } from "./types.ts";

/** Many supervised servers. Their tools and prompts are named `SERVER__NAME`, as on the gateway's `/mcp`. */
export class Fleet extends Endpoint {
  readonly #embedding: Embedding;
  readonly #context: LoadedConfig["context"];
  readonly #handles = new WeakMap<Server, SupervisedServer>();
  #closed = false;

  /** Starts the servers. It throws if the config as a whole is bad; a bad entry shows as that server's `config` cause. */
  constructor(config?: FleetConfig, options?: UpkeepOptions);
  /** @internal */
  constructor(config: CheckedConfig, options?: UpkeepOptions);
  constructor(config: FleetConfig | CheckedConfig = {}, options: UpkeepOptions = {}) {
    const { servers, settings, warnings, context } = CheckedConfig.of(config).loaded;
    const embedding = new Embedding(settings, options);
    super(embedding, new MergedView(embedding.fleet), embedding.events);
    this.#embedding = embedding;
    this.#context = context;
    for (const warning of warnings) embedding.logger.warn(warning);
    for (const spec of servers) this.#start(spec);
  }

  /** Reads the same file as `upkeep serve --config`, once. */
  static async fromFile(file: string | URL, options?: UpkeepOptions): Promise<Fleet> {
    return new Fleet(await CheckedConfig.load(file), options);
  }

  /** @internal */
  get [EMBEDDING](): Embedding {
    return this.#embedding;
  }

  /** The servers, sorted by name. */
  get servers(): SupervisedServer[] {
    return this.#embedding.fleet.servers.flatMap((server) => this.#handles.get(server) ?? []);
  }

  get status(): ServerStatus[] {
    return this.servers.map(({ status }) => status);
  }

  get(name: string): SupervisedServer | undefined {
    const server = this.#embedding.fleet.get(name);
    return server && this.#handles.get(server);
  }

  /** Starts a server, under the fleet's `defaults`. It throws if the name is taken or the fleet is closed. */
  add(name: string, config: ServerConfig): SupervisedServer {
    return this.#start(readGivenEntry(name, config, this.#context, this.#embedding.logger));
  }

  /** Closes a server, and resolves to its final status; to undefined if there is none of that name. */
  async remove(name: string): Promise<ServerStatus | undefined> {
    return this.get(name)?.close();
  }

  /**
   * Waits until every server is ready or has failed, and then rejects with the cause of the first by name that has
   * failed. The others keep running. A lazy server need only be listed, and a stopped one is skipped.
   */
  async ready({ signal }: WaitOptions = {}): Promise<ServerStatus[]> {
    signal?.throwIfAborted();
    const waits = this.#embedding.fleet.servers.map((server) => {
      const handle = this.#handles.get(server);
      return server.settings.lazy ? handle?.listTools() : handle?.ready();
    });
    for (const outcome of await this.#embedding.aborts.race(Promise.allSettled(waits), signal)) {
      if (outcome.status === "rejected" && (this.#closed || !isStop(outcome.reason))) throw outcome.reason;
    }
    return this.status;
  }

  /** Closes all its servers at once, and resolves to their final statuses. */
  async close(): Promise<ServerStatus[]> {
    this.#closed = true;
    await this.#embedding.close();
    return this.status;
  }

  #start(spec: ServerSpec): SupervisedServer {
    const embedding = this.#embedding;
    const server = embedding.add(spec, embedding.givesRoots);
    if (embedding.givesRoots) server.assignClient(embedding.clientOf(server));
    const handle = new SupervisedServer(embedding, server);
    this.#handles.set(server, handle);
    return handle;
  }
}

const isStop = (error: unknown) => error instanceof UpkeepError && error.fault.kind === "stopped";
