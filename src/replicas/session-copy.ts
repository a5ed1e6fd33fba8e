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
/** These concern whichever replica runs the call, or the client's own instance. */
const PASSED_ON = new Set(["notifications/cancelled", "notifications/roots/list_changed"]);
const MAX_PASSED_SIZE = 16_384;
const RENEW_MS = 600_000;

interface Ties {
  readonly mirror: ReplicatedCache;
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
  readonly #ties: Ties;
  readonly #space: string;
  readonly #subscribed = new Set<string>();
  #level: string | undefined;
  /** A subscription has been refused, as by a server that is down. */
  #isBehind = false;
  #renewedAt = -Infinity;

  constructor(local: LocalSession, ties: Ties) {
    this.#local = local;
    this.#ties = ties;
    this.#space = spaceOfSession(local.session.id);
    this.release = ties.release;
  }

  get takesBatches(): boolean {
    return this.#local.session.takesBatches;
  }

  adopt(): void {
    this.#replay("initialize", String(storedSession(this.#ties.mirror, this.#local.session.id).params));
    this.#finishHandshake();
    this.follow();
  }

  receive(message: Message, arrival: Inbound): void {
    const { session } = this.#local;
    const { mirror, replica } = this.#ties;
    if (message.kind === "notification" && PASSED_ON.has(message.method) && message.params.size <= MAX_PASSED_SIZE)
      mirror.connection.publish("session", `${replica} ${session.id} ${message.method} ${textOf(message.params.json)}`);
    const wish = message.kind === "request" ? wishOf(message) : undefined;
    if (!wish || message.kind !== "request") session.receive(message, arrival);
    else if (this.#isOneTooMany(wish)) arrival.sink.end(writeResponse(message.id, TOO_MANY_TOPICS));
    else session.receive(message, { ...arrival, sink: this.#recording(wish, arrival.sink) });
  }

  streamOpened(): void {
    this.#finishHandshake();
    void this.#ties.mirror.put(this.#space, STREAM, this.#ties.replica, SESSION_IDLE_MS);
  }

  end(): Promise<void> {
    return endSession(this.#ties.mirror, this.#local.session.id);
  }

  /** Brings this copy in line with the records. */
  follow(): void {
    const { mirror, replica, end } = this.#ties;
    if (mirror.get(SESSIONS, this.#local.session.id) === undefined) {
      end();
      return;
    }
    const level = mirror.get(this.#space, LEVEL);
    if (level !== undefined && level !== this.#level) this.#replay("logging/setLevel", JSON.stringify({ level }));
    this.#level = level;
    const hasStream = mirror.get(this.#space, STREAM) === replica;
    if (!hasStream) this.#local.stream?.end();
    this.#subscribeTo(new Set(hasStream ? this.#resources : []));
  }

  /** Keeps the records of a session that is in use from expiring, and tries again what was refused. */
  tend(): void {
    const { mirror } = this.#ties;
    const { session, stream, usedAt } = this.#local;
    const now = mirror.clock.now();
    if (this.#isBehind) this.follow();
    if (now - this.#renewedAt < RENEW_MS || mirror.isUnsettled || (!stream && usedAt < this.#renewedAt)) return;
    this.#renewedAt = now;
    void mirror.renew(SESSIONS, session.id, SESSION_IDLE_MS);
    for (const [key] of mirror.list(this.#space)) void mirror.renew(this.#space, key, SESSION_IDLE_MS);
  }

  replayNotification(method: string, params: string): void {
    this.#feed(`"method":${JSON.stringify(method)},"params":${params}`);
  }

  get #resources(): string[] {
    return this.#ties.mirror.list(this.#space).flatMap(([key, uri]) => (key.startsWith(RESOURCE) ? [uri] : []));
  }

  /** A copy without the stream holds no subscriptions, so its session's own count would never reach the limit. */
  #isOneTooMany({ key, value }: Wish): boolean {
    const isNew = key !== LEVEL && value !== undefined && this.#ties.mirror.get(this.#space, key) === undefined;
    return isNew && this.#resources.length >= MAX_TOPICS;
  }

  /** The client may have sent these two elsewhere. After a request, a session hears of changed listings. */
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

  /** Records a wish that has been granted, before the client hears so: its next request may go to another replica. */
  #recording({ key, value }: Wish, outlet: ResponseSink): ResponseSink {
    const record = () => {
      if (key === LEVEL) this.#level = value;
      else if (value !== undefined) this.#subscribed.add(value);
      const { mirror } = this.#ties;
      if (value !== undefined) return mirror.put(this.#space, key, value, SESSION_IDLE_MS);
      const wasWished = mirror.get(this.#space, key) !== undefined;
      return wasWished ? mirror.remove(this.#space, key, SESSION_IDLE_MS) : Promise.resolve();
    };
    return {
      send: (json) => outlet.send(json),
      end(json, status) {
        if (succeeded(json)) void record().then(() => outlet.end(json, status));
        else outlet.end(json, status);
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

/** A request whose effect outlasts it. An undefined value takes the wish back. */
interface Wish {
  readonly key: string;
  readonly value: string | undefined;
}

function wishOf({ method, params }: Request): Wish | undefined {
  if (method === "logging/setLevel") return { key: LEVEL, value: params.string("level") };
  if (method !== "resources/subscribe" && method !== "resources/unsubscribe") return undefined;
  const uri = params.string("uri");
  return { key: RESOURCE + uri, value: method === "resources/subscribe" ? uri : undefined };
}

const succeeded = (answer: Json | undefined) => asObject(parseOrNothing(answer)).result !== undefined;
