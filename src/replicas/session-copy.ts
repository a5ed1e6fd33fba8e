import type { Binding, LocalSession, SharedSession } from "../gateway/peers.ts";
import type { Inbound, ResponseSink } from "../gateway/types.ts";
import { SESSION_IDLE_MS } from "../gateway/wire/http/sessions.ts";
import {
  finishHandshake,
  listChanges,
  recording,
  replayNotification,
  replayRequest,
  type SessionSetting,
  settingOf,
  succeeded,
} from "../gateway/wire/replay.ts";
import type { Body } from "../protocol/body.ts";
import { type JsonObject, textOf } from "../protocol/json.ts";
import { type Message, type Request, writeResponse } from "../protocol/message.ts";
import type { ReplicatedCache } from "../store/redis/replicated-cache.ts";
import {
  createSession,
  endSession,
  keysOfResource,
  resourcesOf,
  SESSIONS,
  spaceOfSession,
  USED,
} from "./session-records.ts";
import type { SubscriptionLimits } from "./subscription-limits.ts";

const [LEVEL, STREAM] = ["level", "stream"];
/** These are forwarded, because another replica may run the call or the client's own instance. */
const FORWARDED = new Set(["notifications/cancelled", "notifications/roots/list_changed"]);
const MAX_FORWARDED_SIZE = 16_384;
const RENEW_MS = 600_000;

interface CopyContext {
  readonly cache: ReplicatedCache;
  readonly replica: string;
  /** The date at which this replica started. */
  readonly startedAt: number;
  readonly binding: Binding;
  readonly limits: SubscriptionLimits;
  end(): void;
  release(): void;
}

/**
 * One replica's copy of a session. What the client has told other replicas is replayed to it, as the same requests.
 * Every copy has the log level; only the one with the GET stream holds the subscriptions, so an update comes once.
 */
export class SessionCopy implements SharedSession {
  readonly release: () => void;
  readonly #local: LocalSession;
  readonly #context: CopyContext;
  readonly #space: string;
  readonly #subscribed = new Set<string>();
  /** The URIs of the subscriptions that have been asked for, and not yet answered. */
  readonly #pending = new Map<Request, string>();
  #level: string | undefined;
  /** A subscription has been refused, as by a server that is down. */
  #isBehind = false;
  #isUsed = false;
  #renewedAt = -Infinity;

  constructor(local: LocalSession, context: CopyContext) {
    this.#local = local;
    this.#context = context;
    this.#space = spaceOfSession(local.session.id);
    this.release = context.release;
  }

  get takesBatches(): boolean {
    return this.#local.session.takesBatches;
  }

