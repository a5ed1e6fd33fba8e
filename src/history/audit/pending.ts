const CHUNK_LENGTH = 8_192;

/** The lines that wait to be written. They are kept as bytes, which the garbage collector need not copy. */
export class PendingLines {
  /** In characters. */
  length = 0;
  #chunks: Buffer[] = [];
  #text = "";

  add(line: string): void {
    this.length += line.length;
    this.#text += line;
    if (this.#text.length >= CHUNK_LENGTH) this.#encode();
  }

  readonly take = (): Buffer => {
    this.#encode();
    const bytes = Buffer.concat(this.#chunks);
    this.#chunks = [];
    this.length = 0;
    return bytes;
  };

  #encode(): void {
    this.#chunks.push(Buffer.from(this.#text));
    this.#text = "";
  }
}
