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

const MAX_RESUMES_WITHOUT_PROGRESS = 4;
const MAX_RESUME_DELAY_MS = 1_000;

export interface RpcPostOwner {
  readonly client: HttpClient;
  /** Called when the request is finished, before its outcome is reported. */
  settled(id: number): void;
}

export interface RpcPostOptions {
  readonly headers: Headers | undefined;
  /** Whether an interrupted response stream may be resumed with a GET. */
  readonly resumable: boolean;
  readonly onAccepted?: (head: Head) => void;
}

type ResponseReader =
  | { readonly kind: "body"; readonly head: Head; readonly body: BodyBuffer }
  | { readonly kind: "events"; readonly events: EventStream; readonly since: number };

/** One request over Streamable HTTP, from its POST to its answer. It is posted once, whatever happens. */
export class RpcPost implements Receiver, EventListener {
  readonly #owner: RpcPostOwner;
  readonly #client: HttpClient;
  readonly #id: number;
  readonly #options: RpcPostOptions;
  readonly #cursor: Cursor = {};
  #httpRequest: HttpRequest;
  #reader: ResponseReader | undefined;
  /**
   * Set once the POST's stream has been interrupted: the fault, and the event id that the last resumption began from.
   */
  #cut: { readonly fault: Fault; readonly eventId: string; readonly tries: number } | undefined;
  #timer: Timer | undefined;
  #namedEndpoint = false;
  #settled = false;

  constructor(owner: RpcPostOwner, id: number, json: Json, options: RpcPostOptions) {
    this.#owner = owner;
    this.#client = owner.client;
    this.#id = id;
    this.#options = options;
    this.#httpRequest = this.#client.post(json, options.headers, this);
    this.#httpRequest.start();
  }

  /** Returns whether the server may have the request. */
  cancel(): boolean {
    this.#settled = true;
    this.#timer?.cancel();
    this.#httpRequest.cancel();
    return this.#cut !== undefined || this.#httpRequest.sent;
  }

  accepted(head: Head): void {
    const { clock, maxMessageSize } = this.#client.options;
    const type = mediaTypeOf(head);
    this.#options.onAccepted?.(head);
    const fault = compressed(head, this.#client.url);
    if (fault) {
      this.#fail({ fault, delivery: "unknown" });
      return;
    }
    this.#reader =
      type === EVENT_STREAM
        ? { kind: "events", events: new EventStream(maxMessageSize, this.#cursor, this), since: clock.now() }
        : { kind: "body", head, body: new BodyBuffer(maxMessageSize) };
    // Servers mislabel their JSON, so any body is read. But HTML and a plain 202 rarely hold an answer, so they get
    // little time.
    if (type === "text/html" || (head.status === 202 && type !== EVENT_STREAM)) this.#httpRequest.finishSoon();
  }

  data(chunk: Buffer): void {
    if (this.#reader?.kind === "events") this.#reader.events.push(chunk);
    else if (this.#reader?.body.push(chunk) === false) this.oversized();
  }

  event(type: string, data: string): void {
    if (type === "message" && this.#deliver(data)) this.#httpRequest.finishSoon();
    // After a successful handshake the server is known to speak Streamable HTTP, so an `endpoint` event is ignored.
    if (type === "endpoint" && !this.#options.resumable) {
      this.#namedEndpoint = true;
      this.#httpRequest.finishSoon();
    }
  }

  oversized(): void {
    this.#fail({ fault: tooLarge(this.#client.options.maxMessageSize), delivery: "unknown" });
  }

  ended(): void {
    if (this.#settled) return;
    const { url, options } = this.#client;
    if (this.#namedEndpoint) {
      this.#fail({ fault: olderTransport(url), delivery: "unknown" });
    } else if (this.#reader?.kind !== "body") {
      this.#resume({ kind: "stream-closed", message: `${url.origin} ended its response without an answer` });
    } else if (!this.#deliver(this.#reader.body.bytes())) {
      const fault = this.#cut?.fault ?? unexpectedContent(this.#reader.head, url, "an answer", options.redact);
      this.#fail({ fault, delivery: "unknown" });
    }
  }

  failed(failure: RequestFailure): void {
    if (this.#settled) return;
    if (this.#reader?.kind === "events") this.#resume(failure.fault);
    else if (!this.#cut) this.#fail(failure);
    else if (mayPass(failure) && failure.fault.kind !== "unreachable") this.#resume(this.#cut.fault, failure);
    // Whatever refuses the GET, the request itself was accepted and may have run.
    else this.#fail({ fault: this.#cut.fault, delivery: "unknown" });
  }

  /** Passes on every message, and returns whether one of them was the answer. */
  #deliver(bytes: string): boolean {
    const id = String(this.#id) as Json;
    let answered = false;
    const { messages, noise } = this.#client.read(bytes);
    for (const message of messages) {
      if (!this.#settled && message.kind === "response" && (message.id === id || this.#matchesId(message.id))) {
        answered = true;
        this.#settle();
        this.#client.message(message.id === id ? message : { ...message, id }, this.#id);
      } else {
        this.#client.message(message, this.#id);
      }
    }
    if (malformedAnswerId(noise) === this.#id) this.#fail({ fault: MALFORMED, delivery: "unknown" });
    return answered;
  }

  /** An error with a null id can only belong to the request whose response carries it. */
  #matchesId(id: Json): boolean {
    return id === NULL_ID || ownId(id) === this.#id;
  }

  #resume(fault: Fault, refusal?: RequestFailure): void {
    const { clock } = this.#client.options;
    const eventId = this.#cursor.lastEventId;
    const wasSteady = this.#reader?.kind === "events" && clock.now() - this.#reader.since >= STEADY_AFTER_MS;
    const tries = this.#cut && this.#cut.eventId === eventId && !wasSteady ? this.#cut.tries : 0;
    if (!this.#options.resumable || eventId === undefined || tries >= MAX_RESUMES_WITHOUT_PROGRESS) {
      this.#fail({ fault, delivery: "unknown" });
      return;
    }
    this.#reader = undefined;
    this.#cut = { fault, eventId, tries: tries + 1 };
    this.#timer = clock.after(reconnectDelay(tries, MAX_RESUME_DELAY_MS, this.#cursor, refusal), () => {
      this.#httpRequest = this.#client.get(eventId, this);
      this.#httpRequest.start();
    });
  }

  #fail(failure: RequestFailure): void {
    this.#httpRequest.cancel();
    if (this.#settled) return;
    this.#settle();
    this.#client.failed(this.#id, failure);
  }

  #settle(): void {
    this.#settled = true;
    this.#owner.settled(this.#id);
  }
}
