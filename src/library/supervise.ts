import type { ServerConfig } from "../config/input.ts";
import { DEFAULT_FLEET_SETTINGS } from "../config/settings.ts";
import { asObject } from "../protocol/json.ts";
import type { Server } from "../supervisor/server.ts";
import { Embedding, readGivenEntry } from "./embedding.ts";
import { HostClient } from "./host-client.ts";
import type { Options } from "./options.ts";
import { SupervisedServer } from "./server.ts";

/** One entry of `mcpServers`, and optionally its name in status and errors. Default: `"server"`. */
export type NamedServerConfig = ServerConfig & { name?: string };

/** Starts a server and returns at once. A bad config shows as a `config` cause, like any other reason to be down. */
export function supervise(config: NamedServerConfig, options: Options = {}): SupervisedServer {
  const { embedding, server } = embedAlone(config, options);
  server.introduce(embedding.client);
  return new SupervisedServer(embedding, server);
}

/** @internal A fleet of one, whose server starts when it is given its client. */
export function embedAlone(config: NamedServerConfig, options: Options): { embedding: Embedding; server: Server } {
  const client = new HostClient(options);
  const { name = "server", ...entry } = asObject(config);
  const spec = readGivenEntry(String(name), entry, client);
  const embedding = new Embedding({ ...DEFAULT_FLEET_SETTINGS, maxMessageSize: spec.settings.maxMessageSize }, client);
  return { embedding, server: embedding.fleet.add(spec, { dedicated: true }) };
}
