import { bytesOf } from "../../protocol/json.ts";
import { OUTLINE_FROM_SIZE, Outline } from "../../protocol/outline.ts";

const EMPTY: Buffer = Buffer.alloc(0);

/** Gathers a response body up to a limit, in linear time and space however it is chunked. */
export class BodyBuffer {
  readonly #maxSize: number;
  #buffer = EMPTY;
  #size = 0;
  #outline: Outline | undefined;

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
    if (this.#outline) this.#outline.push(this.#buffer.subarray(this.#size, size));
    else if (size > OUTLINE_FROM_SIZE) this.#outline = new Outline([this.#buffer.subarray(0, size)]);
    this.#size = size;
    return true;
  }

  bytes(): string {
    return bytesOf(this.#buffer.subarray(0, this.#size));
  }

  /** Call it once the body has ended. */
  outline(): Outline | undefined {
    return this.#outline?.end(this.#buffer.subarray(0, this.#size));
  }

  #grow(capacity: number): void {
    const larger = Buffer.allocUnsafe(capacity);
    this.#buffer.copy(larger, 0, 0, this.#size);
    this.#buffer = larger;
  }
}
