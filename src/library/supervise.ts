import { embedSingle } from "./embedding.ts";
import { SupervisedServer } from "./server.ts";
import type { NamedServerConfig, UpkeepOptions } from "./types.ts";

/** Starts a server and returns at once. A bad config shows as a `config` cause, like any other reason to be down. */
export function supervise(config: NamedServerConfig, options: UpkeepOptions = {}): SupervisedServer {
  const { embedding, server } = embedSingle(config, options);
  server.assignClient(embedding.clientOf(server));
  return new SupervisedServer(embedding, server);
}
