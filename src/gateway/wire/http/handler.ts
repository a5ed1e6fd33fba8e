import type { IncomingMessage, ServerResponse } from "node:http";
import type { ActiveToken } from "../../../auth/active-token.ts";
import { MODERN_VERSION } from "../../../protocol/eras.ts";
import { ErrorCode, errorAnswer, NULL_ID, writeResponse } from "../../../protocol/message.ts";
import { hasModernMeta } from "../../eras/modern.ts";
import type { Gateway } from "../../gateway.ts";
import { AFFINITY_HINT, type SessionSharing } from "../../peers.ts";
import { isResponseForOtherReplica } from "../../session/client-requests.ts";
import type { Input } from "../batch.ts";
import { type HttpContext, refuse, versionOf } from "./context.ts";
import { readPost } from "./post.ts";
import { Responses, writeJson } from "./responses.ts";
import { Sessions } from "./sessions.ts";
import { opensSse, SseSessions, sseSessionId } from "./sse.ts";
import { StatelessRequests } from "./stateless.ts";
import { StreamableSessions } from "./streamable.ts";
import { TokenScope } from "./token-scope.ts";

export interface Target {
  /** The NAME of `/mcp/NAME`. */
  readonly server?: string;
  /** Identifies the request's token. It is undefined for an anonymous request. */
  readonly principal: string | undefined;
  /** Set for a named token or a person, which have limits. */
  readonly token?: ActiveToken;
}

const WRONG_REPLICA = `This responds to a request that another replica sent, and was dropped. ${AFFINITY_HINT}`;

/** MCP over HTTP. It tells which transport and era a request belongs to, and whether it has a session. */
export class McpHttpHandler {
  readonly #gateway: Gateway;
  readonly #sessions: Sessions;
  readonly #streamable: StreamableSessions;
  readonly #sse: SseSessions;
  readonly #stateless: StatelessRequests;
  readonly #scopes = new Map<ActiveToken, TokenScope>();

  /** Without `sharing`, sessions are known only to this process. */
  constructor(gateway: Gateway, sharing: SessionSharing | undefined) {
    const { runtime, settings } = gateway.fleet;
    const responses = new Responses(runtime.clock, settings.maxBufferedSize / 2);
    const sessions = new Sessions(runtime.clock);
    this.#gateway = gateway;
    this.#sessions = sessions;
    this.#streamable = new StreamableSessions(gateway, sessions, responses, sharing);
    this.#sse = new SseSessions(gateway, sessions, responses);
    this.#stateless = new StatelessRequests(gateway, sessions, responses);
    gateway.closing.add(() => {
      sessions.close();
      responses.close();
      for (const scope of this.#scopes.values()) scope.close();
    });
  }

  handle(request: IncomingMessage, response: ServerResponse, { server, principal, token }: Target): void {
    const scope = token && this.#scopeOf(token);
    const view = (scope ?? this.#gateway).view(server);
    if (!view) {
      const hint = scope ? "" : " GET /api/servers lists them.";
      refuse({ response, scope, principal }, 404, `There is no server named "${server?.slice(0, 200)}".${hint}`);
      return;
    }
    const sessionId = request.headers["mcp-session-id"]?.toString() || undefined;
    const http = { request, response, view, server, principal, scope, sessionId };
    if (sessionId === undefined) this.#routeWithoutSession(http);
    else this.#streamable.restore(http, sessionId, this.#routeInSession);
  }

  readonly #routeInSession = (http: HttpContext): void => {
    const { method } = http.request;
    if (method === "POST") readPost(this.#gateway, http, this.#dispatch);
    else if (method === "GET") this.#streamable.openStream(http);
    else if (method === "DELETE") this.#streamable.delete(http);
    else refuseMethod(http.response, "GET, POST, DELETE");
  };

  #routeWithoutSession(http: HttpContext): void {
    const { request, response } = http;
    if (request.method === "POST")
      readPost(this.#gateway, http, sseSessionId(request) === undefined ? this.#dispatch : this.#sse.receive);
    else if (opensSse(request)) this.#sse.open(http);
    else refuseMethod(response, "POST");
  }

  readonly #dispatch = (http: HttpContext, input: Input, size: number): void => {
    const { peers } = this.#gateway;
    const single = input.batch ? undefined : input.messages[0];
    const request = single?.kind === "request" ? single : undefined;
    const claimsModern = http.sessionId === undefined && versionOf(http.request) === MODERN_VERSION;
    if (request && (hasModernMeta(request) || (claimsModern && request.method !== "initialize")))
      this.#stateless.serveModern(http, request, size);
    else if (request?.method === "initialize") this.#streamable.initialize(http, request, size);
    else if (claimsModern && single?.kind === "notification") http.response.writeHead(202).end();
    else if (peers && single && isResponseForOtherReplica(single, peers.id)) refuse(http, 409, WRONG_REPLICA);
    else if (http.sessionId === undefined) this.#stateless.serveLegacy(http, input, size, request?.id);
    else this.#streamable.receive(http, input, size, request?.id);
  };

  #scopeOf(token: ActiveToken): TokenScope {
    const known = this.#scopes.get(token);
    if (known) return known;
    const scope = new TokenScope(token, this.#gateway, this.#sessions);
    this.#scopes.set(token, scope);
    token.suspension.add(() => scope.endStreams());
    token.revocation.add(() => {
      this.#scopes.delete(token);
      scope.evict(![...this.#scopes.keys()].some(({ id }) => id === token.id));
    });
    return scope;
  }
}

/** Clients routinely try a GET to learn that there is no stream, so this gets no audit line. */
function refuseMethod(response: ServerResponse, allowed: string): void {
  const answer = errorAnswer(ErrorCode.invalidRequest, "This is an MCP endpoint: POST JSON-RPC to it");
  writeJson(response.setHeader("allow", allowed), 405, writeResponse(NULL_ID, answer));
}
