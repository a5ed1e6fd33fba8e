import type { Timer } from "../../base/clock.ts";
import type { Fault } from "../../lifecycle/cause.ts";
import type { Json } from "../../protocol/json.ts";
import { NULL_ID } from "../../protocol/message.ts";
import { ownId } from "../own-id.ts";
import type { Headers, RequestFailure } from "../transport.ts";
import { MALFORMED, malformedAnswerId, tooLarge } from "../unreadable.ts";
import { BodyBuffer } from "./body-buffer.ts";
import type { HttpClient } from "./client.ts";
import { type Cursor, type EventListener, EventStream } from "./event-stream.ts";
import { compressed, olderTransport, unexpectedContent } from "./faults.ts";
import { EVENT_STREAM, type Head, mediaTypeOf } from "./head.ts";
import { mayPass, reconnectDelay, STEADY_AFTER_MS } from "./reconnect.ts";
import type { HttpRequest, Receiver } from "./request.ts";

const MAX_FRUITLESS_RESUMES = 4;
const MAX_RESUME_DELAY_MS = 1_000;

export interface RpcPostOwner {
  readonly link: HttpClient;
  /** Called when the request is finished, before its outcome is reported. */
  settled(id: number): void;
}

export interface RpcPostOptions {
  readonly headers: Headers | undefined;
  /** Whether an interrupted response stream may be resumed with a GET. */
  readonly resumable: boolean;
  readonly onAccepted?: (head: Head) => void;
}

type Reading =
  | { readonly kind: "body"; readonly head: Head; readonly body: BodyBuffer }
  | { readonly kind: "events"; readonly events: EventStream; readonly since: number };

/** One request over Streamable HTTP, from its POST to its answer. It is posted once, whatever happens. */
export class RpcPost implements Receiver, EventListener {
  readonly #owner: RpcPostOwner;
  readonly #link: HttpClient;
  readonly #id: number;
  readonly #options: RpcPostOptions;
  readonly #cursor: Cursor = {};
  #exchange: HttpRequest;
  #reading: Reading | undefined;
  /**
   * Set once the POST's stream has been interrupted: the fault, and the event id that the last resumption began from.
   */
  #cut: { readonly fault: Fault; readonly eventId: string; readonly tries: number } | undefined;
  #timer: Timer | undefined;
  #namedEndpoint = false;
  #settled = false;

  constructor(owner: RpcPostOwner, id: number, json: Json, options: RpcPostOptions) {
    this.#owner = owner;
    this.#link = owner.link;
    this.#id = id;
    this.#options = options;
    this.#exchange = this.#link.post(json, options.headers, this);
    this.#exchange.start();
  }

  /** Returns whether the server may have the request. */
  cancel(): boolean {
    this.#settled = true;
    this.#timer?.cancel();
    this.#exchange.cancel();
    return this.#cut !== undefined || this.#exchange.sent;
  }

  accepted(head: Head): void {
    const { clock, maxMessageSize } = this.#link.options;
    const type = mediaTypeOf(head);
    this.#options.onAccepted?.(head);
    const fault = compressed(head, this.#link.url);
    if (fault) {
      this.#fail({ fault, delivery: "unknown" });
      return;
    }
    this.#reading =
      type === EVENT_STREAM
        ? { kind: "events", events: new EventStream(maxMessageSize, this.#cursor, this), since: clock.now() }
        : { kind: "body", head, body: new BodyBuffer(maxMessageSize) };
    // Servers mislabel their JSON, so any body is read. But HTML and a plain 202 rarely hold an answer, so they get
    // little time.
    if (type === "text/html" || (head.status === 202 && type !== EVENT_STREAM)) this.#exchange.finishSoon();
  }

  data(chunk: Buffer): void {
    if (this.#reading?.kind === "events") this.#reading.events.push(chunk);
    else if (this.#reading?.body.push(chunk) === false) this.oversized();
  }

  event(type: string, data: string): void {
    if (type === "message" && this.#deliver(data)) this.#exchange.finishSoon();
    // After a successful handshake the server is known to speak Streamable HTTP, so an `endpoint` event is ignored.
    if (type === "endpoint" && !this.#options.resumable) {
      this.#namedEndpoint = true;
      this.#exchange.finishSoon();
    }
  }

  oversized(): void {
    this.#fail({ fault: tooLarge(this.#link.options.maxMessageSize), delivery: "unknown" });
  }

  ended(): void {
    if (this.#settled) return;
    const { url, options } = this.#link;
    if (this.#namedEndpoint) {
      this.#fail({ fault: olderTransport(url), delivery: "unknown" });
    } else if (this.#reading?.kind !== "body") {
      this.#resume({ kind: "stream-closed", message: `${url.origin} ended its response without an answer` });
    } else if (!this.#deliver(this.#reading.body.bytes())) {
      const fault = this.#cut?.fault ?? unexpectedContent(this.#reading.head, url, "an answer", options.redact);
      this.#fail({ fault, delivery: "unknown" });
    }
  }

  failed(failure: RequestFailure): void {
    if (this.#settled) return;
    if (this.#reading?.kind === "events") this.#resume(failure.fault);
    else if (!this.#cut) this.#fail(failure);
    else if (mayPass(failure) && failure.fault.kind !== "unreachable") this.#resume(this.#cut.fault, failure);
    // Whatever refuses the GET, the request itself was accepted and may have run.
    else this.#fail({ fault: this.#cut.fault, delivery: "unknown" });
  }

  /** Passes on every message, and returns whether one of them was the answer. */
  #deliver(bytes: string): boolean {
    const id = String(this.#id) as Json;
    let answered = false;
    const { messages, noise } = this.#link.read(bytes);
    for (const message of messages) {
      if (!this.#settled && message.kind === "response" && (message.id === id || this.#isMeant(message.id))) {
        answered = true;
        this.#settle();
        this.#link.message(message.id === id ? message : { ...message, id }, this.#id);
      } else {
        this.#link.message(message, this.#id);
      }
    }
    if (malformedAnswerId(noise) === this.#id) this.#fail({ fault: MALFORMED, delivery: "unknown" });
    return answered;
  }

  /** An error with a null id can only belong to the request whose response carries it. */
  #isMeant(id: Json): boolean {
    return id === NULL_ID || ownId(id) === this.#id;
  }

  #resume(fault: Fault, refusal?: RequestFailure): void {
    const { clock } = this.#link.options;
    const eventId = this.#cursor.lastEventId;
    const wasSteady = this.#reading?.kind === "events" && clock.now() - this.#reading.since >= STEADY_AFTER_MS;
    const tries = this.#cut && this.#cut.eventId === eventId && !wasSteady ? this.#cut.tries : 0;
    if (!this.#options.resumable || eventId === undefined || tries >= MAX_FRUITLESS_RESUMES) {
      this.#fail({ fault, delivery: "unknown" });
      return;
    }
    this.#reading = undefined;
    this.#cut = { fault, eventId, tries: tries + 1 };
    this.#timer = clock.after(reconnectDelay(tries, MAX_RESUME_DELAY_MS, this.#cursor, refusal), () => {
      this.#exchange = this.#link.get(eventId, this);
      this.#exchange.start();
    });
  }

  #fail(failure: RequestFailure): void {
    this.#exchange.cancel();
    if (this.#settled) return;
    this.#settle();
    this.#link.failed(this.#id, failure);
  }

  #settle(): void {
    this.#settled = true;
    this.#owner.settled(this.#id);
  }
}
