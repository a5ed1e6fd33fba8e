import type { Writable } from "node:stream";

const MAX_UNREAD = 2 ** 20;

/** Tells a client that is slow for a moment from one that has stopped reading. */
export class Backlog {
  readonly #output: Writable;
  #unread = 0;

  constructor(output: Writable) {
    this.#output = output;
  }

  /** Whether to write a message that is not an answer. One large answer before it does not count against it. */
  admits(size: number): boolean {
    if (!this.#output.writableNeedDrain) this.#unread = 0;
    if (this.#unread > MAX_UNREAD) return false;
    this.#unread += size;
    return true;
  }
}
