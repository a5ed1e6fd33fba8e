import type { Timer } from "../../base/clock.ts";
import type { Fault } from "../../lifecycle/cause.ts";
import type { Outline } from "../../protocol/outline.ts";
import { unreadableAnswerId } from "../../protocol/server-output.ts";
import { ownId } from "../own-id.ts";
import type { RequestFailure } from "../transport.ts";
import { MALFORMED, malformedAnswerId, tooLarge } from "../unreadable.ts";
import type { HttpClient } from "./client.ts";
import { type Cursor, type EventListener, EventStream } from "./event-stream.ts";
import { codingsOf, EVENT_STREAM, type Head, mediaTypeOf } from "./head.ts";
import { mayPass, reconnectDelay, STEADY_AFTER_MS } from "./reconnect.ts";
import type { HttpRequest, Receiver } from "./request.ts";

/** Messages are lost while no stream is open, so a stream that the server accepted and then closed is soon reopened. */
const MAX_DELAY_AFTER_CLOSE_MS = 2_000;
const MAX_DELAY_AFTER_FAILURE_MS = 30_000;
/** After this many failures in a row, requests no longer wait for the stream to come back. */
const MAX_FAILURES = 5;

const NOT_A_STREAM: Fault = { kind: "protocol", message: "the answer to a GET is not an event stream" };

/** Some servers answer a POST with 202, and send the answer itself on the GET stream. */
export interface ListenStreamOwner {
  readonly client: HttpClient;
  /** Called before the answer is passed on. */
  answeredOnStream(id: number): void;
  unreadableOnStream(id: number, fault: Fault): void;
  /** The answers that were to come on the stream won't. */
  streamLost(fault: Fault): void;
}

interface OpenStream {
  readonly events: EventStream;
  readonly since: number;
  readonly isCompressed: boolean;
  /** A response with another content type counts as a stream once it has brought an event. */
  isStream: boolean;
}

/** Legacy Streamable HTTP's GET stream, for server messages outside any request. Its end is not a fault. */
export class ListenStream implements Receiver, EventListener {
  /** Why no stream is to be expected for now. It is undefined while one is open, or is likely to be soon. */
  outage: Fault | undefined;
  hasBroughtAnswer = false;
  readonly #owner: ListenStreamOwner;
  readonly #client: HttpClient;
  readonly #cursor: Cursor = {};
  #httpRequest: HttpRequest | undefined;
  #timer: Timer | undefined;
  #open: OpenStream | undefined;
  #hasWorked = false;
  /** These count consecutive short-lived streams and consecutive failures. */
  #briefStreams = 0;
  #failures = 0;

  constructor(owner: ListenStreamOwner) {
    this.#owner = owner;
    this.#client = owner.client;
    this.#connect();
  }

  stop(): void {
    this.#timer?.cancel();
    this.#httpRequest?.cancel();
  }

  accepted(head: Head): void {
    const { clock, maxMessageSize } = this.#client.options;
    const events = new EventStream(maxMessageSize, this.#cursor, this);
    this.#open = { events, since: clock.now(), isCompressed: codingsOf(head) !== undefined, isStream: false };
    if (mediaTypeOf(head) === EVENT_STREAM) this.#confirm(this.#open);
  }

  data(chunk: Buffer): void {
    const open = this.#open;
    open?.events.push(chunk);
    if (!open?.isCompressed || !open.events.isFlooded) return;
    this.#httpRequest?.cancel();
    this.failed({ fault: tooLarge(this.#client.options.maxMessageSize), delivery: "unknown" });
  }

  event(type: string, data: string, outline?: Outline): void {
    if (this.#open?.isStream === false) this.#confirm(this.#open);
    const { messages, noise } = this.#client.readEvent(type, data, outline);
    for (const message of messages) {
      this.#briefStreams = 0;
      if (message.kind === "response") {
        this.hasBroughtAnswer = true;
        this.#owner.answeredOnStream(ownId(message.id));
      }
      this.#client.message(message);
    }
    const id = malformedAnswerId(noise);
    if (id !== undefined) this.#owner.unreadableOnStream(id, MALFORMED);
  }

  oversized(head: string, tail?: string): void {
    const fault = tooLarge(this.#client.options.maxMessageSize);
    if (tail === undefined) this.#client.noise(fault.message);
    const id = unreadableAnswerId(head, tail);
    if (id !== undefined) this.#owner.unreadableOnStream(id, fault);
  }

  ended(): void {
    const open = this.#open;
    open?.events.end();
    this.#open = undefined;
    if (!open?.isStream) {
      this.#notOpened();
      return;
    }
    if (this.#client.options.clock.now() - open.since >= STEADY_AFTER_MS) this.#briefStreams = 0;
    this.#connectAfter(reconnectDelay(this.#briefStreams++, MAX_DELAY_AFTER_CLOSE_MS, this.#cursor));
  }

  failed(failure: RequestFailure): void {
    const { fault } = failure;
    if (!this.#open) {
      this.#notOpened(failure);
    } else if (fault.kind === "stream-closed") {
      this.ended();
    } else {
      // The stream can't be read, and one that resumed it would bring the same bytes.
      this.#client.noise(fault.message);
      this.#open = undefined;
      this.#cursor.lastEventId = undefined;
      this.#connectAfter(reconnectDelay(this.#briefStreams++, MAX_DELAY_AFTER_FAILURE_MS, this.#cursor));
      this.#owner.streamLost(fault);
    }
  }

  #confirm(open: OpenStream): void {
    open.isStream = true;
    this.#hasWorked = true;
    this.#failures = 0;
    this.outage = undefined;
  }

  #notOpened(failure?: RequestFailure): void {
    const isRefused = !failure || !mayPass(failure);
    const wasResuming = this.#cursor.lastEventId !== undefined;
    // A server that permanently refuses the first GET offers no stream, so it is not asked again.
    if (this.#hasWorked || !isRefused) this.#retry(failure);
    const isGone = failure?.fault.kind === "unreachable" || (isRefused && !wasResuming);
    if (!isGone && this.#failures < MAX_FAILURES) return;
    const { message } = failure?.fault ?? NOT_A_STREAM;
    const outage: Fault =
      isRefused && !this.#hasWorked ? { kind: "protocol", message } : { kind: "stream-closed", message };
    this.outage = outage;
    this.#owner.streamLost(outage);
  }

  #retry(failure?: RequestFailure): void {
    // The server may have forgotten the event id, which some report with a 500. A stream with a gap is better than
    // none.
    if (failure && (!mayPass(failure) || failure.status === 500)) this.#cursor.lastEventId = undefined;
    this.#connectAfter(reconnectDelay(this.#failures++, MAX_DELAY_AFTER_FAILURE_MS, this.#cursor, failure));
    if (this.#hasWorked) this.#client.requestProbe();
  }

  #connectAfter(delayMs: number): void {
    if (!this.#client.muted) this.#timer = this.#client.options.clock.after(delayMs, () => this.#connect());
  }

  #connect(): void {
    this.#httpRequest = this.#client.get(this.#cursor.lastEventId, this);
    this.#httpRequest.start();
  }
}
