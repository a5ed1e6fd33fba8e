import type { Writable } from "node:stream";
import { endOfTurn } from "../../base/batch.ts";
import { BYTES, type Json } from "../../protocol/json.ts";

/** A batch takes no more messages past this size, so that those a stalled server never got stay known as unsent. */
const BATCH_SIZE = 256 * 1024;
/**
 * Only posts are capped here, since a server can provoke one with every ping. The supervisor already limits requests.
 */
export const MAX_POSTS = 10_000;
export const MAX_POSTS_SIZE = 16 * 2 ** 20;

/**
 * Messages on their way to a process's stdin. Those of one turn of the event loop go out in one write, and the stream
 * is handed nothing while it still holds an earlier write. So whatever is in the queue has certainly not been sent.
 */
export class Outbox {
  /** The queue is in sending order. A request's key is its id, and a post's key is a negative number. */
  #queue = new Map<number, Json>();
  /** Undefined once nothing more may be written. */
  #stdin: Writable | undefined;
  #isFlushDue = false;
  #lastPostKey = 0;
  #posts = 0;
  #postsSize = 0;

  constructor(stdin: Writable | undefined) {
    this.#stdin = stdin;
  }

  request(id: number, json: Json): void {
    this.#queue.set(id, json);
    this.#flushSoon();
  }

  /** Returns false if too many posts are waiting already. */
  post(json: Json): boolean {
    if (this.#posts >= MAX_POSTS || this.#postsSize >= MAX_POSTS_SIZE) return false;
    this.#posts++;
    this.#postsSize += json.length;
    // The text is copied, because an id sliced from a server's line would keep that whole line in memory, uncounted.
    this.#queue.set(--this.#lastPostKey, Buffer.from(json, BYTES).toString(BYTES) as Json);
    this.#flushSoon();
    return true;
  }

  /** Returns whether the request was still unwritten. */
  withdraw(id: number): boolean {
    return this.#queue.delete(id);
  }

  unsent(): number[] {
    return [...this.#queue.keys()].filter((key) => key >= 0);
  }

  /** Stops writing. Later requests are still queued, and count as unsent. */
  halt(): void {
    this.#stdin = undefined;
  }

  /** Stops writing, but first writes the waiting posts, because they may cancel calls that are running. */
  finish(): void {
    const stdin = this.#stdin;
    this.halt();
    if (!stdin?.writable) return;
    for (const [key, json] of this.#queue) if (key < 0) stdin.write(`${json}\n`, BYTES);
  }

  readonly #flushSoon = (): void => {
    if (this.#isFlushDue || !this.#stdin || this.#queue.size === 0) return;
    this.#isFlushDue = true;
    endOfTurn.addLast(this.#flush);
  };

  readonly #flush = (): void => {
    this.#isFlushDue = false;
    const stdin = this.#stdin;
    if (!stdin?.writable || stdin.writableLength > 0 || this.#queue.size === 0) return;
    let batch = "";
    let count = 0;
    for (const json of this.#queue.values()) {
      batch += `${json}\n`;
      count++;
      if (batch.length >= BATCH_SIZE) break;
    }
    stdin.write(batch, BYTES, this.#flushSoon);
    // An idle stream writes at once, so an error that is known already means that the system took no byte.
    if (stdin.errored) this.halt();
    else this.#forget(count);
  };

  #forget(count: number): void {
    if (count === this.#queue.size) {
      // A new Map is used, because `clear` would make V8 chain the old table to the new one. See `ChurnMap`.
      this.#queue = new Map();
      this.#posts = 0;
      this.#postsSize = 0;
      return;
    }
    let left = count;
    for (const [key, json] of this.#queue) {
      if (left-- === 0) return;
      this.#queue.delete(key);
      if (key >= 0) continue;
      this.#posts--;
      this.#postsSize -= json.length;
    }
  }
}
