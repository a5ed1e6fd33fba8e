import type { UrlLaunch } from "../../config/settings.ts";
import type { Fault } from "../../lifecycle/cause.ts";
import { type Json, textOf } from "../../protocol/json.ts";
import { unreadableAnswerId } from "../../protocol/server-output.ts";
import { ownId } from "../own-id.ts";
import type { Headers, RequestFailure, Transport, TransportEvents, TransportOptions } from "../transport.ts";
import { MALFORMED, malformedAnswerId, tooLarge } from "../unreadable.ts";
import { HttpClient } from "./client.ts";
import { EventStream } from "./event-stream.ts";
import { compressed, unexpectedContent } from "./faults.ts";
import { EVENT_STREAM, type Head, mediaTypeOf, resolveUrl } from "./head.ts";
import { Posts } from "./posts.ts";
import type { HttpRequest } from "./request.ts";

/**
 * The HTTP+SSE transport of 2024-11-05: one event stream carries all that the server says, and first names the
 * endpoint to post to. That stream is the session, so it is never reopened: a new one would need a new handshake.
 */
export function openSse(launch: UrlLaunch, options: TransportOptions, events: TransportEvents): Transport {
  return new SseConnection(new HttpClient(launch, options, events), events);
}

class SseConnection implements Transport {
  readonly name = "sse";
  readonly pid = undefined;
  readonly hasSession = true;
  readonly #link: HttpClient;
  readonly #events: TransportEvents;
  readonly #posts: Posts;
  readonly #stream: HttpRequest;
  /** The POST of each unanswered request. The map survives a close, so that `abandon` can still tell what was sent. */
  readonly #requests = new Map<number, HttpRequest>();
  /** The POSTs that wait for the server to name its endpoint. */
  readonly #waiting = new Set<HttpRequest>();
  #reader: EventStream | undefined;
  #endpoint: URL | undefined;
  #closed: Promise<void> | undefined;

  constructor(link: HttpClient, events: TransportEvents) {
    this.#link = link;
    this.#events = events;
    this.#posts = new Posts(link, (exchange) => this.#start(exchange));
    this.#stream = link.get(undefined, {
      accepted: (head, url) => this.#opened(head, url),
      data: (chunk) => this.#reader?.push(chunk),
      ended: () => this.#end({ kind: "stream-closed", message: `${link.url.origin} ended its event stream` }),
      failed: ({ fault }) => this.#end(fault),
    });
    this.#stream.start();
  }

  request(id: number, json: Json, headers?: Headers): void {
    let accepted = false;
    const exchange = this.#link.post(json, headers, {
      accepted: () => {
        accepted = true;
        exchange.finishSoon();
      },
      failed: (failure) => {
        // Once the POST is accepted, the answer depends on the event stream alone.
        if (!accepted) this.#fail(id, failure);
      },
    });
    this.#requests.set(id, exchange);
    if (!this.#link.muted) this.#start(exchange);
  }

  post(json: Json, headers?: Headers): Promise<Fault | undefined> {
    return this.#posts.send(json, headers);
  }

  abandon(id: number): boolean {
    const exchange = this.#take(id);
    exchange?.cancel();
    return exchange?.sent ?? true;
  }

  agree(protocolVersion: string): void {
    this.#link.setHeader("mcp-protocol-version", protocolVersion);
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

  #start(exchange: HttpRequest): void {
    if (this.#endpoint) exchange.start(this.#endpoint);
    else this.#waiting.add(exchange);
  }

  #opened(head: Head, url: URL): void {
    const { maxMessageSize, redact } = this.#link.options;
    const isStream = mediaTypeOf(head) === EVENT_STREAM;
    const unusable = isStream ? compressed(head, url) : unexpectedContent(head, url, "an event stream", redact);
    if (unusable) {
      this.#end(unusable);
      return;
    }
    const event = (type: string, data: string) => {
      if (type === "endpoint") this.#setEndpoint(resolveUrl(textOf(data), url));
      else if (type === "message") this.#deliver(data);
    };
    const oversized = (start: string, tail?: string) => {
      const fault = tooLarge(maxMessageSize);
      if (tail === undefined) this.#link.noise(fault.message);
      this.#failUnreadable(unreadableAnswerId(start, tail), fault);
    };
    this.#reader = new EventStream(maxMessageSize, {}, { event, oversized });
  }

  #setEndpoint(endpoint: URL | undefined): void {
    const { origin } = this.#link.url;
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
      for (const exchange of this.#waiting) exchange.start(endpoint);
      this.#waiting.clear();
    }
  }

  #deliver(data: string): void {
    const { messages, noise } = this.#link.read(data);
    for (const message of messages) {
      if (message.kind === "response" && !this.#link.muted) this.#take(ownId(message.id))?.finishSoon();
      this.#link.message(message);
    }
    this.#failUnreadable(malformedAnswerId(noise), MALFORMED);
  }

  #failUnreadable(id: number | undefined, fault: Fault): void {
    if (id !== undefined) this.#fail(id, { fault, delivery: "unknown" });
  }

  #fail(id: number, failure: RequestFailure): void {
    const exchange = this.#take(id);
    if (!exchange) return;
    exchange.cancel();
    this.#link.failed(id, failure);
  }

  #take(id: number): HttpRequest | undefined {
    const exchange = this.#requests.get(id);
    this.#requests.delete(id);
    if (exchange) this.#waiting.delete(exchange);
    return exchange;
  }

  #end(fault: Fault): void {
    const unsent = [...this.#requests].filter(([, exchange]) => !exchange.sent).map(([id]) => id);
    const wasMuted = this.#link.muted;
    this.#stopRequests();
    this.#stream.cancel();
    this.#posts.failAll(fault);
    if (!wasMuted) this.#events.ended(fault, unsent);
  }

  #stopRequests(): void {
    this.#link.mute();
    for (const exchange of this.#requests.values()) exchange.cancel();
  }

  async #close(graceful: boolean): Promise<void> {
    this.#stopRequests();
    // The stream stays open meanwhile, since the server forgets the session when it ends.
    if (graceful) await this.#posts.flush();
    this.#stream.cancel();
    this.#posts.failAll();
    await this.#link.destroy();
  }
}
