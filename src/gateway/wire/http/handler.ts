import type { IncomingMessage, ServerResponse } from "node:http";
import type { ActiveToken } from "../../../auth/active-token.ts";
import { LEGACY_VERSIONS, MODERN_VERSION } from "../../../protocol/eras.ts";
import type { Json } from "../../../protocol/json.ts";
import { ErrorCode, errorAnswer, NULL_ID, type Request, writeResponse } from "../../../protocol/message.ts";
import { readProfile } from "../../eras/legacy.ts";
import { hasModernMeta } from "../../eras/modern.ts";
import type { Gateway } from "../../gateway.ts";
import { AFFINITY_HINT, type SessionSharing } from "../../peers.ts";
import { isResponseForOtherReplica } from "../../session/client-requests.ts";
import type { View } from "../../views/view.ts";
import { deliver, type Input } from "../batch.ts";
import { readInput } from "../input.ts";
import { readBody } from "./body.ts";
import { type HttpResponseSink, Responses, writeJson } from "./responses.ts";
import { type HttpSession, MAX_SESSIONS, Sessions } from "./sessions.ts";
import { REVOKED, TokenScope } from "./token-scope.ts";

export interface Target {
  /** The NAME of `/mcp/NAME`. */
  readonly server?: string;
  /** Identifies the request's token. It is undefined for an anonymous request. */
  readonly principal: string | undefined;
  /** Set for a named token, which has limits. */
  readonly token?: ActiveToken;
}

interface HttpContext {
  readonly request: IncomingMessage;
  readonly response: ServerResponse;
  readonly view: View;
  readonly server: string | undefined;
  readonly principal: string | undefined;
  readonly scope: TokenScope | undefined;
}

const WRONG_REPLICA = `This responds to a request that another replica sent, and was dropped. ${AFFINITY_HINT}`;
const SESSION_UNVERIFIED =
  "This replica has not seen the session, and can't reach the store. Keep the session, and try again.";
const JSON_TYPE = /^application\/json\s*(?:;|$)/i;

function refuse(
  response: ServerResponse,
  status: number,
  why: string,
  id = NULL_ID,
  code: number = ErrorCode.invalidRequest,
): undefined {
  writeJson(response, status, writeResponse(id, errorAnswer(code, why)));
}

/** Streamable HTTP for clients of both eras, on one endpoint. */
export class McpHttpHandler {
  readonly #gateway: Gateway;
  readonly #sessions: Sessions;
  readonly #responses: Responses;
  readonly #scopes = new Map<ActiveToken, TokenScope>();
  #closed = false;

