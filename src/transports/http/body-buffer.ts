import { bytesOf } from "../../protocol/json.ts";

const EMPTY: Buffer = Buffer.alloc(0);

/** Gathers a response body up to a limit, in linear time and space however it is chunked. */
export class BodyBuffer {
  readonly #maxSize: number;
  #buffer = EMPTY;
  #size = 0;

  constructor(maxSize: number) {
    this.#maxSize = maxSize;
  }

  /** Returns false, and keeps nothing of the chunk, if it would pass the limit. */
  push(chunk: Buffer): boolean {
    const size = this.#size + chunk.length;
    if (size > this.#maxSize) return false;
    if (this.#size === 0) {
      // Most bodies are one chunk, which needs no copy.
      this.#buffer = chunk;
    } else {
      if (size > this.#buffer.length) this.#grow(Math.min(size * 2, this.#maxSize));
      chunk.copy(this.#buffer, this.#size);
    }
    this.#size = size;
    return true;
  }

  bytes(): string {
    return bytesOf(this.#buffer.subarray(0, this.#size));
  }

  #grow(capacity: number): void {
    const larger = Buffer.allocUnsafe(capacity);
    this.#buffer.copy(larger, 0, 0, this.#size);
    this.#buffer = larger;
  }
}
