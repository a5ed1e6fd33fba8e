import type { Fault } from "../../lifecycle/cause.ts";
import { BYTES, bytesOf, textOf } from "../../protocol/json.ts";
import { LineSplitter } from "../../protocol/lines.ts";
import type { Message } from "../../protocol/message.ts";
import type { Outline } from "../../protocol/outline.ts";
import { readServerOutput, unreadableAnswerId } from "../../protocol/server-output.ts";
import type { TransportOptions } from "../transport.ts";
import { MALFORMED, malformedAnswerId, sizeLimit, tooLarge } from "../unreadable.ts";
import { masked, maskedStart, shortened, WINDOW } from "./excerpt.ts";

export interface ReaderEvents {
  message(message: Message): void;
  /** The answer to a request has arrived, but is malformed or too large. */
  unreadable(id: number, fault: Fault): void;
  noise(line: string): void;
}

/** Turns a process's stdout into messages, whatever else is mixed into it. */
export class StdoutReader {
  readonly #options: TransportOptions;
  readonly #events: ReaderEvents;
  readonly #lines: LineSplitter;
  /** The start of the oversized line being read, kept until it is known which request that line answers. */
  #unclaimedHead: string | undefined;
  #ended = false;

  constructor(options: TransportOptions, events: ReaderEvents) {
    this.#options = options;
    this.#events = events;
    this.#lines = new LineSplitter(options.maxMessageSize, {
      line: (line, outline) => this.#read(line, outline),
      overflow: (head) => this.#overflow(head.toString(BYTES)),
      overflowEnd: (tail) => {
        if (this.#unclaimedHead !== undefined) this.#failOversized(this.#unclaimedHead, tail.toString(BYTES));
      },
    });
  }

  push(chunk: Buffer): void {
    this.#lines.push(chunk);
  }

  /** Reads a last line that has no line break. */
  end(): void {
    this.#ended = true;
    this.#lines.flush();
  }

  #read(line: Buffer, outline: Outline | undefined): void {
    if (line.length === 0) return;
    const { messages, noise } = readServerOutput(bytesOf(line), outline);
    if (noise !== "") this.#reportNoise(noise);
    for (const message of messages) this.#events.message(message);
    // An answer that the process's exit cut short is not reported as malformed, because the exit is the real cause.
    const id = this.#ended ? undefined : malformedAnswerId(noise);
    if (id !== undefined) this.#events.unreadable(id, MALFORMED);
  }

  #reportNoise(bytes: string): void {
    const { redact } = this.#options;
    const text = textOf(bytes.slice(0, WINDOW));
    const state = this.#ended ? "unfinished" : undefined;
    this.#events.noise(bytes.length > WINDOW ? maskedStart(text, redact) : shortened(masked(text, redact, state)));
  }

  #overflow(head: string): void {
    // Too little of the line is kept to redact it, so none of it is shown.
    this.#events.noise(`[a line over ${sizeLimit(this.#options.maxMessageSize)} was dropped]`);
    this.#unclaimedHead = this.#failOversized(head) ? undefined : head;
  }

  /** Fails the request that the line answers. Returns false if no id can be found in the line. */
  #failOversized(head: string, tail?: string): boolean {
    const id = unreadableAnswerId(head, tail);
    if (id === undefined) return false;
    this.#events.unreadable(id, tooLarge(this.#options.maxMessageSize));
    return true;
  }
}
