import type { LocalSession, SharedSession } from "../gateway/peers.ts";
import { MAX_TOPICS, TOO_MANY_TOPICS } from "../gateway/session/subscriptions.ts";
import type { Inbound, ResponseSink } from "../gateway/types.ts";
import { SESSION_IDLE_MS } from "../gateway/wire/http/sessions.ts";
import { readInput } from "../gateway/wire/input.ts";
import { asObject, type Json, textOf } from "../protocol/json.ts";
import { type Message, type Request, writeResponse } from "../protocol/message.ts";
import { parseOrNothing } from "../store/redis/record.ts";
import type { ReplicatedCache } from "../store/redis/replicated-cache.ts";
import { endSession, SESSIONS, spaceOfSession, storedSession } from "./session-records.ts";

const [LEVEL, STREAM, RESOURCE] = ["level", "stream", "resource "];
/** These are forwarded, because another replica may run the call or the client's own instance. */
const FORWARDED = new Set(["notifications/cancelled", "notifications/roots/list_changed"]);
const MAX_FORWARDED_SIZE = 16_384;
const RENEW_MS = 600_000;

interface CopyContext {
  readonly cache: ReplicatedCache;
  readonly replica: string;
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
  #level: string | undefined;
  /** A subscription has been refused, as by a server that is down. */
  #isBehind = false;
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

  adopt(): void {
    this.#replay("initialize", String(storedSession(this.#context.cache, this.#local.session.id).params));
    this.#finishHandshake();
    this.sync();
  }

  receive(message: Message, inbound: Inbound): void {
    const { session } = this.#local;
    const { cache, replica } = this.#context;
    if (message.kind === "notification" && FORWARDED.has(message.method) && message.params.size <= MAX_FORWARDED_SIZE)
      cache.connection.publish("session", `${replica} ${session.id} ${message.method} ${textOf(message.params.json)}`);
    const setting = message.kind === "request" ? settingOf(message) : undefined;
    if (!setting || message.kind !== "request") session.receive(message, inbound);
    else if (this.#isOneTooMany(setting)) inbound.sink.end(writeResponse(message.id, TOO_MANY_TOPICS));
    else session.receive(message, { ...inbound, sink: this.#recording(setting, inbound.sink) });
  }

  streamOpened(): void {
    this.#finishHandshake();
    void this.#context.cache.put(this.#space, STREAM, this.#context.replica, SESSION_IDLE_MS);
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
    if (level !== undefined && level !== this.#level) this.#replay("logging/setLevel", JSON.stringify({ level }));
    this.#level = level;
    const hasStream = cache.get(this.#space, STREAM) === replica;
    if (!hasStream) this.#local.stream?.end();
    this.#subscribeTo(new Set(hasStream ? this.#resources : []));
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
    this.#feed(`"method":${JSON.stringify(method)},"params":${params}`);
  }

  get #resources(): string[] {
    return this.#context.cache.list(this.#space).flatMap(([key, uri]) => (key.startsWith(RESOURCE) ? [uri] : []));
  }

  /** A copy without the stream holds no subscriptions, so its session's own count would never reach the limit. */
  #isOneTooMany({ key, value }: SessionSetting): boolean {
    const isNew = key !== LEVEL && value !== undefined && this.#context.cache.get(this.#space, key) === undefined;
    return isNew && this.#resources.length >= MAX_TOPICS;
  }

  /**
   * The client may have finished its handshake on another replica. The ping is there because a session gets
   * `list_changed` notifications only after its first request.
   */
  #finishHandshake(): void {
    this.replayNotification("notifications/initialized", "{}");
    this.#replay("ping", "{}");
  }

  #subscribeTo(wanted: ReadonlySet<string>): void {
    this.#isBehind = false;
    for (const uri of this.#subscribed) {
      if (wanted.has(uri)) continue;
      this.#subscribed.delete(uri);
      this.#replay("resources/unsubscribe", JSON.stringify({ uri }));
    }
    for (const uri of wanted) {
      if (this.#subscribed.has(uri)) continue;
      this.#subscribed.add(uri);
      this.#replay("resources/subscribe", JSON.stringify({ uri }), (answer) => {
        if (succeeded(answer)) return;
        this.#subscribed.delete(uri);
        this.#isBehind = true;
      });
    }
  }

  /**
   * Records an accepted setting before the client gets the answer, since its next request may go to another replica.
   */
  #recording({ key, value }: SessionSetting, sink: ResponseSink): ResponseSink {
    const record = () => {
      if (key === LEVEL) this.#level = value;
      else if (value !== undefined) this.#subscribed.add(value);
      const { cache } = this.#context;
      if (value !== undefined) return cache.put(this.#space, key, value, SESSION_IDLE_MS);
      const wasRecorded = cache.get(this.#space, key) !== undefined;
      return wasRecorded ? cache.remove(this.#space, key, SESSION_IDLE_MS) : Promise.resolve();
    };
    return {
      send: (json) => sink.send(json),
      end(json, status) {
        if (succeeded(json)) void record().then(() => sink.end(json, status));
        else sink.end(json, status);
      },
    };
  }

  #replay(method: string, params: string, answered?: ResponseSink["end"]): void {
    this.#feed(`"id":"upkeep-replay","method":"${method}","params":${params}`, answered);
  }

  #feed(members: string, end: ResponseSink["end"] = () => {}): void {
    const bytes = Buffer.from(`{"jsonrpc":"2.0",${members}}`);
    const input = readInput(bytes);
    const message = input?.refusal === undefined ? input?.messages[0] : undefined;
    if (message) this.#local.session.receive(message, { sink: { send: () => false, end }, size: bytes.length });
  }
}

/** A log level or a subscription, which outlasts the request that set it. An undefined value removes it. */
interface SessionSetting {
  readonly key: string;
  readonly value: string | undefined;
}

function settingOf({ method, params }: Request): SessionSetting | undefined {
  if (method === "logging/setLevel") return { key: LEVEL, value: params.string("level") };
  if (method !== "resources/subscribe" && method !== "resources/unsubscribe") return undefined;
  const uri = params.string("uri");
  return { key: RESOURCE + uri, value: method === "resources/subscribe" ? uri : undefined };
}

const succeeded = (answer: Json | undefined) => asObject(parseOrNothing(answer)).result !== undefined;
