import { ChurnSet } from "../../base/churn.ts";
import { DeadlineTimer } from "../../base/deadline-timer.ts";
import { Listeners } from "../../base/listeners.ts";
import { oneLine } from "../../base/text.ts";
import type { Workspace } from "../../config/settings.ts";
import { Body } from "../../protocol/body.ts";
import { type Era, LATEST_LEGACY_VERSION, LOG_LEVELS, type Profile, reaches } from "../../protocol/eras.ts";
import { detached, EMPTY_OBJECT, encode, type Json } from "../../protocol/json.ts";
import {
  ErrorCode,
  type Message,
  type Notification,
  type Request,
  type ResponseBody,
  sameId,
  writeNotification,
  writeRequest,
  writeResponse,
} from "../../protocol/message.ts";
import type { ServerNotification, ServerRequest } from "../../supervisor/client.ts";
import { greeting, readProfile } from "../eras/legacy.ts";
import { BETWEEN_CALLS, readTerms, serveModern, statesModernTerms, UNKNOWN_LOG_LEVEL } from "../eras/modern.ts";
import { Exchange } from "../exchange.ts";
import type { Router } from "../routing/router.ts";
import { outwardParams } from "../routing/task-ids.ts";
import type { Channel, GatewayClient, Inbound, RequestContext } from "../types.ts";
import type { View } from "../views/view.ts";
import type { Broadcaster, Listener } from "./broadcast.ts";
import { ClientRequests } from "./client-requests.ts";
import { overhears, tellServers } from "./notifications.ts";
import { Outbox } from "./outbox.ts";
import { ClientRoots } from "./roots.ts";
import { ClientSubscriptions } from "./subscriptions.ts";

const DONE: ResponseBody = { result: Body.EMPTY };
/** How often a client is looked for while its subscriptions keep an instance running for it alone. */
const ROLL_CALL_MS = 300_000;

/** A client that stays: a legacy HTTP session, or a stdio connection of either era. */
export class Session implements GatewayClient, Listener {
  readonly id: string;
  readonly key: string;
  readonly anonymous = false;
  readonly viewer = this;
  readonly view: View;
  readonly workspace: ClientRoots | undefined;
  readonly exchanges = new ChurnSet<Exchange>();
  /** An exchange has ended. */
  readonly endings = new Listeners();
  profile: Profile = { protocolVersion: LATEST_LEGACY_VERSION, info: undefined, capabilities: EMPTY_OBJECT };
  tokenName: string | undefined;
  readonly #mailbox = new Outbox();
  readonly #router: Router;
  readonly #audience: Broadcaster;
  readonly #asking: ClientRequests;
  readonly #following: ClientSubscriptions;
  readonly #livenessPing: DeadlineTimer;
  #terms: RequestContext;
  #era: Era | undefined;
  /** It has been told something that a change could outdate. */
  #informed = false;

  constructor(id: string, view: View, router: Router, audience: Broadcaster, place?: Workspace) {
    this.id = this.key = id;
    this.view = view;
    this.#router = router;
    this.#audience = audience;
    this.#asking = new ClientRequests(router.peers?.id);
    this.#following = new ClientSubscriptions(router, (notice) => this.notified(notice));
    const { clock } = router.fleet.runtime;
    this.#livenessPing = new DeadlineTimer(clock, () => this.#callRoll());
    this.workspace =
      place &&
      new ClientRoots(place, clock, {
        ask: (question) => this.#ask(question, undefined),
        moved: () => {
          for (const server of view.servers) server.seenBy(this);
        },
      });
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
    this.#mailbox.connect(channel);
    this.#heard();
  }

