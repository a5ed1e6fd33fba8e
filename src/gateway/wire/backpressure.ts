import type { Writable } from "node:stream";

const MAX_UNREAD = 2 ** 20;

/** Tells a client that is slow for a moment from one that has stopped reading. */
export class Backlog {
  readonly #output: Writable;
  #unread = 0;

  constructor(output: Writable) {
    this.#output = output;
  }

  /** Whether to write a notification or a server request. One large response before it does not count as unread. */
  admits(size: number): boolean {
    if (!this.#output.writableNeedDrain) this.#unread = 0;
    if (this.#unread > MAX_UNREAD) return false;
    this.#unread += size;
    return true;
  }
}