  announce(params: Body): Promise<void> {
    const { cache, binding } = this.#context;
    const record = { ...binding, params: textOf(params.json), createdAt: cache.clock.date() };
    return createSession(cache, this.#local.session.id, record);
  }

  adopt({ params, createdAt }: JsonObject): void {
    const { session } = this.#local;
    replayRequest(session, "initialize", String(params), (answer) => {
      // A replica that has started since the handshake may have another config.
      if (Number(createdAt) >= this.#context.startedAt) return;
      for (const method of listChanges(answer)) session.changed(method);
    });
    finishHandshake(session);
    this.sync();
  }

  receive(message: Message, inbound: Inbound): void {
    const { session } = this.#local;
    const { cache, replica } = this.#context;
    this.#markUsed();
    if (message.kind === "notification" && FORWARDED.has(message.method) && message.params.size <= MAX_FORWARDED_SIZE)
      cache.connection.publish("session", `${replica} ${session.id} ${message.method} ${textOf(message.params.json)}`);
    const setting = message.kind === "request" ? settingOf(message) : undefined;
    if (setting && message.kind === "request") this.#receiveSetting(message, setting, inbound);
    else session.receive(message, inbound);
  }

  streamOpened(): void {
    // The client may have finished its handshake on another replica.
    finishHandshake(this.#local.session);
    void this.#context.cache.put(this.#space, STREAM, this.#context.replica, SESSION_IDLE_MS);
    // This comes last, since any write syncs the copy, which ends a stream that the records don't know of.
    this.#markUsed();
  }

  end(): Promise<void> {
    return endSession(this.#context.cache, this.#local.session.id);
  }

  /** Brings this copy in line with the records. */
  sync(): void {
    const { cache, replica, end } = this.#context;
    if (cache.get(SESSIONS, this.#local.session.id) === undefined) {
      end();
      return;
    }
    const level = cache.get(this.#space, LEVEL);
    if (level !== undefined && level !== this.#level)
      replayRequest(this.#local.session, "logging/setLevel", JSON.stringify({ level }));
    this.#level = level;
    const hasStream = cache.get(this.#space, STREAM) === replica;
    if (!hasStream) this.#local.stream?.end();
    this.#subscribeTo(new Set(hasStream ? resourcesOf(cache, this.#local.session.id) : []));
  }

  /** Keeps the records of a session that is in use from expiring, and tries again what was refused. */
  maintain(): void {
    const { cache } = this.#context;
    const { session, stream, usedAt } = this.#local;
    const now = cache.clock.now();
    if (this.#isBehind) this.sync();
    if (now - this.#renewedAt < RENEW_MS || cache.isUnsettled || (!stream && usedAt < this.#renewedAt)) return;
    this.#renewedAt = now;
    void cache.renew(SESSIONS, session.id, SESSION_IDLE_MS);
    for (const [key] of cache.list(this.#space)) void cache.renew(this.#space, key, SESSION_IDLE_MS);
  }

  replayNotification(method: string, params: string): void {
    replayNotification(this.#local.session, method, params);
  }

  /** A subscription counts against the limits from its request on, since many requests may come at once. */
  #receiveSetting(request: Request, setting: SessionSetting, inbound: Inbound): void {
    const { session } = this.#local;
    const isSubscription = setting.kind === "subscribe";
    const refusal =
      isSubscription && this.#context.limits.refusalFor(session.id, setting.value, this.#pending.values());
    if (refusal) {
      inbound.sink.end(writeResponse(request.id, refusal));
      return;
    }
    if (isSubscription) this.#pending.set(request, setting.value);
    const sink: ResponseSink = {
      send: (json) => inbound.sink.send(json),
      end: (json, status) => {
        this.#pending.delete(request);
        inbound.sink.end(json, status);
      },
    };
    session.receive(request, { ...inbound, sink: recording(sink, () => this.#record(setting)) });
  }

  #markUsed(): void {
    if (this.#isUsed) return;
    this.#isUsed = true;
    const { cache } = this.#context;
    if (cache.get(this.#space, USED) === undefined) void cache.put(this.#space, USED, "true", SESSION_IDLE_MS);
  }

  #subscribeTo(wanted: ReadonlySet<string>): void {
    this.#isBehind = false;
    for (const uri of this.#subscribed) {
      if (wanted.has(uri)) continue;
      this.#subscribed.delete(uri);
      replayRequest(this.#local.session, "resources/unsubscribe", JSON.stringify({ uri }));
    }
    for (const uri of wanted) {
      if (this.#subscribed.has(uri)) continue;
      this.#subscribed.add(uri);
      replayRequest(this.#local.session, "resources/subscribe", JSON.stringify({ uri }), (answer) => {
        if (succeeded(answer)) return;
        this.#subscribed.delete(uri);
        this.#isBehind = true;
      });
    }
  }

  async #record({ kind, value }: SessionSetting): Promise<void> {
    const { cache } = this.#context;
    const keys = kind === "level" ? ([LEVEL] as const) : keysOfResource(value);
    if (kind === "level") this.#level = value;
    else if (kind === "subscribe") this.#subscribed.add(value);
    if (kind !== "unsubscribe") return cache.put(this.#space, keys[0], value, SESSION_IDLE_MS);
    for (const key of keys)
      if (cache.get(this.#space, key) !== undefined) await cache.remove(this.#space, key, SESSION_IDLE_MS);
  }
}
