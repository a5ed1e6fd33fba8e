const CHUNK_LENGTH = 8_192;
const MAX_BYTES_A_CHARACTER = 3;
const MAX_REUSED_BYTES = 2 * 2 ** 20;
const NONE = Buffer.alloc(0);

/**
 * The lines that wait to be written. They are kept as bytes, in two buffers that take turns. New memory for each batch
 * would live just long enough to need a full garbage collection.
 */
export class PendingLines {
  /** In characters. */
  length = 0;
  #text = "";
  #buffer = NONE;
  #used = 0;
  #taken = NONE;
  #spare = NONE;

  add(line: string): void {
    this.length += line.length;
    this.#text += line;
    if (this.#text.length >= CHUNK_LENGTH) this.#encode();
  }

  /** The bytes stay as they are until `release` is called. */
  readonly take = (): Buffer => {
    this.#encode();
    const bytes = this.#buffer.subarray(0, this.#used);
    [this.#taken, this.#buffer, this.#spare] = [this.#buffer, this.#spare, NONE];
    this.length = this.#used = 0;
    return bytes;
  };

  /** The bytes that were last taken are no longer needed. */
  release(): void {
    if (this.#taken.length <= MAX_REUSED_BYTES) this.#spare = this.#taken;
    this.#taken = NONE;
  }

  #encode(): void {
    const needed = this.#used + MAX_BYTES_A_CHARACTER * this.#text.length;
    if (needed > this.#buffer.length) {
      const larger = Buffer.allocUnsafeSlow(2 * needed);
      this.#buffer.copy(larger, 0, 0, this.#used);
      this.#buffer = larger;
    }
    this.#used += this.#buffer.write(this.#text, this.#used);
    this.#text = "";
  }
}
