import type { IncomingMessage, ServerResponse } from "node:http";
import type { ActiveToken } from "../../../auth/active-token.ts";
import { LEGACY_VERSIONS, MODERN_VERSION } from "../../../protocol/eras.ts";
import type { Json } from "../../../protocol/json.ts";
import { ErrorCode, errorAnswer, NULL_ID, type Request, writeResponse } from "../../../protocol/message.ts";
import { readProfile } from "../../eras/legacy.ts";
import { statesModernTerms } from "../../eras/modern.ts";
import type { Gateway } from "../../gateway.ts";
import { AFFINITY_HINT, type SessionSharing } from "../../peers.ts";
import { isStrayAnswer } from "../../session/client-requests.ts";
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
  /** Tells the request's token from every other; undefined for an anonymous one. */
  readonly principal: string | undefined;
  /** Set for a named token, which has limits. */
  readonly token?: ActiveToken;
}

interface Visit {
  readonly request: IncomingMessage;
  readonly response: ServerResponse;
  readonly view: View;
  readonly server: string | undefined;
  readonly principal: string | undefined;
  readonly tenant: TokenScope | undefined;
}

const STRAY_ANSWER = `This answers a question that another replica asked, and was dropped. ${AFFINITY_HINT}`;
const UNSEEN_SESSION =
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
  readonly #tenants = new Map<ActiveToken, TokenScope>();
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
      for (const tenant of this.#tenants.values()) tenant.close();
    });
  }

  handle(request: IncomingMessage, response: ServerResponse, { server, principal, token }: Target): void {
    const tenant = token && this.#tenantOf(token);
    const view = (tenant ?? this.#gateway).view(server);
    if (!view) {
      const hint = tenant ? "" : " GET /api/servers lists them.";
      refuse(response, 404, `There is no server named "${server?.slice(0, 200)}".${hint}`);
      return;
    }
    const visit = { request, response, view, server, principal, tenant };
    const sharing = this.#gateway.peers?.sessions;
    const id = sharing && request.headers["mcp-session-id"];
    if (sharing && typeof id === "string" && !this.#sessions.has(id)) void this.#adopt(visit, sharing, id);
    else this.#route(visit);
  }

  /** Takes up a session that another replica has made, if there is one. */
  async #adopt(visit: Visit, sharing: SessionSharing, id: string): Promise<void> {
    const { response, principal, server, tenant } = visit;
    const exists = await sharing.exists(id, { principal, server }).catch(() => undefined);
    if (response.destroyed) return;
    const isWanted = exists && !this.#sessions.has(id) && !this.#closed && !tenant?.token.isRevoked;
    if (exists === undefined || (isWanted && !this.#sessions.makeRoom())) {
      const why = exists ? `${MAX_SESSIONS} sessions are in use` : UNSEEN_SESSION;
      refuse(response.setHeader("retry-after", 1), 503, why, NULL_ID, ErrorCode.internal);
      return;
    }
    if (isWanted) this.#open(visit, id).shared?.adopt();
    this.#route(visit);
  }

  #open({ view, principal, tenant }: Visit, id: string): HttpSession {
    const session = this.#gateway.openSession(view, id);
    session.tokenName = tenant?.token.name;
    const opened = this.#sessions.add(session, principal);
    opened.shared = this.#gateway.peers?.sessions.share(opened, () => this.#sessions.end(opened));
    return opened;
  }

  #route(visit: Visit): void {
    const { request, response } = visit;
    const hasSession = request.headers["mcp-session-id"] !== undefined;
    if (request.method === "POST") this.#post(visit);
    else if (request.method === "GET" && hasSession) this.#get(visit);
    else if (request.method === "DELETE" && hasSession) this.#delete(visit);
    else
      refuse(
        response.setHeader("allow", hasSession ? "GET, POST, DELETE" : "POST"),
        405,
        "This is an MCP endpoint: POST JSON-RPC to it",
      );
  }

  #tenantOf(token: ActiveToken): TokenScope {
    const known = this.#tenants.get(token);
    if (known) return known;
    const tenant = new TokenScope(token, this.#gateway, this.#sessions);
    this.#tenants.set(token, tenant);
    token.revocation.add(() => {
      this.#tenants.delete(token);
      tenant.evict();
    });
    return tenant;
  }

  #post(visit: Visit): void {
    const { request, response } = visit;
    const { settings, quota } = this.#gateway.fleet;
    // A web page can send any other type without asking the browser's leave.
    if (!JSON_TYPE.test(request.headers["content-type"] ?? "")) {
      refuse(response, 415, "The Content-Type must be application/json");
      return;
    }
    readBody(request, settings.maxMessageSize, quota, {
      read: (body) => this.#receive(visit, body),
      refused: (status, why) => refuse(response, status, why),
    });
  }

  #receive(visit: Visit, body: Buffer): void {
    const input = readInput(body);
    if (this.#closed) refuse(visit.response, 503, "upkeep is stopping", NULL_ID, ErrorCode.internal);
    else if (!input) refuse(visit.response, 400, "Malformed JSON: the body is empty", NULL_ID, ErrorCode.parse);
    else if (input.refusal !== undefined) writeJson(visit.response, 400, input.refusal);
    else if (!visit.tenant || admits(visit.tenant.token, input, visit.response))
      this.#dispatch(visit, input, body.length);
  }

  #dispatch(visit: Visit, input: Input, size: number): void {
    const { "mcp-protocol-version": version, "mcp-session-id": sessionId } = visit.request.headers;
    const lone = input.batch ? undefined : input.messages[0];
    const request = lone?.kind === "request" ? lone : undefined;
    const claimsModern = version === MODERN_VERSION && sessionId === undefined;
    if (request && (statesModernTerms(request) || (claimsModern && request.method !== "initialize"))) {
      this.#serveModern(visit, request, size);
    } else if (request?.method === "initialize") {
      this.#initialize(visit, request, size);
    } else if (claimsModern && lone?.kind === "notification") {
      visit.response.writeHead(202).end();
    } else {
      const found = this.#sessionOf(visit, request?.id);
      const { peers } = this.#gateway;
      if (found && peers && lone && isStrayAnswer(lone, peers.id)) refuse(visit.response, 409, STRAY_ANSWER);
      else if (found) deliver(found.shared ?? found.session, input, this.#outletOf(visit), size);
    }
  }

  #serveModern(visit: Visit, message: Request, size: number): void {
    const { request, response, view, principal, tenant } = visit;
    const arrival = { sink: this.#outletOf(visit), size, headers: request.headers };
    const exchange = this.#gateway.serveStateless(message, view, principal, arrival, tenant?.token.name);
    if (exchange?.done !== false) return;
    response.on("close", () => exchange.cancel("The client closed the stream"));
    tenant?.keep(exchange);
  }

  #initialize(visit: Visit, message: Request, size: number): void {
    const { response, server, principal } = visit;
    const profile = readProfile(message.params);
    if (!("protocolVersion" in profile)) {
      writeJson(response, 400, writeResponse(message.id, profile));
      return;
    }
    if (!this.#sessions.makeRoom()) {
      refuse(response, 503, `${MAX_SESSIONS} sessions are in use`, message.id, ErrorCode.internal);
      return;
    }
    const { session } = this.#open(visit, crypto.randomUUID());
    const outlet = this.#outletOf(visit);
    const greet = () =>
      this.#sessions.has(session.id) ? session.receive(message, { sink: outlet, size }) : outlet.end();
    response.setHeader("mcp-session-id", session.id);
    // The client's next request may go to any replica.
    const announcing = this.#gateway.peers?.sessions.announce(session.id, { principal, server }, message.params);
    if (announcing) void announcing.then(greet);
    else greet();
  }

  #get(visit: Visit): void {
    const found = this.#sessionOf(visit);
    if (!found) return;
    if (!acceptsStream(visit.request)) {
      refuse(visit.response, 406, "A GET needs the header Accept: text/event-stream");
      return;
    }
    // The older stream is most likely dead without our knowing, as after a laptop's sleep.
    found.stream?.end();
    const stream = this.#outletOf(visit);
    found.stream = stream;
    visit.response.on("close", () => {
      stream.end();
      if (found.stream === stream) found.stream = undefined;
    });
    stream.write(": open\n\n");
    found.session.connect(stream);
    found.shared?.streamOpened();
  }

  #delete(visit: Visit): void {
    const found = this.#sessionOf(visit);
    if (!found) return;
    this.#sessions.end(found);
    const answer = () => void visit.response.writeHead(200).end();
    if (found.shared) void found.shared.end().then(answer);
    else answer();
  }

  /** Refuses the request if it has no good session. */
  #sessionOf({ request, response, view, principal }: Visit, id?: Json): HttpSession | undefined {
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

  #outletOf({ request, response }: Visit): HttpResponseSink {
    return this.#responses.open(response, acceptsStream(request));
  }
}

/** Answers and cancellations are free, so that a client at its limit can still end what it has begun. */
function admits(token: ActiveToken, { messages, batch }: Input, response: ServerResponse): boolean {
  const requests = messages.filter((message) => message.kind === "request");
  const id = batch ? undefined : requests[0]?.id;
  // It may have been revoked while the body was on its way.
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
