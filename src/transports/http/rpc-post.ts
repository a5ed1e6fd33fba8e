import type { Timer } from "../../base/clock.ts";
import type { Fault } from "../../lifecycle/cause.ts";
import { bytesOf, type Json } from "../../protocol/json.ts";
import { LineSplitter } from "../../protocol/lines.ts";
import { NULL_ID } from "../../protocol/message.ts";
import type { Outline } from "../../protocol/outline.ts";
import { type ServerOutput, wholeMessages } from "../../protocol/server-output.ts";
import { ownId } from "../own-id.ts";
import type { Headers, RequestFailure } from "../transport.ts";
import { MALFORMED, malformedAnswerId, tooLarge } from "../unreadable.ts";
import { BodyBuffer } from "./body-buffer.ts";
import type { HttpClient } from "./client.ts";
import { type Cursor, type EventListener, EventStream } from "./event-stream.ts";
import { olderTransport, unanswered, unexpectedContent } from "./faults.ts";
import { EVENT_STREAM, type Head, mediaTypeOf } from "./head.ts";
import type { ListenStream } from "./listen-stream.ts";
import { mayPass, reconnectDelay, STEADY_AFTER_MS } from "./reconnect.ts";
import type { HttpRequest, Receiver } from "./request.ts";

const MAX_RESUMES_WITHOUT_PROGRESS = 4;
const MAX_RESUME_DELAY_MS = 1_000;
/** An empty event stream mostly means that the answer is lost, so the GET stream gets only this long to bring it. */
const EMPTY_STREAM_GRACE_MS = 1_000;

export interface RpcPostOwner {
  readonly client: HttpClient;
  readonly listenStream: ListenStream | undefined;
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
  | { readonly kind: "events"; readonly head: Head; readonly events: EventStream; readonly since: number };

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
  #lines: LineSplitter | undefined;
  #timer: Timer | undefined;
  /** The response that accepted the request without an answer, which is now awaited on the GET stream. */
  #deferredBy: Head | undefined;
  #hasData = false;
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

  /** The answer came on the GET stream. The POST may yet end by itself, and leave a reusable socket. */
  answeredElsewhere(): void {
    this.#settle();
    this.#httpRequest.finishSoon();
  }

  /** Fails a request that the server has accepted, and may have run. */
  lose(fault: Fault): void {
    this.#fail({ fault, delivery: "unknown" });
  }

