import type { ServerResponse } from "node:http";
import { Batch } from "../../../base/batch.ts";
import type { Clock } from "../../../base/clock.ts";
import { DeadlineTimer } from "../../../base/deadline-timer.ts";
import { type Entry, List } from "../../../base/list.ts";
import { BYTES, type Json } from "../../../protocol/json.ts";
import type { ResponseSink } from "../../types.ts";
import { Backlog } from "../backpressure.ts";

/**
 * Clients and proxies give up on a silent response, often after a minute. A keep-alive goes out every second tick,
 * which is sooner.
 */
const KEEP_ALIVE_MS = 25_000;
/** How long a client may take to read a large answer. */
const READ_LIMIT_MS = 300_000;
/** The kernel accepts a smaller response at once, so it needs no tracking. */
const LARGE_ANSWER = 16_384;

/** The responses that one read from a server has brought are written together. */
const pendingWrites = new Batch(process.nextTick);

const STREAM_HEADERS = { "content-type": "text/event-stream", "cache-control": "no-cache", "x-accel-buffering": "no" };

/** The HTTP responses that are still open: keeps the waiting ones alive, and bounds what the finished ones hold. */
export class Responses {
  readonly #clock: Clock;
  readonly #maxUnread: number;
  readonly #timer: DeadlineTimer;
  readonly #open = new List<HttpResponseSink>();
  /** Answers that their clients have not read yet, oldest first. */
  readonly #unread = new Map<ServerResponse, { size: number; since: number }>();
  #unreadSize = 0;
  #ticking = false;
  #closed = false;

  constructor(clock: Clock, maxUnread: number) {
    this.#clock = clock;
    this.#maxUnread = maxUnread;
    this.#timer = new DeadlineTimer(clock, () => this.#tick());
  }

  /** `streams` says that the client accepts an event stream. */
  open(response: ServerResponse, streams: boolean): HttpResponseSink {
    return new HttpResponseSink(response, streams, this);
  }

  began(sink: HttpResponseSink): Entry<HttpResponseSink> {
    this.#keepTicking();
    return this.#open.add(sink);
  }

  ended(entry: Entry<HttpResponseSink>, response: ServerResponse): void {
    this.#open.remove(entry);
    if (response.writableLength >= LARGE_ANSWER) this.countUnread(response);
  }

  /** Counts what a response has buffered against the limit on unread answers, until it has been read. */
  countUnread(response: ServerResponse): void {
    const size = response.writableLength;
    const known = this.#unread.get(response);
    const added = size - (known?.size ?? 0);
    // The oldest unread responses belong to clients that have stopped reading, so those are dropped first.
    for (const oldest of this.#unread.keys()) {
      if (response.destroyed || this.#unreadSize + added <= this.#maxUnread) break;
      this.#drop(oldest);
    }
    if (response.destroyed) return;
    this.#unread.set(response, { size, since: known?.since ?? this.#clock.now() });
    this.#unreadSize += added;
    this.#keepTicking();
    if (known) return;
    const forget = () => this.#forget(response.off("drain", forget).off("close", forget));
    response.on("drain", forget).on("close", forget);
  }

  close(): void {
    this.#closed = true;
    for (const sink of this.#open) sink.end();
    this.#timer.clear();
  }

  #keepTicking(): void {
    if (this.#ticking || this.#closed) return;
    this.#ticking = true;
    this.#timer.scheduleBy(this.#clock.now() + KEEP_ALIVE_MS);
  }

  #tick(): void {
    this.#ticking = false;
    for (const sink of this.#open) sink.keepAlive();
    for (const [response, { since }] of this.#unread)
      if (this.#clock.now() - since > READ_LIMIT_MS) this.#drop(response);
    if (this.#open.size + this.#unread.size > 0) this.#keepTicking();
  }

  #drop(response: ServerResponse): void {
    this.#forget(response);
    response.destroy();
  }

  #forget(response: ServerResponse): void {
    this.#unreadSize -= this.#unread.get(response)?.size ?? 0;
    this.#unread.delete(response);
  }
}

/** One HTTP response. It is plain JSON, which is cheapest, unless something has to be said before the answer. */
export class HttpResponseSink implements ResponseSink {
  readonly #response: ServerResponse;
  readonly #streams: boolean;
  readonly #responses: Responses;
  readonly #entry: Entry<HttpResponseSink>;
  /** Set once the response has become an event stream. */
  #backlog: Backlog | undefined;
  #ticks = 0;
  #ended = false;

  constructor(response: ServerResponse, streams: boolean, responses: Responses) {
    this.#response = response;
    this.#streams = streams;
    this.#responses = responses;
    this.#entry = responses.began(this);
  }

  send(json: Json): boolean {
    return this.write(`event: message\ndata: ${json}\n\n`);
  }

  /** Writes an answer to a stream that stays open. Unlike a notification, it is not dropped for a slow reader. */
  sendAnswer(json: Json): void {
    const response = this.#response;
    if (this.#ended || response.destroyed) return;
    if (!response.write(`event: message\ndata: ${json}\n\n`, BYTES)) this.#responses.countUnread(response);
  }

  /** Writes part of an event stream, opening it if need be. */
  write(text: string): boolean {
    const response = this.#response;
    if (!this.#streams || this.#ended || response.destroyed) return false;
    if (!this.#backlog) response.writeHead(200, STREAM_HEADERS);
    this.#backlog ??= new Backlog(response);
    if (!this.#backlog.admits(text.length)) return false;
    response.write(text, BYTES);
    return true;
  }

  keepAlive(): void {
    if (this.#response.destroyed) this.end();
    // Only every other tick writes, so that a response that has just begun is not made a stream.
    else if (++this.#ticks % 2 === 0) this.write(": keep-alive\n\n");
  }

  end(json?: Json, status = 200): void {
    if (this.#ended) return;
    // The POST of a cancelled request still needs a body, which must be JSON or an event stream.
    if (json === undefined && status === 200) this.write(": done\n\n");
    this.#ended = true;
    pendingWrites.add(() => this.#finish(json, status));
  }

  #finish(json: Json | undefined, status: number): void {
    const response = this.#response;
    if (this.#backlog) response.end(json === undefined ? "" : `event: message\ndata: ${json}\n\n`, BYTES);
    else if (json === undefined) response.writeHead(202).end();
    else writeJson(response, status, json);
    this.#responses.ended(this.#entry, response);
  }
}

export function writeJson(response: ServerResponse, status: number, json: Json): void {
  response.writeHead(status, ["content-type", "application/json", "content-length", String(json.length)]);
  // `end(json)` would add an empty chunk, and so take Node's slower path for writing several.
  response.cork();
  response.write(json, BYTES);
  response.uncork();
  response.end();
}
