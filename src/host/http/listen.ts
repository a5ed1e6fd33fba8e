import { once } from "node:events";
import { createServer, type Server } from "node:http";
import type { AddressInfo } from "node:net";
import { Dashboard } from "../../admin/dashboard/dashboard.ts";
import type { SignInLink } from "../../admin/dashboard/shapes.ts";
import { bearerCheck } from "../../auth/admin-token.ts";
import { Keyring } from "../../auth/keyring.ts";
import { type Clock, within } from "../../base/clock.ts";
import type { Logger } from "../../base/logger.ts";
import { bracketed, isLoopback } from "../../base/loopback.ts";
import { ConfigError } from "../../config/error.ts";
import { Gateway } from "../../gateway/gateway.ts";
import type { Peers } from "../../gateway/peers.ts";
import { McpHttpHandler } from "../../gateway/wire/http/handler.ts";
import { observerOf } from "../../history/history.ts";
import { errorCode } from "../../store/home.ts";
import type { Fleet } from "../../supervisor/fleet.ts";
import { lazyAdminApi } from "../lazy-api.ts";
import { HostOriginCheck, type HostOriginRules } from "./host-origin-check.ts";
import { leaveBalancer } from "./leave-balancer.ts";
import { type Routes, route } from "./router.ts";

export interface ListenOptions extends HostOriginRules {
  readonly host: string;
  /** 0 picks a free one. */
  readonly port: number;
  readonly token: string;
  /** Opens /mcp, and nothing else, to callers without the token. Only on loopback. */
  readonly anonymous: boolean;
  readonly clock: Clock;
  readonly logger: Logger;
  /** Where it is one of several. */
  readonly replica?: Peers & { readonly isReady: boolean };
}

export interface Listener {
  /** Without a path, such as http://127.0.0.1:8737. */
  readonly url: string;
  /** Signs one browser in to the dashboard. */
  newSignInLink(): SignInLink;
  /** Makes /readyz fail, while requests are still answered. */
  unready(): void;
  /** After `unready`: serves for `delayMs` more, and then until the balancer has stopped sending. */
  leave(delayMs: number): Promise<void>;
  /** Ends sessions, streams and connections. Close the fleet first, so that running calls can finish. */
  close(): Promise<void>;
}

/** These bound only the receiving of a request, so a long call or stream is never cut. */
const RECEIVING_LIMITS = { headersTimeout: 30_000, requestTimeout: 300_000 };
/** Longer than clients and proxies keep an idle connection, so that we never close one under a request. */
const KEEP_ALIVE_MS = 95_000;
const LAST_WRITES_MS = 1_000;

/** Serves a fleet over HTTP. It handles no signals and prints nothing. */
export async function listen(fleet: Fleet, options: ListenOptions): Promise<Listener> {
  const { port, anonymous, clock, logger } = options;
  const host = options.host.replace(/^\[(.*)\]$/, "$1");
  if (anonymous && !isLoopback(host)) {
    const hint = "Keep the token check, or listen on 127.0.0.1.";
    throw new ConfigError(`--no-auth works only on loopback: on ${host} it would open every tool to the network`, hint);
  }
  const server = createServer({ ...RECEIVING_LIMITS, keepAliveTimeout: KEEP_ALIVE_MS });
  await once(server.listen(port, host), "listening").catch((error) => {
    throw cannotListen(host, port, errorCode(error));
  });

  // History begins now, rather than at the first request for it.
  observerOf(fleet);
  let ready = true;
  const gateway = new Gateway(fleet, options.replica);
  const { store } = fleet.runtime;
  const url = urlOf(server);
  const isAdmin = bearerCheck(options.token);
  const api = lazyAdminApi(fleet, logger, gateway.closing);
  const routes: Routes = {
    guard: new HostOriginCheck(host, options),
    isAdmin,
    keyring: store && new Keyring(store, clock, logger),
    anonymous,
    mcp: new McpHttpHandler(gateway),
    api,
    dashboard: new Dashboard(fleet, { url, token: options.token, isAdmin, api }),
    readiness() {
      if (!ready) return "stopping";
      return options.replica?.isReady === false ? "starting" : "ok";
    },
  };
  server.on("request", (request, response) => route(routes, request, response));
  server.on("error", (error) => logger.warn(`A connection could not be accepted (${errorCode(error)})`));
  return {
    url,
    newSignInLink: () => routes.dashboard.newLink(),
    unready() {
      ready = false;
    },
    leave: (delayMs) => leaveBalancer(server, fleet, delayMs),
    async close() {
      routes.keyring?.close();
      gateway.close();
      // A connection counts as idle only once its last response has been written out.
      await new Promise(setImmediate);
      await within(clock, LAST_WRITES_MS, new Promise((resolve) => server.close(resolve)));
      server.closeAllConnections();
    },
  };
}

function urlOf(server: Server): string {
  const { address, port } = server.address() as AddressInfo;
  const isEveryAddress = address === "0.0.0.0" || address === "::";
  return `http://${isEveryAddress ? "127.0.0.1" : bracketed(address)}:${port}`;
}

function cannotListen(host: string, port: number, code: string | undefined): ConfigError {
  if (code === "EADDRINUSE") {
    const hint = "Choose another with --port. If upkeep is already running, `upkeep status` shows it.";
    return new ConfigError(`Port ${port} on ${host} is already in use`, hint);
  }
  const hint = code === "EACCES" ? "Choose a port above 1023." : "Give --host an address of this machine.";
  return new ConfigError(`upkeep can't listen on ${bracketed(host)}:${port} (${code})`, hint);
}
