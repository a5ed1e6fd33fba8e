import { once } from "node:events";
import { createServer, type Server } from "node:http";
import type { AddressInfo } from "node:net";
import { Dashboard } from "../../admin/dashboard/dashboard.ts";
import type { SignInLink } from "../../admin/dashboard/shapes.ts";
import type { AdminApi } from "../../admin/roles.ts";
import { bearerCheck } from "../../auth/admin-token.ts";
import { Keyring } from "../../auth/keyring.ts";
import { type Clock, within } from "../../base/clock.ts";
import { bracketed, isLoopback } from "../../base/loopback.ts";
import { ConfigError } from "../../config/error.ts";
import type { OidcSettings } from "../../config/oidc.ts";
import type { Gateway } from "../../gateway/gateway.ts";
import { McpHttpHandler } from "../../gateway/wire/http/handler.ts";
import { auditedResponses } from "../../gateway/wire/http/refusals.ts";
import { errorCode } from "../../store/home.ts";
import { SavedSessions } from "../sessions/saved-sessions.ts";
import { HostOriginCheck, type HostOriginRules } from "./host-origin-check.ts";
import { leaveBalancer } from "./leave-balancer.ts";
import { OnDemandSignOn } from "./on-demand-sign-on.ts";
import { type Routes, route } from "./router.ts";

export interface ListenOptions {
  readonly host: string;
  /** Port 0 picks a free port. */
  readonly port: number;
  readonly token: string;
  /** Opens /mcp, and nothing else, to callers without the token. Only on loopback. */
  readonly anonymous: boolean;
  /** Hosts and origins to allow. The default is the fleet's settings. */
  readonly allowed?: HostOriginRules;
  /** Opens /mcp to the JWTs of an identity provider. */
  readonly oidc?: OidcSettings;
  /** Where legacy sessions are saved, so that they outlive the process. Replicas keep theirs in Redis instead. */
  readonly sessionFolder?: string;
  /** The default is the fleet's clock. */
  readonly clock?: Clock;
}

export interface Listener {
  /** The base URL, such as http://127.0.0.1:8737. */
  readonly url: string;
  /** Signs one browser in to the dashboard. */
  newSignInLink(): SignInLink;
  /** Applies a changed `oidc`. */
  setOidc(oidc: OidcSettings | undefined): Promise<void>;
  /** Makes /readyz fail, while requests are still answered. */
  unready(): void;
  /** Call it after `unready`. It serves for `delayMs` more, and then until the load balancer has stopped sending. */
  leave(delayMs: number): Promise<void>;
  /** Closes the port and its connections. Close the gateway first, so that its streams end cleanly. */
  close(): Promise<void>;
}

/** These bound only the receiving of a request, so a long call or stream is never cut. */
const RECEIVING_LIMITS = { headersTimeout: 30_000, requestTimeout: 300_000 };
/** This is longer than clients and proxies keep an idle connection, so none is closed under a request. */
const KEEP_ALIVE_MS = 95_000;
const LAST_WRITES_MS = 1_000;

/** Serves a gateway and the admin API over HTTP. It handles no signals and prints nothing. */
export async function listen(
  gateway: Gateway,
  api: AdminApi,
  options: ListenOptions,
  replica?: { readonly isReady: boolean },
): Promise<Listener> {
  const { fleet } = gateway;
  const { store, logger } = fleet.runtime;
  const { port, anonymous, allowed = fleet.settings, clock = fleet.runtime.clock } = options;
  const host = options.host.replace(/^\[(.*)\]$/, "$1");
  if (anonymous && !isLoopback(host)) {
    const hint = "Keep the token check, or listen on 127.0.0.1.";
    throw new ConfigError(`--no-auth works only on loopback: on ${host} it would open every tool to the network`, hint);
  }
  // This comes before the port opens, so that no request finds the sign-in missing.
  const signOn = new OnDemandSignOn(fleet, options);
  await signOn.set(options.oidc);
  const server = createServer({
    ...RECEIVING_LIMITS,
    keepAliveTimeout: KEEP_ALIVE_MS,
    ServerResponse: auditedResponses(fleet),
  });
  await once(server.listen(port, host), "listening").catch((error) => {
    signOn.close();
    throw cannotListen(host, port, errorCode(error));
  });

  let ready = true;
  const url = urlOf(server);
  const isAdmin = bearerCheck(options.token);
  const folder = gateway.peers ? undefined : options.sessionFolder;
  const saved =
    folder === undefined ? undefined : new SavedSessions({ folder, adminToken: options.token, clock, logger });
  const routes: Routes = {
    hostOriginCheck: new HostOriginCheck(host, allowed),
    isAdmin,
    keyring: store && new Keyring(store, clock, logger),
    signOn,
    anonymous,
    mcp: new McpHttpHandler(gateway, gateway.peers?.sessions ?? saved),
    api,
    dashboard: new Dashboard({ url, token: options.token, clock: fleet.runtime.clock, isAdmin, api: api.admin }),
    readiness() {
      if (!ready) return "stopping";
      return replica?.isReady === false ? "starting" : "ok";
    },
  };
  server.on("request", (request, response) => route(routes, request, response));
  server.on("error", (error) => logger.warn(`A connection could not be accepted (${errorCode(error)})`));
  return {
    url,
    newSignInLink: () => routes.dashboard.newLink(),
    setOidc: (oidc) => signOn.set(oidc),
    unready() {
      ready = false;
    },
    leave: (delayMs) => leaveBalancer(server, fleet, delayMs),
    async close() {
      routes.keyring?.close();
      signOn.close();
      saved?.close();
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