  constructor(gateway: Gateway) {
    const { runtime, settings } = gateway.fleet;
    this.#gateway = gateway;
    this.#sessions = new Sessions(runtime.clock);
    this.#responses = new Responses(runtime.clock, settings.maxBufferedSize / 2);
    gateway.closing.add(() => {
      this.#closed = true;
      this.#sessions.close();
      this.#responses.close();
      for (const scope of this.#scopes.values()) scope.close();
    });
  }

  handle(request: IncomingMessage, response: ServerResponse, { server, principal, token }: Target): void {
    const scope = token && this.#scopeOf(token);
    const view = (scope ?? this.#gateway).view(server);
    if (!view) {
      const hint = scope ? "" : " GET /api/servers lists them.";
      refuse(response, 404, `There is no server named "${server?.slice(0, 200)}".${hint}`);
      return;
    }
    const http = { request, response, view, server, principal, scope };
    const sharing = this.#gateway.peers?.sessions;
    const id = sharing && request.headers["mcp-session-id"];
    if (sharing && typeof id === "string" && !this.#sessions.has(id)) void this.#adopt(http, sharing, id);
    else this.#route(http);
  }

  /** Takes over a session that another replica has created, if there is one. */
  async #adopt(http: HttpContext, sharing: SessionSharing, id: string): Promise<void> {
    const { response, principal, server, scope } = http;
    const exists = await sharing.exists(id, { principal, server }).catch(() => undefined);
    if (response.destroyed) return;
    const isWanted = exists && !this.#sessions.has(id) && !this.#closed && !scope?.token.isRevoked;
    if (exists === undefined || (isWanted && !this.#sessions.makeRoom())) {
      const why = exists ? `${MAX_SESSIONS} sessions are in use` : SESSION_UNVERIFIED;
      refuse(response.setHeader("retry-after", 1), 503, why, NULL_ID, ErrorCode.internal);
      return;
    }
    if (isWanted) this.#open(http, id).shared?.adopt();
    this.#route(http);
  }

  #open({ view, principal, scope }: HttpContext, id: string): HttpSession {
    const session = this.#gateway.openSession(view, id);
    session.tokenName = scope?.token.name;
    const opened = this.#sessions.add(session, principal);
    opened.shared = this.#gateway.peers?.sessions.share(opened, () => this.#sessions.end(opened));
    return opened;
  }

  #route(http: HttpContext): void {
    const { request, response } = http;
    const hasSession = request.headers["mcp-session-id"] !== undefined;
    if (request.method === "POST") this.#post(http);
    else if (request.method === "GET" && hasSession) this.#get(http);
    else if (request.method === "DELETE" && hasSession) this.#delete(http);
    else
      refuse(
        response.setHeader("allow", hasSession ? "GET, POST, DELETE" : "POST"),
        405,
        "This is an MCP endpoint: POST JSON-RPC to it",
      );
  }

  #scopeOf(token: ActiveToken): TokenScope {
    const known = this.#scopes.get(token);
    if (known) return known;
    const scope = new TokenScope(token, this.#gateway, this.#sessions);
    this.#scopes.set(token, scope);
    token.revocation.add(() => {
      this.#scopes.delete(token);
      scope.evict();
    });
    return scope;
  }

  #post(http: HttpContext): void {
    const { request, response } = http;
    const { settings, quota } = this.#gateway.fleet;
    // A web page can send other content types without a CORS preflight.
    if (!JSON_TYPE.test(request.headers["content-type"] ?? "")) {
      refuse(response, 415, "The Content-Type must be application/json");
      return;
    }
    readBody(request, settings.maxMessageSize, quota, {
      read: (body) => this.#receive(http, body),
      refused: (status, why) => refuse(response, status, why),
    });
  }

  #receive(http: HttpContext, body: Buffer): void {
    const input = readInput(body);
    if (this.#closed) refuse(http.response, 503, "upkeep is stopping", NULL_ID, ErrorCode.internal);
    else if (!input) refuse(http.response, 400, "Malformed JSON: the body is empty", NULL_ID, ErrorCode.parse);
    else if (input.refusal !== undefined) writeJson(http.response, 400, input.refusal);
    else if (!http.scope || admits(http.scope.token, input, http.response)) this.#dispatch(http, input, body.length);
  }

  #dispatch(http: HttpContext, input: Input, size: number): void {
    const { "mcp-protocol-version": version, "mcp-session-id": sessionId } = http.request.headers;
    const single = input.batch ? undefined : input.messages[0];
    const request = single?.kind === "request" ? single : undefined;
    const claimsModern = version === MODERN_VERSION && sessionId === undefined;
    if (request && (hasModernMeta(request) || (claimsModern && request.method !== "initialize"))) {
      this.#serveModern(http, request, size);
    } else if (request?.method === "initialize") {
      this.#initialize(http, request, size);
    } else if (claimsModern && single?.kind === "notification") {
      http.response.writeHead(202).end();
    } else {
      const found = this.#sessionOf(http, request?.id);
      const { peers } = this.#gateway;
      if (found && peers && single && isResponseForOtherReplica(single, peers.id))
        refuse(http.response, 409, WRONG_REPLICA);
      else if (found) deliver(found.shared ?? found.session, input, this.#sinkOf(http), size);
    }
  }

