import type { Timer } from "../../base/clock.ts";
import type { RequestFailure } from "../transport.ts";
import { tooLarge } from "../unreadable.ts";
import type { HttpClient } from "./client.ts";
import { type Cursor, type EventListener, EventStream } from "./event-stream.ts";
import { EVENT_STREAM, type Head, mediaTypeOf } from "./head.ts";
import { mayPass, reconnectDelay, STEADY_AFTER_MS } from "./reconnect.ts";
import type { HttpRequest, Receiver } from "./request.ts";

/** Messages are lost while no stream is open, so a stream that the server accepted and then closed is soon reopened. */
const MAX_DELAY_AFTER_CLOSE_MS = 2_000;
const MAX_DELAY_AFTER_FAILURE_MS = 30_000;

/** Legacy Streamable HTTP's GET stream, for server messages outside any request. Its end is not a fault. */
export class ListenStream implements Receiver, EventListener {
  readonly #client: HttpClient;
  readonly #cursor: Cursor = {};
  #httpRequest: HttpRequest | undefined;
  #timer: Timer | undefined;
  /** Set while a stream is open. */
  #open: { readonly events: EventStream; readonly since: number } | undefined;
  #hasWorked = false;
  /** These count consecutive short-lived streams and consecutive failures. */
  #briefStreams = 0;
  #failures = 0;

  constructor(client: HttpClient) {
    this.#client = client;
    this.#connect();
  }

  stop(): void {
    this.#timer?.cancel();
    this.#httpRequest?.cancel();
  }

  accepted(head: Head): void {
    if (mediaTypeOf(head) !== EVENT_STREAM) {
      this.#httpRequest?.cancel();
      if (this.#hasWorked) this.#retry();
      return;
    }
    const { clock, maxMessageSize } = this.#client.options;
    this.#hasWorked = true;
    this.#failures = 0;
    this.#open = { events: new EventStream(maxMessageSize, this.#cursor, this), since: clock.now() };
  }

  data(chunk: Buffer): void {
    this.#open?.events.push(chunk);
  }

  event(type: string, data: string): void {
    if (type !== "message") return;
    for (const message of this.#client.read(data).messages) {
      this.#briefStreams = 0;
      this.#client.message(message);
    }
  }

  oversized(_head: string, tail?: string): void {
    if (tail === undefined) this.#client.noise(tooLarge(this.#client.options.maxMessageSize).message);
  }

  ended(): void {
    if (this.#open && this.#client.options.clock.now() - this.#open.since >= STEADY_AFTER_MS) this.#briefStreams = 0;
    this.#open = undefined;
    this.#connectAfter(reconnectDelay(this.#briefStreams++, MAX_DELAY_AFTER_CLOSE_MS, this.#cursor));
  }

  failed(failure: RequestFailure): void {
    if (this.#open) this.ended();
    // A server that permanently refuses the first GET offers no stream, so it is not asked again.
    else if (this.#hasWorked || mayPass(failure)) this.#retry(failure);
  }

  #retry(failure?: RequestFailure): void {
    // The server may have forgotten the event id, which some report with a 500. A stream with a gap is better than
    // none.
    if (failure && (!mayPass(failure) || failure.status === 500)) this.#cursor.lastEventId = undefined;
    this.#connectAfter(reconnectDelay(this.#failures++, MAX_DELAY_AFTER_FAILURE_MS, this.#cursor, failure));
    if (this.#hasWorked) this.#client.requestProbe();
  }

  #connectAfter(delayMs: number): void {
    this.#timer = this.#client.options.clock.after(delayMs, () => this.#connect());
  }

  #connect(): void {
    this.#httpRequest = this.#client.get(this.#cursor.lastEventId, this);
    this.#httpRequest.start();
  }
}