  receive(message: Message, arrival: Inbound): void {
    // A client that had stopped reading may be back.
    this.#mailbox.flush();
    if (this.#following.isPaused) this.#heard();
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
    this.#livenessPing.clear();
    this.workspace?.leave();
    this.hangUp();
    for (const exchange of this.exchanges) exchange.cancel("The client has left");
    this.#following.clear();
    this.#router.tasks.forget(this.key);
    for (const server of this.view.servers) server.release(this.id);
  }

  dismiss(): void {
    this.#audience.listeners.delete(this);
  }

  notified(notice: ServerNotification): void {
    if (this.#era !== "legacy") return;
    const { method } = notice;
    const params = outwardParams(this.view, notice);
    const { logLevel } = this.#terms;
    if (method === "notifications/message" && logLevel && !reaches(params.string("level"), logLevel)) return;
    const json = writeNotification(method, params);
    if (!this.#mailbox.send(json)) this.#mailbox.keep(json);
  }

  asked(question: ServerRequest): void {
    if (this.#era === "legacy") this.#ask(question, undefined);
    else BETWEEN_CALLS.asked(question);
  }

  wants(): boolean {
    return this.#informed;
  }

  changed(notice: string): void {
    const json = writeNotification(notice);
    if (!this.#mailbox.send(json)) this.#mailbox.keep(json, true);
  }

  announced(notice: ServerNotification, shared: boolean): void {
    if (!shared || overhears(this.#terms, notice.method)) this.notified(notice);
  }

  #request(request: Request, arrival: Inbound): void {
    const stated = statesModernTerms(request) ? readTerms(request) : undefined;
    if (stated && !("profile" in stated)) {
      arrival.sink.end(writeResponse(request.id, stated));
      return;
    }
    const terms: RequestContext = stated
      ? { era: "modern", client: this.#modernClient(stated.profile), view: this.view, logLevel: stated.logLevel }
      : this.#terms;
    const exchange = new Exchange(request, terms, arrival);
    exchange.whenDone(this.#ended);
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

  #modernClient(profile: Profile): GatewayClient {
    return { id: this.id, key: this.key, anonymous: false, workspace: this.workspace, profile, ...BETWEEN_CALLS };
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
    // Some clients never send `notifications/initialized`.
    this.#mailbox.open();
    if (method === "logging/setLevel") {
      router.later(exchange, () => this.#setLogLevel(params.string("level")));
    } else if (method === "resources/subscribe") {
      router.later(exchange, () => this.#subscribe(exchange));
    } else if (method === "resources/unsubscribe") {
      this.#following.removeResource(params.string("uri") ?? "");
      exchange.reply(DONE);
    } else if (method === "server/discover" || method === "subscriptions/listen") {
      exchange.refuse(ErrorCode.invalidParams, `${method} needs the protocol version and capabilities in params._meta`);
    } else {
      router.serve(exchange);
    }
  }

  async #initialize(params: Body): Promise<ResponseBody> {
    const profile = readProfile(params);
    if (!("protocolVersion" in profile)) return profile;
    this.#introduce("legacy", profile);
    return greeting(this.view, this);
  }

  async #subscribe(exchange: Exchange): Promise<ResponseBody> {
    const refusal = await this.#following.addResource(exchange, exchange.request.params.string("uri"));
    this.#heard();
    return refusal ?? DONE;
  }

  #heard(): void {
    this.#following.resume();
    if (this.#following.holdsOwnInstance)
      this.#livenessPing.scheduleBy(this.#router.fleet.runtime.clock.now() + ROLL_CALL_MS);
  }

  /** HTTP clients vanish without a word. One that no ping can reach would get no update either. */
  #callRoll(): void {
    if (this.#mailbox.send(writeRequest(encode(this.#asking.nextId()), "ping", Body.EMPTY))) this.#heard();
    else this.#following.pause();
  }

  async #setLogLevel(wanted: string | undefined): Promise<ResponseBody> {
    const logLevel = LOG_LEVELS.find((level) => level === wanted);
    if (!logLevel) return UNKNOWN_LOG_LEVEL;
    this.#terms = { ...this.#terms, logLevel };
    await Promise.all(this.view.servers.map((server) => server.seenBy(this).wantLogs(logLevel)));
    return DONE;
  }

  #notification(notification: Notification): void {
    const { method, params } = notification;
    if (method === "notifications/initialized") this.#mailbox.open();
    else if (method === "notifications/cancelled") this.#cancel(params);
    else tellServers(this.#terms, notification);
    if (method === "notifications/roots/list_changed") this.workspace?.outdate();
    if (this.#era !== "legacy" || !this.#mailbox.isOpen) return;
    if (this.view.servers.some((server) => this.workspace?.lacksRoots(server, this))) void this.workspace?.loadRoots();
  }

  #cancel(params: Body): void {
    const [exchange, twin] = [...this.exchanges].filter(({ request }) =>
      sameId(request.id, params.fields.get("requestId")),
    );
    // Where a client has used one id twice, nobody can tell which call it means.
    if (!twin) exchange?.cancel(oneLine(params.string("reason") ?? "The client cancelled it"));
  }

  /** A question takes any way that is open: many clients have no GET stream. */
  #ask(question: ServerRequest, preferred: Channel | undefined): void {
    const mailbox = this.#mailbox;
    const send = (json: Json) =>
      preferred?.send(json) ||
      mailbox.send(json) ||
      (mailbox.isOpen && [...this.exchanges].some((exchange) => exchange.send(json))) ||
      mailbox.keep(json);
    this.#asking.ask(question, this.profile.capabilities, this.view, send);
  }
}
