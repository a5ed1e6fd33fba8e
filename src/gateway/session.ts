import { Listeners } from "../base/listeners.ts";
import { oneLine } from "../base/text.ts";
import { Body } from "../protocol/body.ts";
import {
  type Era,
  LATEST_LEGACY_VERSION,
  LEGACY_VERSIONS,
  LOG_LEVELS,
  type Profile,
  reaches,
} from "../protocol/eras.ts";
import { decode, detached, EMPTY_OBJECT, encode, type Json } from "../protocol/json.ts";
import {
  type Answer,
  ErrorCode,
  errorAnswer,
  type Message,
  type Notification,
  type Request,
  writeNotification,
  writeResponse,
} from "../protocol/message.ts";
import type { Notice, Question } from "../supervisor/parties.ts";
import { Asking } from "./asking.ts";
import type { Audience, Listener } from "./audience.ts";
import { type Arrival, type Channel, Exchange, type Terms, type Visitor } from "./exchange.ts";
import { Following } from "./following.ts";
import { readTerms, serveModern, statesModernTerms, UNKNOWN_LOG_LEVEL } from "./modern.ts";
import type { Router } from "./router.ts";
import type { View } from "./views/view.ts";

/** A session keeps what `initialize` said for as long as it lives. */
const MAX_PROFILE_SIZE = 16_384;
/** What is kept for a client that can't be reached just now, in bytes. */
const MAX_MAIL_SIZE = 16_384;
const DONE: Answer = { result: Body.EMPTY };

/** A client that stays: a legacy HTTP session, or a stdio connection of either era. */
export class Session implements Visitor, Listener {
  readonly id: string;
  readonly key: string;
  readonly anonymous = false;
  readonly viewer = this;
  readonly view: View;
  readonly exchanges = new Set<Exchange>();
  /** An exchange has ended. */
  readonly endings = new Listeners();
  profile: Profile = { protocolVersion: LATEST_LEGACY_VERSION, info: undefined, capabilities: EMPTY_OBJECT };
  /** For what belongs to no request: stdout, or the GET stream. */
  #channel: Channel | undefined;
  readonly #router: Router;
  readonly #audience: Audience;
  readonly #asking = new Asking();
  readonly #following: Following;
  #terms: Terms;
  #era: Era | undefined;
  /** The client has finished its handshake, and may be sent anything. */
  #initialized = false;
  /** It has been told something that a change could outdate. */
  #informed = false;
  #mail: Json[] = [];

