import { DeadlineTimer } from "../../base/deadline-timer.ts";
import { type Entry, List } from "../../base/list.ts";
import { Listeners } from "../../base/listeners.ts";
import { oneLine } from "../../base/text.ts";
import type { Workspace } from "../../config/settings.ts";
import { Body } from "../../protocol/body.ts";
import { type Era, LATEST_LEGACY_VERSION, LOG_LEVELS, type Profile, reaches } from "../../protocol/eras.ts";
import { detached, EMPTY_OBJECT, encode, type Json } from "../../protocol/json.ts";
import { KINDS, listChangedMethod } from "../../protocol/listings.ts";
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
import { initializeResult, readProfile } from "../eras/legacy.ts";
import { hasModernMeta, readRequestMeta, serveModern, UNKNOWN_LOG_LEVEL, UNREACHABLE_CLIENT } from "../eras/modern.ts";
import { Exchange } from "../exchange.ts";
import type { Router } from "../routing/router.ts";
import { paramsForClient } from "../routing/task-ids.ts";
import type { Channel, GatewayClient, Inbound, RequestContext } from "../types.ts";
import type { View } from "../views/view.ts";
import type { Broadcaster, Listener } from "./broadcast.ts";
import { ClientRequests } from "./client-requests.ts";
import { forwardToServers, wantsSharedNotification } from "./notifications.ts";
import { Outbox } from "./outbox.ts";
import { ClientRoots } from "./roots.ts";
import { ClientSubscriptions } from "./subscriptions.ts";

const DONE: ResponseBody = { result: Body.EMPTY };
/** How often a client is pinged while its subscriptions keep an instance running for it alone. */
const LIVENESS_PING_MS = 300_000;

/** A client with state between requests: a legacy HTTP session, or a stdio connection of either era. */
export class Session implements GatewayClient, Listener {
  readonly id: string;
  readonly key: string;
  readonly anonymous = false;
  readonly client = this;
  view: View;
  readonly workspace: ClientRoots;
  readonly exchanges = new List<Exchange>();
  /** Emitted when the last request in progress has ended. */
  readonly idle = new Listeners();
  profile: Profile = { protocolVersion: LATEST_LEGACY_VERSION, info: undefined, capabilities: EMPTY_OBJECT };
  token: GatewayClient["token"];
  user: string | undefined;
  recordUse: GatewayClient["recordUse"];
  /** Many HTTP clients leave without a word, and only their GET stream closes. */
  readonly presence = { hasLeft: false };
  readonly #outbox = new Outbox();
  readonly #router: Router;
  readonly #broadcaster: Broadcaster;
  readonly #clientRequests: ClientRequests;
  readonly #subscriptions: ClientSubscriptions;
  readonly #livenessPing: DeadlineTimer;
  #context: RequestContext;
  #era: Era | undefined;
  /** The client has had a response that a `list_changed` notification could make outdated. */
  #hasBeenServed = false;

