// Single sign-on over HTTP: the resource metadata of RFC 9728, the challenge that points to it, and the check of a JWT.
import type { IncomingMessage, OutgoingHttpHeaders, ServerResponse } from "node:http";
import { sendJson } from "../../admin/respond.ts";
import type { ActiveToken } from "../../auth/active-token.ts";
import type { ResourceServer } from "../../auth/oidc/resource-server.ts";
import type { Rejection } from "../../auth/oidc/verify.ts";
import { isLoopback } from "../../base/loopback.ts";
import { describeRefusal } from "../../gateway/wire/http/refusals.ts";
import { tokenCaller } from "../../supervisor/audit.ts";

export const METADATA_PATH = "/.well-known/oauth-protected-resource";
const ENDPOINT = /\/(?:mcp|sse)(?:\/[^/]+)?$/;
const SIGN_IN = "Sign in with a client that supports OAuth, or send a token from `upkeep token create`.";

/** The metadata is public, so any web page may read it. It depends on request headers, so no cache may keep it. */
const PUBLIC = { "access-control-allow-origin": "*", "cache-control": "no-store" };

export function answerMetadata(
  signOn: ResourceServer,
  path: string,
  request: IncomingMessage,
  response: ServerResponse,
): void {
  const rest = path.slice(METADATA_PATH.length).replace(/\/$/, "");
  // Behind a proxy, the public path may have a prefix.
  const endpoint = rest === "" ? "/mcp" : ENDPOINT.exec(rest)?.[0];
  if (request.method === "OPTIONS") {
    const asked = request.headers["access-control-request-headers"] ?? "";
    response.writeHead(204, {
      ...PUBLIC,
      "access-control-allow-methods": "GET",
      "access-control-allow-headers": asked,
    });
    response.end();
  } else if (request.method !== "GET" && request.method !== "HEAD") {
    sendJson(response, 405, { error: "This route takes GET." }, { allow: "GET, HEAD" });
  } else if (endpoint === undefined) {
    sendJson(response, 404, { error: `No such resource. The metadata of /mcp is at ${METADATA_PATH}/mcp.` }, PUBLIC);
  } else {
    const { resource, issuer, scopes } = signOn;
    const metadata = {
      resource: resource.identifierOf(publicBase(signOn, request), endpoint),
      authorization_servers: [issuer],
      bearer_methods_supported: ["header"],
      resource_name: "upkeep",
      ...(scopes.length > 0 && { scopes_supported: scopes }),
    };
    sendJson(response, 200, metadata, PUBLIC);
  }
}

/** What a challenge from this endpoint adds, so that the client can sign in. */
export function signInParams(signOn: ResourceServer, path: string, request: IncomingMessage): string {
  const endpoint = ENDPOINT.exec(path.replace(/\/$/, ""))?.[0] ?? "/mcp";
  // Parsing escapes whatever could end the quoted string.
  const { href } = new URL(publicBase(signOn, request) + METADATA_PATH + endpoint);
  const scope = signOn.scopes.join(" ");
  return `, resource_metadata="${href}"${scope && `, scope="${scope}"`}`;
}

/** Returns false if the request has a token that is no JWT. Otherwise it calls `admit`, or answers the request. */
export function withJwt(
  signOn: ResourceServer,
  path: string,
  request: IncomingMessage,
  response: ServerResponse,
  admit: (token: ActiveToken) => void,
): boolean {
  const { authorization } = request.headers;
  const refuse = ({ status, why, caller }: Rejection) => {
    describeRefusal(response, [{ caller: caller && tokenCaller(caller) }]);
    sendJson(response, status, { error: why }, headersFor(status, signOn, path, request));
  };
  if (authorization === undefined) {
    refuse({ status: 401, why: `A token is needed. ${SIGN_IN}` });
    return true;
  }
  const checking = signOn.check(authorization, path);
  void checking?.then((outcome) => {
    // The response's "close" event has already fired, so nothing that was opened for it now would ever end.
    if (response.destroyed) return;
    if ("why" in outcome) refuse(outcome);
    else if (outcome.isRevoked) refuse({ status: 503, why: "Too many different tokens of yours are in use." });
    else admit(outcome);
  });
  return checking !== undefined;
}

function headersFor(
  status: Rejection["status"],
  signOn: ResourceServer,
  path: string,
  request: IncomingMessage,
): OutgoingHttpHeaders {
  if (status === 503) return { "retry-after": "5" };
  // A challenge makes a client sign in again, which can't give the person another group.
  if (status === 403 && !signOn.grantsByScope) return {};
  const code = status === 403 ? "insufficient_scope" : "invalid_token";
  const error = request.headers.authorization === undefined ? "" : `, error="${code}"`;
  return { "www-authenticate": `Bearer realm="upkeep"${error}${signInParams(signOn, path, request)}` };
}

/** The address at which the client sees upkeep. It is only told to that client, and no check relies on it. */
function publicBase({ resource }: ResourceServer, { headers, socket }: IncomingMessage): string {
  const forwarded = (name: string) =>
    headers[`x-forwarded-${name}`]?.toString().split(",")[0]?.trim() ||
    new RegExp(`(?:^|;)\\s*${name}="?([^";]+)`, "i").exec(headers.forwarded?.split(",")[0] ?? "")?.[1];
  const host = [forwarded("host"), headers.host].find(isHost) ?? "localhost";
  // upkeep has no TLS, so a request that names its own port has come in plain HTTP.
  const isDirect = host.endsWith(`:${socket.localPort}`) || isLoopback(host.replace(/:\d+$/, ""));
  const isPlain = (forwarded("proto")?.toLowerCase() ?? (isDirect ? "http" : "https")) === "http";
  return resource.baseFor(host) ?? new URL(`${isPlain ? "http" : "https"}://${host}`).origin;
}

const isHost = (text: string | undefined) =>
  text !== undefined && /^[\w.:[\]-]+$/.test(text) && URL.canParse(`http://${text}`);
