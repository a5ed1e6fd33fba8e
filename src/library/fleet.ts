import { Listeners } from "../base/listeners.ts";
import type { EntryContext } from "../config/entry.ts";
import { ConfigError, formatPath } from "../config/error.ts";
import type { FleetConfig, ServerConfig } from "../config/input.ts";
import { type LoadedConfig, readConfig } from "../config/read.ts";
import type { ServerSpec } from "../config/settings.ts";
import { MergedView } from "../gateway/views/merged.ts";
import type { ServerStatus } from "../supervisor/status.ts";
import { Embedding, readGivenEntry } from "./embedding.ts";
import { Endpoint } from "./endpoint.ts";
import { type Events, unknownEvent } from "./events.ts";
import { HostClient } from "./host-client.ts";
import type { Options, ServerNotification } from "./options.ts";
import { SupervisedServer } from "./server.ts";

/** Marks a config that `fromFile` has read already. */
const LOADED = Symbol("loaded");

/** Many supervised servers. Their tools and prompts are named `SERVER__NAME`, as on the gateway's `/mcp`. */
export class Fleet extends Endpoint implements AsyncDisposable {
  /** @internal */
  readonly embedding: Embedding;
  /** @internal Its servers know the host alone, since one that takes roots keeps them for all its clients. */
  readonly dedicated: boolean;
  readonly #context: Pick<EntryContext, "folder" | "defaults">;
  readonly #servers = new WeakMap<object, SupervisedServer>();
  readonly #statusListeners = new Listeners<[ServerStatus]>();

  /** Starts the servers. It throws if the config as a whole is bad; a bad entry shows as that server's `config` cause. */
  constructor(config: FleetConfig = {}, options: Options = {}) {
    const client = new HostClient(options);
    const { servers, settings, warnings, context } =
      (config as { [LOADED]?: LoadedConfig })[LOADED] ?? readGiven(config);
    const embedding = new Embedding(settings, client);
    super(embedding, new MergedView(embedding.fleet));
    this.embedding = embedding;
    this.dedicated = options.handlers?.roots !== undefined;
    this.#context = context;
    for (const warning of warnings) client.logger.warn(warning);
    for (const spec of servers) this.#start(spec);
  }

  /** Reads the same file as `upkeep serve --config`. */
  static async fromFile(path: string, options?: Options): Promise<Fleet> {
    const { loadConfig } = await import("../config/load.ts");
    const loaded = await loadConfig(path, process.env).catch(withHint);
    return new Fleet({ [LOADED]: loaded } as FleetConfig, options);
  }

  /** By name. */
  get servers(): SupervisedServer[] {
    return this.embedding.fleet.servers.flatMap((server) => this.#servers.get(server) ?? []);
  }

  get status(): ServerStatus[] {
    return this.servers.map(({ status }) => status);
  }

  get(name: string): SupervisedServer | undefined {
    const server = this.embedding.fleet.get(name);
    return server && this.#servers.get(server);
  }

  /** Starts a server, under the fleet's `defaults`. It throws if the name is taken. */
  add(name: string, config: ServerConfig): SupervisedServer {
    return this.#start(readGivenEntry(name, config, this.embedding.client, this.#context));
  }

  /** Closes a server, and resolves to its final status; to undefined if there is none of that name. */
  async remove(name: string): Promise<ServerStatus | undefined> {
    return this.get(name)?.close();
  }

  /** For all its servers, present and future. Returns the function that removes the listener. */
  on<Event extends keyof Events>(event: Event, listener: (value: Events[Event]) => unknown): () => void {
    const { client } = this.embedding;
    const guarded = client.guard(listener as (value: ServerStatus | ServerNotification) => unknown);
    if (event === "status") return this.#statusListeners.add(guarded);
    if (event !== "notification") throw unknownEvent(event);
    return client.notifications.add(guarded);
  }

  /** Resolves once every enabled server is ready, and rejects with the cause of the first that is not going to be. */
  async ready(): Promise<ServerStatus[]> {
    await Promise.all(this.servers.filter(({ status }) => status.state !== "stopped").map((server) => server.ready()));
    return this.status;
  }

  async close(): Promise<ServerStatus[]> {
    await this.embedding.fleet.close();
    return this.status;
  }

  async [Symbol.asyncDispose](): Promise<void> {
    await this.close();
  }

  #start(spec: ServerSpec): SupervisedServer {
    const { embedding, dedicated } = this;
    const server = embedding.fleet.add(spec, { dedicated });
    if (dedicated) server.introduce(embedding.client);
    const handle = new SupervisedServer(embedding, server);
    this.#servers.set(server, handle);
    handle.on("status", (status) => this.#statusListeners.emit(status));
    return handle;
  }
}

function readGiven(config: FleetConfig): LoadedConfig {
  try {
    const locate = (path: Parameters<typeof formatPath>[0]) => formatPath(["config", ...path]);
    return readConfig({ mcpServers: {}, ...config }, { env: process.env, folder: process.cwd(), locate });
  } catch (error) {
    return withHint(error);
  }
}

/** An uncaught error shows only its message. */
function withHint(error: unknown): never {
  throw error instanceof ConfigError ? new ConfigError(`${error.message}. ${error.hint}`, error.hint) : error;
}