  constructor(id: string, view: View, router: Router, audience: Audience) {
    this.id = this.key = id;
    this.view = view;
    this.#router = router;
    this.#audience = audience;
    this.#following = new Following(router, (notice) => this.notified(notice));
    this.#terms = {
      era: "legacy",
      client: this,
      view,
      logLevel: undefined,
      ask: (question, channel) => this.#ask(question, channel),
    };
    audience.listeners.add(this);
  }

  /** Batches came with JSON-RPC, and left MCP in 2025-06-18. */
  get takesBatches(): boolean {
    return this.#era === "legacy" && this.profile.protocolVersion < "2025-06-18";
  }

  connect(channel: Channel): void {
    this.#channel = channel;
    this.#deliverMail();
  }

  receive(message: Message, arrival: Arrival): void {
    if (message.kind === "request") this.#request(message, arrival);
    else if (message.kind === "notification") this.#notification(message);
    else this.#asking.answered(message);
  }

  /** The client will send nothing more, though it may still read. */
  hangUp(): void {
    this.#asking.end("The client has left");
    this.#router.holds.cancel("The client has left", this.id);
    for (const exchange of this.exchanges)
      if (exchange.request.method === "subscriptions/listen") exchange.cancel("The client has left");
  }

  close(): void {
    this.#audience.listeners.delete(this);
    this.hangUp();
    for (const exchange of this.exchanges) exchange.cancel("The client has left");
    this.#following.clear();
    for (const server of this.view.servers) server.release(this.id);
  }

  dismiss(): void {
    this.#audience.listeners.delete(this);
  }

  notified(notice: Notice): void {
    const { method, params } = this.view.outward(notice);
    const { logLevel } = this.#terms;
    if (
      this.#era !== "legacy" ||
      (method === "notifications/message" && logLevel && !reaches(params.string("level"), logLevel))
    )
      return;
    this.#push(writeNotification(method, params));
  }

  asked(question: Question): void {
    if (this.#era === "legacy") this.#ask(question, undefined);
    else
      question.answer(
        errorAnswer(ErrorCode.methodNotFound, "A modern client can be asked only during one of its calls"),
      );
  }

  wants(): boolean {
    return this.#informed;
  }

  changed(notice: string): void {
    this.#push(writeNotification(notice));
  }

  announced(notice: Notice, shared: boolean): void {
    // A shared server's logs may be about other clients' calls, so they go only to those who have asked for logs.
    if (
      notice.method === "notifications/message"
        ? !shared || this.#terms.logLevel
        : !shared || this.view.direct || notice.method === "notifications/elicitation/complete"
    )
      this.notified(notice);
  }

  #request(request: Request, arrival: Arrival): void {
    const stated = statesModernTerms(request) ? readTerms(request) : undefined;
    if (stated && !("profile" in stated)) {
      arrival.outlet.end(writeResponse(request.id, stated));
      return;
    }
    const terms: Terms = stated
      ? { era: "modern", client: this.#modernClient(stated.profile), view: this.view, logLevel: stated.logLevel }
      : this.#terms;
    const exchange = new Exchange(request, terms, arrival);
    exchange.onEnd = this.#ended;
    this.exchanges.add(exchange);
    try {
      if (!stated) {
        this.#serveLegacy(exchange);
        return;
      }
      if (!this.#era) this.#introduce("modern", stated.profile);
      serveModern(exchange, this.#router, this.#audience);
    } catch (error) {
      this.#router.crashed(exchange, error);
    }
  }

  readonly #ended = (exchange: Exchange): void => {
    this.exchanges.delete(exchange);
    this.#informed ||= exchange.terms.era === "legacy" && exchange.request.method !== "initialize";
    if (this.exchanges.size === 0) this.endings.emit();
  };

  #modernClient(profile: Profile): Visitor {
    const { id, key } = this;
    return {
      id,
      key,
      anonymous: false,
      profile,
      notified: (notice) => this.notified(notice),
      asked: (question) => this.asked(question),
    };
  }

  #introduce(era: Era, profile: Profile): void {
    this.#era = era;
    this.profile = {
      ...profile,
      info: profile.info && detached(profile.info),
      capabilities: detached(profile.capabilities),
    };
    if (this.view.direct) this.view.servers[0]?.introduce(this);
  }

  #serveLegacy(exchange: Exchange): void {
    const { method, params } = exchange.request;
    const router = this.#router;
    if (method === "initialize") {
      router.later(exchange, () => this.#initialize(params));
      return;
    }
    if (method === "ping") {
      exchange.reply(DONE);
      return;
    }
    if (!this.#era) this.#introduce("legacy", this.profile);
    if (!this.#initialized) this.#finishHandshake();
    if (method === "logging/setLevel") {
      router.later(exchange, () => this.#setLogLevel(params.string("level")));
    } else if (method === "resources/subscribe") {
      router.later(exchange, async () => (await this.#following.addResource(exchange, params.string("uri"))) ?? DONE);
    } else if (method === "resources/unsubscribe") {
      this.#following.removeResource(params.string("uri") ?? "");
      exchange.reply(DONE);
    } else if (method === "server/discover" || method === "subscriptions/listen") {
      exchange.refuse(ErrorCode.invalidParams, `${method} needs the protocol version and capabilities in params._meta`);
    } else {
      router.serve(exchange);
    }
  }

  async #initialize(params: Body): Promise<Answer> {
    const wanted = params.string("protocolVersion");
    if (wanted === undefined || params.size > MAX_PROFILE_SIZE) {
      return errorAnswer(
        ErrorCode.invalidParams,
        `initialize needs a protocolVersion, and params of at most ${MAX_PROFILE_SIZE} bytes`,
      );
    }
    const protocolVersion = LEGACY_VERSIONS.find((version) => version === wanted) ?? LATEST_LEGACY_VERSION;
    const declared = params.fields.get("capabilities");
    this.#introduce("legacy", {
      protocolVersion,
      info: params.fields.get("clientInfo"),
      capabilities: declared?.[0] === "{" ? declared : EMPTY_OBJECT,
    });
    const { capabilities, instructions } = await this.view.describe(this, "legacy");
    const result = Body.EMPTY.with({
      protocolVersion: encode(protocolVersion),
      capabilities,
      serverInfo: this.view.info,
    });
    return { result: instructions === undefined ? result : result.with({ instructions: encode(instructions) }) };
  }

  async #setLogLevel(wanted: string | undefined): Promise<Answer> {
    const logLevel = LOG_LEVELS.find((level) => level === wanted);
    if (!logLevel) return UNKNOWN_LOG_LEVEL;
    this.#terms = { ...this.#terms, logLevel };
    await Promise.all(this.view.servers.map((server) => server.seenBy(this).wantLogs(logLevel)));
    return DONE;
  }

  #notification({ method, params }: Notification): void {
    if (method === "notifications/initialized") {
      this.#finishHandshake();
    } else if (method === "notifications/cancelled") {
      const requestId = decode(params.fields.get("requestId"));
      const [exchange, twin] = [...this.exchanges].filter(({ request }) => decode(request.id) === requestId);
      // Where a client has used one id twice, nobody can tell which call it means.
      if (!twin) exchange?.cancel(oneLine(params.string("reason") ?? "The client cancelled it"));
    } else {
      // What a client says of its own roots or progress means nothing to a server that others share.
      const personal =
        method === "notifications/roots/list_changed" ||
        method === "notifications/progress" ||
        method.startsWith("notifications/tasks");
      for (const server of this.view.servers) {
        const pool = server.seenBy(this);
        if (method.startsWith("notifications/") && (personal ? pool.owner?.id === this.id : this.view.direct))
          pool.notify(method, params);
      }
    }
  }

  #finishHandshake(): void {
    this.#initialized = true;
    this.#deliverMail();
  }

  #ask(question: Question, preferred: Channel | undefined): void {
    const send = (json: Json) => preferred?.send(json) || this.#sendAnyhow(json) || this.#keep(json);
    this.#asking.ask(question, this.profile.capabilities, this.view, send);
  }

  #sendAnyhow(json: Json): boolean {
    return (
      this.#initialized && (this.#channel?.send(json) || [...this.exchanges].some((exchange) => exchange.send(json)))
    );
  }

  #push(json: Json): void {
    if (!(this.#initialized && this.#channel?.send(json))) this.#keep(json);
  }

  #keep(json: Json): boolean {
    if (this.#mail.includes(json)) return true;
    const fits = this.#mail.reduce((size, each) => size + each.length, json.length) <= MAX_MAIL_SIZE;
    if (fits) this.#mail.push(detached(json));
    return fits;
  }

  #deliverMail(): void {
    if (this.#initialized) this.#mail = this.#mail.filter((json) => !this.#channel?.send(json));
  }
}
