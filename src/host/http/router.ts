import type { IncomingMessage, RequestListener, ServerResponse } from "node:http";
import type { Dashboard } from "../../admin/dashboard/dashboard.ts";
import { sendJson } from "../../admin/respond.ts";
import type { AdminApi } from "../../admin/roles.ts";
import type { ActiveToken } from "../../auth/active-token.ts";
import { ADMIN_PRINCIPAL } from "../../auth/admin-token.ts";
import type { Keyring } from "../../auth/keyring.ts";
import { percentDecoded } from "../../config/variables/secrets.ts";
import type { McpHttpHandler } from "../../gateway/wire/http/handler.ts";
import { sseSessionId } from "../../gateway/wire/http/sse.ts";
import type { HostOriginCheck } from "./host-origin-check.ts";
import { admitMonitor, forbid, withNamedToken } from "./named-tokens.ts";
import type { OnDemandSignOn } from "./on-demand-sign-on.ts";
import { answerMetadata, METADATA_PATH, signInParams, withJwt } from "./sign-on.ts";

const MCP_PATH = /^\/(?:mcp|sse)(?:\/|$)/;

export type Readiness = "ok" | "starting" | "stopping";

export interface Routes {
  readonly hostOriginCheck: HostOriginCheck;
  readonly isAdmin: (authorization: string | undefined) => boolean;
  /** Undefined if there is no store, and therefore no named tokens. */
  readonly keyring: Keyring | undefined;
  readonly signOn: OnDemandSignOn;
  /** Whether /mcp takes callers that offer no token. */
  readonly anonymous: boolean;
  readonly mcp: McpHttpHandler;
  readonly api: AdminApi;
  readonly dashboard: Dashboard;
  readonly readiness: () => Readiness;
}

/** Every tool call passes through here, so a request to /mcp with the admin token creates no URL and no promise. */
export function route(routes: Routes, request: IncomingMessage, response: ServerResponse): void {
  const path = pathOf(request.url ?? "");
  const metadataOf = path.startsWith(METADATA_PATH) ? routes.signOn.server : undefined;
  const refusal = routes.hostOriginCheck.refusal(request, metadataOf !== undefined);
  const { origin } = request.headers;
  if (refusal === undefined && origin !== undefined && !metadataOf) allowOrigin(response, origin);

  if (refusal !== undefined) sendJson(response, 403, { error: refusal });
  else if (metadataOf) answerMetadata(metadataOf, path, request, response);
  else if (request.method === "OPTIONS" && origin !== undefined) answerPreflight(request, response);
  else if (isMcp(path, request)) routeMcp(routes, path, request, response);
  else if (path === "/healthz" || path === "/readyz")
    answerHealth(path === "/healthz" ? "ok" : routes.readiness(), request, response);
  else if (!routes.dashboard.handle(path, request, response)) routeWithToken(routes, path, request, response);
}

function pathOf(target: string): string {
  const query = target.indexOf("?");
  return query < 0 ? target : target.slice(0, query);
}

/** Some HTTP+SSE clients resolve their endpoint against the origin, and so POST to the root. */
function isMcp(path: string, request: IncomingMessage): boolean {
  return MCP_PATH.test(path) || (path === "/" && request.method === "POST" && sseSessionId(request) !== undefined);
}

function routeMcp(routes: Routes, path: string, request: IncomingMessage, response: ServerResponse): void {
  const { authorization } = request.headers;
  const name = path.slice("/mcp/".length, path.endsWith("/") ? -1 : undefined);
  const server = name === "" ? undefined : percentDecoded(name);
  const signOn = routes.signOn.server;
  const person = authorization === undefined ? undefined : signOn?.known(authorization, path);
  if (person) {
    routes.mcp.handle(request, response, { server, principal: person.id, token: person });
  } else if (routes.isAdmin(authorization)) {
    routes.mcp.handle(request, response, { server, principal: ADMIN_PRINCIPAL });
  } else if (routes.anonymous && authorization === undefined) {
    routes.mcp.handle(request, response, { server, principal: undefined });
  } else {
    const admit = (token: ActiveToken) => {
      if (token.monitor) forbid(token, response);
      else routes.mcp.handle(request, response, { server, principal: token.id, token });
    };
    if (signOn && withJwt(signOn, path, request, response, admit)) return;
    withNamedToken(routes.keyring, request, response, admit, signOn && (() => signInParams(signOn, path, request)));
  }
}

function routeWithToken(routes: Routes, path: string, request: IncomingMessage, response: ServerResponse): void {
  if (routes.isAdmin(request.headers.authorization)) {
    routeAdmin(routes.api.admin, path, request, response);
  } else {
    withNamedToken(routes.keyring, request, response, (token) => {
      if (admitMonitor(token, path, request, response)) routeAdmin(routes.api.monitor, path, request, response);
    });
  }
}

function routeAdmin(api: RequestListener, path: string, request: IncomingMessage, response: ServerResponse): void {
  if (path.startsWith("/api/") || path === "/metrics") api(request, response);
  else sendJson(response, 404, { error: "No such route. MCP is at /mcp, and the API at /api/servers." });
}

function answerHealth(status: Readiness, { method }: IncomingMessage, response: ServerResponse): void {
  if (method === "GET" || method === "HEAD") sendJson(response, status === "ok" ? 200 : 503, { status });
  else sendJson(response, 405, { error: "This route takes GET." }, { allow: "GET, HEAD" });
}

function allowOrigin(response: ServerResponse, origin: string): void {
  response.setHeader("access-control-allow-origin", origin);
  response.setHeader(
    "access-control-expose-headers",
    "mcp-session-id, mcp-protocol-version, retry-after, www-authenticate",
  );
  response.setHeader("vary", "origin");
}

function answerPreflight(request: IncomingMessage, response: ServerResponse): void {
  response.writeHead(204, {
    "access-control-allow-methods": "GET, POST, DELETE",
    // Tools name headers of their own (Mcp-Param-*), so no fixed list would do.
    "access-control-allow-headers": request.headers["access-control-request-headers"] ?? "",
    "access-control-max-age": "600",
  });
  response.end();
}