  #serveModern(http: HttpContext, message: Request, size: number): void {
    const { request, response, view, principal, scope } = http;
    const inbound = { sink: this.#sinkOf(http), size, headers: request.headers };
    const exchange = this.#gateway.serveStateless(message, view, principal, inbound, scope?.token.name);
    if (exchange?.done !== false) return;
    response.on("close", () => exchange.cancel("The client closed the stream"));
    scope?.track(exchange);
  }

  #initialize(http: HttpContext, message: Request, size: number): void {
    const { response, server, principal } = http;
    const profile = readProfile(message.params);
    if (!("protocolVersion" in profile)) {
      writeJson(response, 400, writeResponse(message.id, profile));
      return;
    }
    if (!this.#sessions.makeRoom()) {
      refuse(response, 503, `${MAX_SESSIONS} sessions are in use`, message.id, ErrorCode.internal);
      return;
    }
    const { session } = this.#open(http, crypto.randomUUID());
    const sink = this.#sinkOf(http);
    const receive = () =>
      this.#sessions.has(session.id) ? session.receive(message, { sink: sink, size }) : sink.end();
    response.setHeader("mcp-session-id", session.id);
    // The client's next request may go to any replica.
    const announcing = this.#gateway.peers?.sessions.announce(session.id, { principal, server }, message.params);
    if (announcing) void announcing.then(receive);
    else receive();
  }

  #get(http: HttpContext): void {
    const found = this.#sessionOf(http);
    if (!found) return;
    if (!acceptsStream(http.request)) {
      refuse(http.response, 406, "A GET needs the header Accept: text/event-stream");
      return;
    }
    // The older stream has most likely died unnoticed, as after a laptop's sleep.
    found.stream?.end();
    const stream = this.#sinkOf(http);
    found.stream = stream;
    http.response.on("close", () => {
      stream.end();
      if (found.stream === stream) found.stream = undefined;
    });
    stream.write(": open\n\n");
    found.session.connect(stream);
    found.shared?.streamOpened();
  }

  #delete(http: HttpContext): void {
    const found = this.#sessionOf(http);
    if (!found) return;
    this.#sessions.end(found);
    const answer = () => void http.response.writeHead(200).end();
    if (found.shared) void found.shared.end().then(answer);
    else answer();
  }

  /** Refuses the request if it has no good session. */
  #sessionOf({ request, response, view, principal }: HttpContext, id?: Json): HttpSession | undefined {
    const { "mcp-session-id": sessionId, "mcp-protocol-version": version } = request.headers;
    if (typeof version === "string" && !LEGACY_VERSIONS.includes(version)) {
      return refuse(
        response,
        400,
        `Within a session, MCP-Protocol-Version must be one of: ${LEGACY_VERSIONS.join(", ")}`,
        id,
      );
    }
    if (typeof sessionId !== "string")
      return refuse(response, 400, "The request has no Mcp-Session-Id. Send initialize first.", id);
    return (
      this.#sessions.use(sessionId, view, principal) ??
      refuse(response, 404, "The session is unknown or has expired. Send initialize again.", id)
    );
  }

  #sinkOf({ request, response }: HttpContext): HttpResponseSink {
    return this.#responses.open(response, acceptsStream(request));
  }
}

/**
 * Responses and cancellations don't count against the rate limit, so that a client at its limit can still end its
 * calls.
 */
function admits(token: ActiveToken, { messages, batch }: Input, response: ServerResponse): boolean {
  const requests = messages.filter((message) => message.kind === "request");
  const id = batch ? undefined : requests[0]?.id;
  // The token may have been revoked while the body was on its way.
  if (token.isRevoked) {
    refuse(response.setHeader("www-authenticate", 'Bearer realm="upkeep", error="invalid_token"'), 401, REVOKED, id);
    return false;
  }
  const throttle = token.spend(requests.length);
  if (throttle) refuse(response.setHeader("retry-after", throttle.seconds), 429, throttle.why, id);
  return !throttle;
}

function acceptsStream({ headers: { accept } }: IncomingMessage): boolean {
  return accept === undefined || accept.includes("text/event-stream") || accept.includes("*/*");
}
