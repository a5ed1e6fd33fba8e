import type { IncomingMessage, RequestListener, ServerResponse } from "node:http";
import { percentDecoded } from "../config/secrets.ts";
import type { McpHttpHandler } from "../gateway/http/handler.ts";
import { sendJson } from "./respond.ts";
import type { SiteGuard } from "./site-guard.ts";

export interface Routes {
  readonly guard: SiteGuard;
  readonly isAdmin: (authorization: string | undefined) => boolean;
  /** Whether /mcp takes callers without a token. */
  readonly anonymous: boolean;
  readonly mcp: McpHttpHandler;
  readonly api: RequestListener;
  readonly isReady: () => boolean;
}

/** Every tool call passes through here, so the way to /mcp makes no URL object and no promise. */
export function route(routes: Routes, request: IncomingMessage, response: ServerResponse): void {
  const refusal = routes.guard.refusal(request);
  const path = pathOf(request.url ?? "");
  const { origin } = request.headers;
  if (refusal === undefined && origin !== undefined) allowOrigin(response, origin);

  if (refusal !== undefined) sendJson(response, 403, { error: refusal });
  else if (request.method === "OPTIONS" && origin !== undefined) answerPreflight(request, response);
  else if (path === "/mcp" || path.startsWith("/mcp/")) routeMcp(routes, path, request, response);
  else if (path === "/healthz" || path === "/readyz")
    answerHealth(path === "/healthz" || routes.isReady(), request, response);
  else if (!routes.isAdmin(request.headers.authorization)) refuseToken(request, response);
  else if (path.startsWith("/api/")) routes.api(request, response);
  else sendJson(response, 404, { error: "No such route. MCP is at /mcp, and the API at /api/servers." });
}

function pathOf(target: string): string {
  const query = target.indexOf("?");
  return query < 0 ? target : target.slice(0, query);
}

function routeMcp(routes: Routes, path: string, request: IncomingMessage, response: ServerResponse): void {
  const principal = routes.isAdmin(request.headers.authorization) ? "admin" : undefined;
  const name = path.slice("/mcp/".length, path.endsWith("/") ? -1 : undefined);
  if (principal === undefined && !routes.anonymous) refuseToken(request, response);
  else routes.mcp.handle(request, response, { server: name === "" ? undefined : percentDecoded(name), principal });
}

function refuseToken(request: IncomingMessage, response: ServerResponse): void {
  const wasOffered = request.headers.authorization !== undefined;
  const mend = 'Send "Authorization: Bearer TOKEN", with UPKEEP_TOKEN or else the file "token" in UPKEEP_HOME.';
  const error = `${wasOffered ? "The token is wrong." : "A token is needed."} ${mend}`;
  const challenge = `Bearer realm="upkeep"${wasOffered ? ', error="invalid_token"' : ""}`;
  sendJson(response, 401, { error }, { "www-authenticate": challenge });
}

function answerHealth(isWell: boolean, { method }: IncomingMessage, response: ServerResponse): void {
  if (method === "GET" || method === "HEAD")
    sendJson(response, isWell ? 200 : 503, { status: isWell ? "ok" : "stopping" });
  else sendJson(response, 405, { error: "This route takes GET." }, { allow: "GET, HEAD" });
}

function allowOrigin(response: ServerResponse, origin: string): void {
  response.setHeader("access-control-allow-origin", origin);
  response.setHeader("access-control-expose-headers", "mcp-session-id, mcp-protocol-version, www-authenticate");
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
