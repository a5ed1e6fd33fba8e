import type { Json } from "../../../protocol/json.ts";
import { type Request, writeResponse } from "../../../protocol/message.ts";
import { readProfile } from "../../eras/legacy.ts";
import type { Gateway } from "../../gateway.ts";
import type { SessionSharing } from "../../peers.ts";
import { deliver, type Input } from "../batch.ts";
import { acceptsStream, admitsVersion, type HttpContext, refuse, refuseAsUnavailable, senderOf } from "./context.ts";
import { STOPPING } from "./post.ts";
import { type Responses, writeJson } from "./responses.ts";
import { type HttpSession, SESSIONS_FULL, type Sessions } from "./sessions.ts";

const UNVERIFIED = "This process has not seen the session, and can't reach the store. Keep the session, and try again.";

/** Legacy sessions over Streamable HTTP: their handshake, POSTs, GET stream and DELETE. */
export class StreamableSessions {
  readonly #gateway: Gateway;
  readonly #sessions: Sessions;
  readonly #responses: Responses;
  readonly #sharing: SessionSharing | undefined;

  constructor(gateway: Gateway, sessions: Sessions, responses: Responses, sharing: SessionSharing | undefined) {
    this.#gateway = gateway;
    this.#sessions = sessions;
    this.#responses = responses;
    this.#sharing = sharing;
  }

  /** Takes over the session if another process has created it, and then proceeds. */
  restore(http: HttpContext, id: string, proceed: (http: HttpContext) => void): void {
    if (!this.#sharing || this.#sessions.has(id)) proceed(http);
    else void this.#adopt(http, this.#sharing, id).then((mayProceed) => mayProceed && proceed(http));
  }

  initialize(http: HttpContext, message: Request, size: number): void {
    const { request, response } = http;
    const profile = readProfile(message.params);
    if (!("protocolVersion" in profile)) {
      writeJson(response, 400, writeResponse(message.id, profile));
      return;
    }
    if (!this.#sessions.makeRoom()) {
      refuseAsUnavailable(http, SESSIONS_FULL, message.id);
      return;
    }
    const { session, shared } = this.#open(http, crypto.randomUUID(), senderOf(http));
    const sink = this.#responses.open(response, acceptsStream(request));
    const receive = () => (this.#sessions.has(session.id) ? session.receive(message, { sink, size }) : sink.end());
    response.setHeader("mcp-session-id", session.id);
    // The client's next request may go to another process.
    if (shared) void shared.announce(message.params).then(receive);
    else receive();
  }

  receive(http: HttpContext, input: Input, size: number, requestId: Json | undefined): void {
    const found = this.#sessionOf(http, requestId);
    if (!found) return;
    const sink = this.#responses.open(http.response, acceptsStream(http.request));
    deliver(found.shared ?? found.session, input, sink, size);
  }

  openStream(http: HttpContext): void {
    const found = this.#sessionOf(http);
    if (!found) return;
    if (!acceptsStream(http.request)) {
      refuse(http, 406, "A GET needs the header Accept: text/event-stream");
      return;
    }
    // The older stream has most likely died unnoticed, as after a laptop's sleep.
    found.stream?.end();
    const stream = this.#responses.open(http.response, true);
    found.stream = stream;
    http.response.on("close", () => {
      stream.end();
      if (found.stream !== stream) return;
      found.stream = undefined;
      found.session.presence.hasLeft = true;
    });
    stream.write(": open\n\n");
    found.session.connect(stream);
    found.shared?.streamOpened();
    // The token may have expired while the session was being restored.
    if (http.scope?.token.isSuspended) stream.end();
  }

  delete(http: HttpContext): void {
    const found = this.#sessionOf(http);
    if (!found) return;
    this.#sessions.end(found);
    const answer = () => void http.response.writeHead(200).end();
    if (found.shared) void found.shared.end().then(answer);
    else answer();
  }

  /** Resolves to false if the request needs no further answer. */
  async #adopt(http: HttpContext, sharing: SessionSharing, id: string): Promise<boolean> {
    const { response, scope } = http;
    const record = await sharing.find(id, http).catch(() => "unverified" as const);
    if (response.destroyed) return false;
    if (!record || this.#sessions.has(id) || this.#gateway.isClosed || scope?.token.isRevoked) return true;
    if (record === "unverified" || !this.#sessions.makeRoom()) {
      response.setHeader("retry-after", 1);
      refuseAsUnavailable(http, record === "unverified" ? UNVERIFIED : SESSIONS_FULL);
      return false;
    }
    this.#open(http, id).shared?.adopt(record);
    return true;
  }

  #open({ view, principal, server, scope }: HttpContext, id: string, sender?: string): HttpSession {
    const session = this.#gateway.openSession(view, id);
    session.token = scope?.token;
    const opened = this.#sessions.add(session, { principal, transport: "streamable", sender });
    opened.shared = this.#sharing?.share(opened, { principal, server }, () => this.#sessions.unload(opened));
    return opened;
  }

  /** Refuses the request if it has no good session. */
  #sessionOf(http: HttpContext, requestId?: Json): HttpSession | undefined {
    if (!admitsVersion(http, requestId)) return undefined;
    const found = this.#sessions.find(http.sessionId, "streamable", http.principal);
    if (found && found.session.view.name === http.view.name) http.scope?.takeOver(found);
    if (found?.session.view === http.view) return this.#sessions.use(found);
    if (this.#gateway.isClosed) return refuseAsUnavailable(http, STOPPING, requestId);
    return refuse(http, 404, "The session is unknown or has expired. Send initialize again.", requestId);
  }
}