  constructor(id: string, view: View, router: Router, broadcaster: Broadcaster, workspace?: Workspace) {
    this.id = this.key = id;
    this.view = view;
    this.#router = router;
    this.#broadcaster = broadcaster;
    this.#clientRequests = new ClientRequests(router.peers?.id);
    this.#subscriptions = new ClientSubscriptions(router, (notification) => this.notified(notification));
    const { clock } = router.fleet.runtime;
    this.#livenessPing = new DeadlineTimer(clock, () => this.#ping());
    this.workspace = new ClientRoots(workspace, clock, {
      ask: (serverRequest) => this.#ask(serverRequest, undefined),
      rootsChanged: () => {
        for (const server of this.view.servers) server.poolSeenBy(this);
      },
    });
    this.#context = {
      era: "legacy",
      client: this,
      view,
      logLevel: undefined,
      ask: (serverRequest, channel) => this.#ask(serverRequest, channel),
    };
    broadcaster.listeners.add(this);
  }

  /** Batches came with JSON-RPC, and left MCP in 2025-06-18. The TypeScript SDK's servers still take them. */
  get takesBatches(): boolean {
    return this.#era === "legacy";
  }

  connect(channel: Channel): void {
    this.presence.hasLeft = false;
    this.#outbox.connect(channel);
    this.#markAlive();
  }

  /** Goes on under another grant. Requests in progress keep the view that they began with. */
  changeView(view: View): void {
    for (const server of this.view.servers) if (!view.servers.includes(server)) server.release(this.id);
    this.view = view;
    this.#context = { ...this.#context, view };
    this.#subscriptions.keepOnly((server) => view.carries?.(server, listChangedMethod("resources")) ?? true);
    if (this.#hasBeenServed) for (const method of new Set(KINDS.map(listChangedMethod))) this.changed(method);
  }

  avoidEarlierIds(): void {
    this.#clientRequests.idPrefix ??= crypto.randomUUID();
  }

  receive(message: Message, inbound: Inbound): void {
    // A client that had stopped reading may be back.
    this.#outbox.flush();
    if (this.#subscriptions.isPaused) this.#markAlive();
    if (message.kind === "request") this.#request(message, inbound);
    else if (message.kind === "notification") this.#notification(message);
    else this.#clientRequests.answered(message);
  }

  /** The client will send nothing more, though it may still read. */
  hangUp(): void {
    this.presence.hasLeft = true;
    this.#clientRequests.end("The client has left");
    this.#router.suspendedCalls.cancel("The client has left", this.id);
    for (const exchange of this.exchanges)
      if (exchange.request.method === "subscriptions/listen") exchange.cancel("The client has left");
  }

  close(): void {
    this.#broadcaster.listeners.delete(this);
    this.#livenessPing.clear();
    this.workspace.leave();
    this.hangUp();
    for (const exchange of this.exchanges) exchange.cancel("The client has left");
    this.#subscriptions.clear();
    this.#router.tasks.forget(this.key);
    for (const server of this.view.servers) server.release(this.id);
  }

  gatewayClosing(): void {
    this.#broadcaster.listeners.delete(this);
  }

  notified(notification: ServerNotification): void {
    if (this.#era !== "legacy") return;
    const { method } = notification;
    const params = paramsForClient(this.view, notification);
    const { logLevel } = this.#context;
    if (method === "notifications/message" && logLevel && !reaches(params.string("level"), logLevel)) return;
    const json = writeNotification(method, params);
    if (!this.#outbox.send(json)) this.#outbox.enqueue(json);
  }

  asked(serverRequest: ServerRequest): void {
    if (this.#era === "legacy") this.#ask(serverRequest, undefined);
    else UNREACHABLE_CLIENT.asked(serverRequest);
  }

  wants(): boolean {
    return this.#hasBeenServed;
  }

  changed(method: string): void {
    const json = writeNotification(method);
    if (!this.#outbox.send(json)) this.#outbox.enqueue(json, true);
  }

  announced(notification: ServerNotification, shared: boolean): void {
    if (!shared || wantsSharedNotification(this.#context, notification.method)) this.notified(notification);
  }

  #request(request: Request, inbound: Inbound): void {
    const meta = hasModernMeta(request) ? readRequestMeta(request) : undefined;
    if (meta && !("profile" in meta)) {
      inbound.sink.end(writeResponse(request.id, meta));
      return;
    }
    const context: RequestContext = meta
      ? { era: "modern", client: this.#modernClient(meta.profile), view: this.view, logLevel: meta.logLevel }
      : this.#context;
    const exchange = new Exchange(request, context, inbound);
    const entry = this.exchanges.add(exchange);
    exchange.whenDone(() => this.#ended(entry));
    try {
      if (!meta) {
        this.#serveLegacy(exchange);
        return;
      }
      if (!this.#era) this.#identify("modern", meta.profile);
      serveModern(exchange, this.#router, this.#broadcaster);
    } catch (error) {
      this.#router.crashed(exchange, error);
    }
  }

  #ended(entry: Entry<Exchange>): void {
    const { context, request } = entry.item;
    this.exchanges.remove(entry);
    this.#hasBeenServed ||= context.era === "legacy" && request.method !== "initialize";
    if (this.exchanges.size === 0) this.idle.emit();
  }

  #modernClient(profile: Profile): GatewayClient {
    const { id, key, workspace, token, user } = this;
    return { id, key, anonymous: false, token, user, workspace, profile, ...UNREACHABLE_CLIENT };
  }

  #identify(era: Era, profile: Profile): void {
    this.#era = era;
    this.profile = {
      ...profile,
      info: profile.info && detached(profile.info),
      capabilities: detached(profile.capabilities),
    };
    if (this.view.direct) this.view.servers[0]?.assignClient(this);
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
    if (!this.#era) this.#identify("legacy", this.profile);
    // Some clients never send `notifications/initialized`.
    this.#outbox.open();
    if (method === "logging/setLevel") {
      router.later(exchange, () => this.#setLogLevel(params.string("level")));
    } else if (method === "resources/subscribe") {
      router.later(exchange, () => this.#subscribe(exchange));
    } else if (method === "resources/unsubscribe") {
      this.#subscriptions.removeResource(params.string("uri") ?? "");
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
    this.#identify("legacy", profile);
    await this.#router.prepare(this.#context);
    return initializeResult(this.view, this);
  }

  async #subscribe(exchange: Exchange): Promise<ResponseBody> {
    const refusal = await this.#subscriptions.addResource(exchange, exchange.request.params.string("uri"));
    this.#markAlive();
    return refusal ?? DONE;
  }

  #markAlive(): void {
    this.#subscriptions.resume();
    if (this.#subscriptions.holdsOwnInstance)
      this.#livenessPing.scheduleBy(this.#router.fleet.runtime.clock.now() + LIVENESS_PING_MS);
  }

  /** HTTP clients can leave without notice. A client that no ping can reach would get no resource update either. */
  #ping(): void {
    if (this.#outbox.send(writeRequest(encode(this.#clientRequests.nextId()), "ping", Body.EMPTY))) this.#markAlive();
    else this.#subscriptions.pause();
  }

  async #setLogLevel(wanted: string | undefined): Promise<ResponseBody> {
    const logLevel = LOG_LEVELS.find((level) => level === wanted);
    if (!logLevel) return UNKNOWN_LOG_LEVEL;
    const before = this.#context.logLevel;
    this.#context = { ...this.#context, logLevel };
    const [refusal] = await Promise.all(
      this.view.servers.map((server) => server.poolSeenBy(this).logLevel.set(logLevel)),
    );
    // Among several servers, one's refusal must not cost the client the others' logs.
    if (!refusal || !this.view.direct) return DONE;
    if (this.#context.logLevel === logLevel) this.#context = { ...this.#context, logLevel: before };
    return refusal;
  }

  #notification(notification: Notification): void {
    const { method, params } = notification;
    if (method === "notifications/initialized") this.#outbox.open();
    else if (method === "notifications/cancelled") this.#cancel(params);
    else forwardToServers(this.#context, notification);
    if (method === "notifications/roots/list_changed") this.workspace.invalidate();
    if (this.#era !== "legacy" || !this.#outbox.isOpen) return;
    if (this.view.servers.some((server) => this.workspace.lacksRoots(server, this))) void this.workspace.loadRoots();
  }

  #cancel(params: Body): void {
    const [exchange, duplicate] = [...this.exchanges].filter(({ request }) =>
      sameId(request.id, params.fields.get("requestId")),
    );
    // Where a client has used one id twice, nobody can tell which call it means.
    if (!duplicate) exchange?.cancel(oneLine(params.string("reason") ?? "The client cancelled it"));
  }

  /** A server request goes out on any open channel, since many clients have no GET stream. */
  #ask(serverRequest: ServerRequest, preferred: Channel | undefined): void {
    const outbox = this.#outbox;
    const send = (json: Json) =>
      preferred?.send(json) ||
      outbox.send(json) ||
      (outbox.isOpen && [...this.exchanges].some((exchange) => exchange.send(json))) ||
      outbox.enqueue(json);
    this.#clientRequests.ask(serverRequest, this.profile.capabilities, this.view, send);
  }
}
