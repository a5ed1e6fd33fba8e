import { startUpkeep } from "../app/start.ts";
import { newToken } from "../auth/admin-token.ts";
import { isLoopback } from "../base/loopback.ts";
import { History } from "../history/history.ts";
import { EMBEDDING } from "./embedding.ts";
import type { Fleet } from "./fleet.ts";

export interface ServeOptions {
  /** 0 picks a free one. Default: 8737. */
  port?: number;
  /** Default: 127.0.0.1. */
  host?: string;
  /** The admin token. Default: `UPKEEP_TOKEN`, or else a new one that is stored nowhere. */
  token?: string;
  /** With false, `/mcp` takes callers without the token, on loopback only. Default: true. */
  auth?: boolean;
}

export interface RunningGateway extends AsyncDisposable {
  /** The MCP endpoint, such as `http://127.0.0.1:8737/mcp`. */
  readonly url: string;
  /** Clients send it as `Authorization: Bearer`. */
  readonly token: string;
  /** Ends its sessions and stops listening. The fleet runs on; close that first to let running calls finish. */
  close(): Promise<void>;
}

/** Serves a fleet as `upkeep serve` does, with no signal handlers, files or output. */
export async function serve(fleet: Fleet, options: ServeOptions = {}): Promise<RunningGateway> {
  const embedding = fleet?.[EMBEDDING];
  if (!embedding) throw new TypeError("serve() takes a Fleet. For one server, make a Fleet of one.");
  if (embedding.givesRoots) {
    throw new TypeError(
      'A fleet with a roots handler can\'t be shared with other clients. Give its servers "roots" in their config instead.',
    );
  }
  const { port = 8737, token = process.env.UPKEEP_TOKEN || newToken(), auth = true } = options;
  if (!/^[!-~]+$/.test(token)) throw new TypeError("The token must be printable ASCII with no spaces");
  const host = options.host || "127.0.0.1";
  if (!auth && !isLoopback(host))
    throw new TypeError(`auth: false works only on loopback: on ${host} it would open every tool to the network`);
  embedding.history ??= new History(embedding.fleet);
  const upkeep = await startUpkeep(
    { fleet: embedding.fleet, history: embedding.history },
    { http: { host, port, token, anonymous: !auth } },
  );
  let closed: Promise<void> | undefined;
  const close = () => {
    closed ??= upkeep.close();
    return closed;
  };
  return { url: `${upkeep.listener.url}/mcp`, token, close, [Symbol.asyncDispose]: close };
}
