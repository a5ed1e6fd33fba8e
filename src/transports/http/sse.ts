import type { UrlLaunch } from "../../config/settings.ts";
import type { Fault } from "../../lifecycle/cause.ts";
import { type Json, textOf } from "../../protocol/json.ts";
import type { Outline } from "../../protocol/outline.ts";
import { unreadableAnswerId } from "../../protocol/server-output.ts";
import { ownId } from "../own-id.ts";
import type { Headers, RequestFailure, Transport, TransportEvents, TransportOptions } from "../transport.ts";
import { MALFORMED, malformedAnswerId, tooLarge } from "../unreadable.ts";
import { HttpClient } from "./client.ts";
import { EventStream } from "./event-stream.ts";
import { unexpectedContent } from "./faults.ts";
import { codingsOf, EVENT_STREAM, type Head, mediaTypeOf, resolveUrl } from "./head.ts";
import { Posts } from "./posts.ts";
import type { HttpRequest } from "./request.ts";

/**
 * The HTTP+SSE transport of 2024-11-05: one event stream carries all that the server says, and first names the
 * endpoint to post to. That stream is the session, so it is never reopened: a new one would need a new handshake.
 */
export function openSse(launch: UrlLaunch, options: TransportOptions, events: TransportEvents): Transport {
  return new SseTransport(new HttpClient(launch, options, events), events);
}

class SseTransport implements Transport {
  readonly name = "sse";
  readonly pid = undefined;
  readonly hasSession = true;
  readonly #client: HttpClient;
  readonly #events: TransportEvents;
  readonly #posts: Posts;
  readonly #stream: HttpRequest;
  /** The POST of each unanswered request. The map survives a close, so that `abandon` can still tell what was sent. */
  readonly #requests = new Map<number, HttpRequest>();
  /** The POSTs that wait for the server to name its endpoint. */
  readonly #waiting = new Set<HttpRequest>();
  #reader: EventStream | undefined;
  #isCompressed = false;
  #endpoint: URL | undefined;
  #closed: Promise<void> | undefined;

  constructor(client: HttpClient, events: TransportEvents) {
    this.#client = client;
    this.#events = events;
    this.#posts = new Posts(client, (httpRequest) => this.#start(httpRequest));
    this.#stream = client.get(undefined, {
      accepted: (head, url) => this.#opened(head, url),
      data: (chunk) => this.#read(chunk),
      ended: () => {
        this.#reader?.end();
        this.#end({ kind: "stream-closed", message: `${client.url.origin} ended its event stream` });
      },
      failed: ({ fault }) => this.#end(fault),
    });
    this.#stream.start();
  }

  request(id: number, json: Json, headers?: Headers): void {
    let accepted = false;
    const httpRequest = this.#client.post(json, headers, {
      accepted: () => {
        accepted = true;
        httpRequest.finishSoon();
      },
      failed: (failure) => {
        // Once the POST is accepted, the answer depends on the event stream alone.
        if (!accepted) this.#fail(id, failure);
      },
    });
    this.#requests.set(id, httpRequest);
    if (!this.#client.muted) this.#start(httpRequest);
  }

  post(json: Json, headers?: Headers): Promise<Fault | undefined> {
    return this.#posts.send(json, headers);
  }

  abandon(id: number): boolean {
    const httpRequest = this.#take(id);
    httpRequest?.cancel();
    return httpRequest?.sent ?? true;
  }

  setProtocolVersion(protocolVersion: string): void {
    this.#client.setHeader("mcp-protocol-version", protocolVersion);
  }

  listen(): void {}

  stderrTail(): string {
    return "";
  }

  clearStderrTail(): void {}

  close(graceful: boolean): Promise<void> {
    this.#closed ??= this.#close(graceful);
    return this.#closed;
  }

  #start(httpRequest: HttpRequest): void {
    if (this.#endpoint) httpRequest.start(this.#endpoint);
    else this.#waiting.add(httpRequest);
  }

  #opened(head: Head, url: URL): void {
    const { maxMessageSize, redact } = this.#client.options;
    if (mediaTypeOf(head) !== EVENT_STREAM) {
      this.#end(unexpectedContent(head, url, "an event stream", redact));
      return;
    }
    this.#isCompressed = codingsOf(head) !== undefined;
    const event = (type: string, data: string, outline?: Outline) => {
      if (type === "endpoint") this.#setEndpoint(resolveUrl(textOf(data), url));
      else this.#deliver(type, data, outline);
    };
    const oversized = (start: string, tail?: string) => {
      const fault = tooLarge(maxMessageSize);
      if (tail === undefined) this.#client.noise(fault.message);
      this.#failUnreadable(unreadableAnswerId(start, tail), fault);
    };
    this.#reader = new EventStream(maxMessageSize, {}, { event, oversized });
  }

  #read(chunk: Buffer): void {
    this.#reader?.push(chunk);
    if (this.#isCompressed && this.#reader?.isFlooded) this.#end(tooLarge(this.#client.options.maxMessageSize));
  }

  #setEndpoint(endpoint: URL | undefined): void {
    const { origin } = this.#client.url;
    if (endpoint?.origin !== origin) {
      this.#end({
        kind: "protocol",
        message: `${origin} named an endpoint outside its own origin`,
        hint: 'upkeep sends messages and credentials only to the origin in "url". Use the address that the server calls itself by.',
      });
    } else if (this.#endpoint && this.#endpoint.href !== endpoint.href) {
      this.#end({ kind: "stream-closed", message: `${origin} began a new session on its event stream` });
    } else {
      this.#endpoint = endpoint;
      for (const httpRequest of this.#waiting) httpRequest.start(endpoint);
      this.#waiting.clear();
    }
  }

  #deliver(type: string, data: string, outline?: Outline): void {
    const { messages, noise } = this.#client.readEvent(type, data, outline);
    for (const message of messages) {
      if (message.kind === "response" && !this.#client.muted) this.#take(ownId(message.id))?.finishSoon();
      this.#client.message(message);
    }
    this.#failUnreadable(malformedAnswerId(noise), MALFORMED);
  }

  #failUnreadable(id: number | undefined, fault: Fault): void {
    if (id !== undefined) this.#fail(id, { fault, delivery: "unknown" });
  }

  #fail(id: number, failure: RequestFailure): void {
    const httpRequest = this.#take(id);
    if (!httpRequest) return;
    httpRequest.cancel();
    this.#client.failed(id, failure);
  }

  #take(id: number): HttpRequest | undefined {
    const httpRequest = this.#requests.get(id);
    this.#requests.delete(id);
    if (httpRequest) this.#waiting.delete(httpRequest);
    return httpRequest;
  }

  #end(fault: Fault): void {
    const unsent = [...this.#requests].filter(([, httpRequest]) => !httpRequest.sent).map(([id]) => id);
    const wasMuted = this.#client.muted;
    this.#stopRequests();
    this.#stream.cancel();
    this.#posts.failAll(fault);
    if (!wasMuted) this.#events.ended(fault, unsent);
  }

  #stopRequests(): void {
    this.#client.mute();
    for (const httpRequest of this.#requests.values()) httpRequest.cancel();
  }

  async #close(graceful: boolean): Promise<void> {
    this.#stopRequests();
    // The stream stays open meanwhile, since the server forgets the session when it ends.
    if (graceful) await this.#posts.flush();
    this.#stream.cancel();
    this.#posts.failAll();
    await this.#client.destroy();
  }
}
