// The HTTP+SSE transport of 2024-11-05: a GET opens a session, and carries the answers to that session's POSTs.
import type { IncomingMessage } from "node:http";
import { LEGACY_VERSIONS } from "../../../protocol/eras.ts";
import type { Gateway } from "../../gateway.ts";
import { OTHER_REPLICA_HINT } from "../../peers.ts";
import type { ResponseSink } from "../../types.ts";
import { deliver, type Input } from "../batch.ts";
import { acceptsStream, type HttpContext, refuse, refuseAsUnavailable, versionOf } from "./context.ts";
import { STOPPING } from "./post.ts";
import type { Responses } from "./responses.ts";
import { SESSIONS_FULL, type Sessions } from "./sessions.ts";

const SESSION_PARAMETER = "sessionId";
const SSE_VERSION = "2024-11-05";

const queryOf = ({ url = "" }: IncomingMessage) =>
  url.includes("?") ? new URLSearchParams(url.slice(url.indexOf("?"))) : undefined;

export const sseSessionId = (request: IncomingMessage): string | undefined =>
  queryOf(request)?.get(SESSION_PARAMETER) ?? undefined;

/**
 * Whether a request with no session asks for an HTTP+SSE stream. A Streamable HTTP client may send the same GET to
 * /mcp, and expects 405. It names a later protocol version, as otherwise only an EventSource does when it reconnects.
 */
export function opensSse(request: IncomingMessage): boolean {
  const { method, url, headers } = request;
  if (method !== "GET") return false;
  if (url?.startsWith("/sse")) return acceptsStream(request);
  // An EventSource fetches with the cache mode "no-store", which adds this header.
  const isEventSource = headers.pragma === "no-cache";
  const version = versionOf(request) ?? SSE_VERSION;
  const isOlderClient = version === SSE_VERSION || (isEventSource && LEGACY_VERSIONS.includes(version));
  return isOlderClient && (headers.accept?.includes("text/event-stream") ?? false);
}

/** Sessions over HTTP+SSE. Each ends with its stream, so no other process needs to know of it. */
export class SseSessions {
  readonly #gateway: Gateway;
  readonly #sessions: Sessions;
  readonly #responses: Responses;

  constructor(gateway: Gateway, sessions: Sessions, responses: Responses) {
    this.#gateway = gateway;
    this.#sessions = sessions;
    this.#responses = responses;
  }

  open(http: HttpContext): void {
    const { request, response, view, principal, scope } = http;
    if (this.#gateway.isClosed || !this.#sessions.makeRoom()) {
      refuseAsUnavailable(http, this.#gateway.isClosed ? STOPPING : SESSIONS_FULL);
      return;
    }
    const session = this.#gateway.openSession(view, crypto.randomUUID());
    session.token = scope?.token;
    const opened = this.#sessions.add(session, { principal, transport: "sse" });
    const stream = this.#responses.open(response, true);
    opened.stream = stream;
    response.on("close", () => this.#sessions.end(opened));
    // A bare query resolves to the URL that the client has used, whatever prefix a proxy has taken off its path.
    const query = queryOf(request) ?? new URLSearchParams();
    query.set(SESSION_PARAMETER, session.id);
    stream.write(`event: endpoint\ndata: ?${query}\n\n`);
    session.connect(stream);
  }

  readonly receive = (http: HttpContext, input: Input, size: number): void => {
    const { request, response, view, server, principal, scope } = http;
    const found = this.#sessions.find(sseSessionId(request), "sse", principal);
    // Some clients resolve the endpoint against a base URL, and so lose the server's name.
    const isElsewhere = server !== undefined && found?.session.view.name !== view.name;
    if (!found?.stream || isElsewhere || scope?.takeOver(found) === false) {
      const hint = this.#gateway.peers ? OTHER_REPLICA_HINT : "Open a new one with a GET.";
      refuse(http, 404, `The session is unknown, or its stream has ended. ${hint}`);
      return;
    }
    const { stream } = found;
    const sink: ResponseSink = { send: (json) => stream.send(json), end: (json) => json && stream.sendAnswer(json) };
    response.writeHead(202).end();
    deliver(this.#sessions.use(found).session, input, sink, size);
  };
}
