import { createParser, type EventSourceMessage, type EventSourceParser } from "eventsource-parser";
import { BYTES, bytesOf } from "../../protocol/json.ts";
import { LineSplitter } from "../../protocol/lines.ts";
import type { Outline } from "../../protocol/outline.ts";
import { wholeMessages } from "../../protocol/server-output.ts";
import { EDGE_SIZE } from "../unreadable.ts";

const [LF, CR] = [0x0a, 0x0d];
const LINE_END = Buffer.of(LF);
const BOM = "\xef\xbb\xbf";
const DATA_FIELD = /^data(?:: ?|$)/;
const LONGEST_PREFIX = `${BOM}data: `.length;
/** A line costs memory even when it is empty. */
const MAX_DATA_LINES = 2 ** 20;
/** How much of an oversized event is worth decompressing to reach the next one. */
const MAX_SKIPPED_SIZE = 16 * 2 ** 20;
/** An id goes back to the server in a header, so it must fit in one. */
const USABLE_ID = /^[\t\x20-\x7e\x80-\xff]{1,4096}$/;

/** The position in an event stream. It is kept across the HTTP responses that carry the stream. */
export interface Cursor {
  lastEventId?: string;
  /** How long the server asks its clients to wait before they reconnect. */
  retryMs?: number;
}

export interface EventListener {
  /** `data` is valid UTF-8, one byte to a character, and never empty. */
  event(type: string, data: string, outline?: Outline): void;
  /** Called when an event passes the size limit and is dropped, and again with its `tail` if the event ever ends. */
  oversized(head: string, tail?: string): void;
}

/**
 * Reads one response's server-sent events. The parser is fed whole lines, because by itself it can't skip an oversized
 * event and go on, and it forgets the id of an event that has no data.
 */
export class EventStream {
  readonly #maxSize: number;
  readonly #cursor: Cursor;
  readonly #listener: EventListener;
  readonly #lines: LineSplitter;
  readonly #parser: EventSourceParser;
  #atStart = true;
  #afterCr = false;
  #dataLines = 0;
  #dataSize = 0;
  #head = "";
  /** That of the last data line, with which the event's data ends. */
  #outline: Outline | undefined;
  /** Set while the rest of an oversized event is being dropped. */
  #tail: string | undefined;
  #skippedSize = 0;
  #ended = false;

  constructor(maxSize: number, cursor: Cursor, listener: EventListener) {
    this.#maxSize = maxSize;
    this.#cursor = cursor;
    this.#listener = listener;
    this.#parser = createParser({
      onEvent: (event) => this.#dispatch(event),
      onRetry: (retryMs) => {
        cursor.retryMs = retryMs;
      },
    });
    this.#lines = new LineSplitter(maxSize + LONGEST_PREFIX, {
      line: (line, outline) => this.#readLine(bytesOf(line), outline),
      overflow: (head) => this.#drop(head.toString(BYTES).replace(DATA_FIELD, "")),
      overflowEnd: (tail) => this.#drop(tail.toString(BYTES)),
    });
  }

  /** Whether an oversized event goes on and on. In a compressed stream, a few bytes can keep that up for hours. */
  get isFlooded(): boolean {
    return this.#skippedSize > MAX_SKIPPED_SIZE;
  }

  /** A line may end in CR, LF or both, and a chunk may end between the two. */
  push(chunk: Buffer): void {
    if (chunk.length === 0) return;
    if (this.#tail !== undefined) this.#skippedSize += chunk.length;
    let start = this.#afterCr && chunk[0] === LF ? 1 : 0;
    for (let end = chunk.indexOf(CR); end !== -1; end = chunk.indexOf(CR, start)) {
      this.#lines.push(chunk.subarray(start, end));
      this.#lines.push(LINE_END);
      start = end + (chunk[end + 1] === LF ? 2 : 1);
    }
    this.#afterCr = chunk[chunk.length - 1] === CR;
    this.#lines.push(start === 0 ? chunk : chunk.subarray(start));
  }

  /** Reads a last event that lacks its blank line, if it holds a whole message. */
  end(): void {
    this.#ended = true;
    this.#lines.flush();
    if (this.#dataLines > 0) this.#parser.feed("\n");
  }

  #readLine(bytes: string, outline: Outline | undefined): void {
    const line = this.#atStart && bytes.startsWith(BOM) ? bytes.slice(BOM.length) : bytes;
    this.#atStart = false;
    if (line === "") {
      this.#parser.feed(this.#dataLines === 0 ? "data:\n\n" : "\n");
      return;
    }
    const prefix = DATA_FIELD.exec(line)?.[0];
    if (prefix !== undefined) this.#outline = outline;
    if (prefix === undefined || this.#admit(line.slice(prefix.length))) this.#parser.feed(`${line}\n`);
  }

  #admit(data: string): boolean {
    this.#dataSize += data.length + (this.#dataLines === 0 ? 0 : 1);
    if (this.#tail !== undefined || this.#dataSize > this.#maxSize || this.#dataLines >= MAX_DATA_LINES) {
      this.#drop(data);
      return false;
    }
    this.#dataLines++;
    this.#keepHead(data);
    return true;
  }

  #keepHead(data: string): void {
    if (this.#head.length < EDGE_SIZE) this.#head += data.slice(0, EDGE_SIZE);
  }

  #drop(data: string): void {
    const tail = this.#tail;
    this.#tail = ((tail ?? "") + data.slice(-EDGE_SIZE)).slice(-EDGE_SIZE);
    if (tail !== undefined) return;
    this.#keepHead(data);
    this.#listener.oversized(this.#head);
  }

  #dispatch({ id, event = "message", data }: EventSourceMessage): void {
    const head = this.#head;
    const tail = this.#tail;
    const outline = this.#dataLines === 1 ? this.#outline : undefined;
    this.#outline = undefined;
    this.#dataLines = 0;
    this.#dataSize = 0;
    this.#head = "";
    this.#tail = undefined;
    this.#skippedSize = 0;
    if (this.#ended && wholeMessages(data).length === 0) return;
    if (id !== undefined) this.#cursor.lastEventId = USABLE_ID.test(id) ? id : undefined;
    if (tail !== undefined) this.#listener.oversized(head, tail);
    else if (data !== "") this.#listener.event(event, data, outline);
  }
}