  streamLost(outage: Fault): void {
    if (this.#deferredBy) this.lose(unanswered(this.#deferredBy, this.#client.url, outage));
  }

  accepted(head: Head): void {
    const { clock, maxMessageSize } = this.#client.options;
    const type = mediaTypeOf(head);
    this.#options.onAccepted?.(head);
    this.#reader =
      type === EVENT_STREAM
        ? { kind: "events", head, events: new EventStream(maxMessageSize, this.#cursor, this), since: clock.now() }
        : { kind: "body", head, body: new BodyBuffer(maxMessageSize) };
    // A listen request has no end to wait for, and some servers stream its messages as lines of JSON.
    if (this.#reader.kind === "body" && this.#options.headers?.["mcp-method"] === "subscriptions/listen") {
      const line = (bytes: Buffer) => void this.#deliver(this.#client.read(bytesOf(bytes)));
      this.#lines = new LineSplitter(maxMessageSize, { line, overflow: () => this.oversized() });
    }
    // Servers mislabel their JSON, so any body is read. But HTML and a plain 202 rarely hold an answer, so they get
    // little time.
    if (type === "text/html" || (head.status === 202 && type !== EVENT_STREAM)) this.#httpRequest.finishSoon();
  }

  data(chunk: Buffer): void {
    this.#hasData = true;
    if (this.#reader?.kind === "events") this.#reader.events.push(chunk);
    else if (this.#lines) this.#lines.push(chunk);
    else if (this.#reader?.body.push(chunk) === false) this.oversized();
  }

  event(type: string, data: string, outline?: Outline): void {
    if (this.#deliver(this.#client.readEvent(type, data, outline))) this.#httpRequest.finishSoon();
    // After a successful handshake the server is known to speak Streamable HTTP, so an `endpoint` event is ignored.
    if (type === "endpoint" && !this.#options.resumable) {
      this.#namedEndpoint = true;
      this.#httpRequest.finishSoon();
    }
  }

  oversized(): void {
    this.lose(tooLarge(this.#client.options.maxMessageSize));
  }

  ended(truncated?: Fault): void {
    const reader = this.#reader;
    this.#lines?.flush();
    if (this.#settled || !reader) return;
    if (reader.kind === "events") this.#eventsEnded(reader.head, reader.events);
    else this.#bodyEnded(reader.head, reader.body, truncated);
  }

  failed(failure: RequestFailure): void {
    const reader = this.#reader;
    if (reader && !this.#settled && failure.fault.kind === "stream-closed") {
      // The cut may have taken no more than the end of the response.
      if (reader.kind === "events") reader.events.end();
      else this.#deliverIfWhole(reader.body.bytes());
      if (reader.head.status === 202 && this.#defer(reader.head)) return;
    }
    if (this.#settled) return;
    if (reader?.kind === "events") this.#resume(failure.fault);
    else if (!this.#cut) this.#fail(failure);
    else if (mayPass(failure) && failure.fault.kind !== "unreachable") this.#resume(this.#cut.fault, failure);
    // Whatever refuses the GET, the request itself was accepted and may have run.
    else this.lose(this.#cut.fault);
  }

  #eventsEnded(head: Head, events: EventStream): void {
    events.end();
    if (this.#settled) return;
    const { url, options } = this.#client;
    const fault: Fault = { kind: "stream-closed", message: `${url.origin} ended its response without an answer` };
    const { listenStream } = this.#owner;
    if (this.#namedEndpoint) this.lose(olderTransport(url));
    else if ((this.#hasData && head.status === 200) || listenStream?.outage || !this.#defer(head)) this.#resume(fault);
    else if (head.status === 200 && !listenStream?.hasBroughtAnswer)
      this.#timer = options.clock.after(EMPTY_STREAM_GRACE_MS, () => this.lose(fault));
  }

  #bodyEnded(head: Head, body: BodyBuffer, truncated: Fault | undefined): void {
    const bytes = body.bytes();
    // The body of a 202 is mostly a word such as "Accepted", which is no noise.
    const isAcknowledgement = head.status === 202 || (!truncated && !/\S/.test(bytes));
    if (isAcknowledgement || truncated) this.#deliverIfWhole(bytes);
    else this.#deliver(this.#client.read(bytes, body.outline()));
    if (this.#settled || (isAcknowledgement && this.#defer(head))) return;
    const { url, options } = this.#client;
    this.lose(this.#cut?.fault ?? truncated ?? unexpectedContent(head, url, "an answer", options.redact));
  }

  /** Leaves the answer to the GET stream. Returns false where there is none to ask, as in the modern era. */
  #defer(head: Head): boolean {
    const { listenStream } = this.#owner;
    if (!listenStream || this.#cut) return false;
    this.#deferredBy = head;
    if (listenStream.outage) this.streamLost(listenStream.outage);
    return true;
  }

  #deliverIfWhole(bytes: string): void {
    this.#deliver({ messages: wholeMessages(bytes), noise: "" });
  }

  /** Passes on every message, and returns whether one of them was the answer. */
  #deliver({ messages, noise }: ServerOutput): boolean {
    const id = String(this.#id) as Json;
    let answered = false;
    for (const message of messages) {
      if (!this.#settled && message.kind === "response" && (message.id === id || this.#matchesId(message.id))) {
        answered = true;
        this.#settle();
        this.#client.message(message.id === id ? message : { ...message, id }, this.#id);
      } else {
        this.#client.message(message, this.#id);
      }
    }
    if (malformedAnswerId(noise) === this.#id) this.lose(MALFORMED);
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
      this.lose(fault);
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
    this.#timer?.cancel();
    this.#owner.settled(this.#id);
  }
}
