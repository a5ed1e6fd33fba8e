import type { Transform } from "node:stream";
import zlib from "node:zlib";
import type { Fault } from "../../lifecycle/cause.ts";
import { tooLarge } from "../unreadable.ts";

/** Each coding holds a decoder's memory, and multiplies what a few bytes can expand to. */
const MAX_CODINGS = 5;
/** How far past one message the network may run ahead of the decoder. */
const MAX_BACKLOG = 16 * 2 ** 20;
const CHUNK_SIZE = 65_536;
/** The low bits of a zlib header's first byte, with which raw deflate data never begins. */
const ZLIB_METHOD = 0x08;
const NO_BYTES = Buffer.alloc(0);

/** Node has it from 22.15 on. */
const { createZstdDecompress } = zlib as { createZstdDecompress?: (options: zlib.ZlibOptions) => Transform };

export interface DecoderEvents {
  data(chunk: Buffer): void;
  /** All the input has been decoded. `truncated` is set if it stopped before the end of the compressed data. */
  ended(truncated?: Fault): void;
  failed(fault: Fault): void;
}

/** Decompresses one response body as it arrives, in small chunks, so that its reader can stop it at any size. */
export class ContentDecoder {
  /** In the order in which they are undone. */
  readonly #codings: readonly string[];
  readonly #origin: string;
  readonly #maxMessageSize: number;
  readonly #streams: Transform[] = [];
  #events: DecoderEvents | undefined;

  constructor(codings: readonly string[], origin: string, maxMessageSize: number, events: DecoderEvents) {
    this.#codings = codings.toReversed();
    this.#origin = origin;
    this.#maxMessageSize = maxMessageSize;
    this.#events = events;
  }

  write(chunk: Buffer): void {
    if (!this.#events || chunk.length === 0) return;
    const [first] = this.#streams;
    if (!first) this.#openNext(chunk);
    else if (first.writableLength <= this.#maxMessageSize + MAX_BACKLOG) first.write(chunk);
    else this.#finish()?.failed(tooLarge(this.#maxMessageSize));
  }

  end(): void {
    this.#endStream(0);
  }

  destroy(): void {
    this.#finish();
  }

  /** A stream is opened with its first bytes, because an empty body needs none, and deflate has two forms. */
  #openNext(start: Buffer): Transform | undefined {
    const index = this.#streams.length;
    const isLast = index === this.#codings.length - 1;
    const stream = this.#codings.length > MAX_CODINGS ? undefined : decompressor(this.#codings[index], start, isLast);
    if (!stream) {
      this.#finish()?.failed(this.#unsupported());
      return undefined;
    }
    this.#streams.push(stream);
    stream.on("error", (error: NodeJS.ErrnoException) => {
      const fault = this.#damaged(error);
      if (error.code === "Z_BUF_ERROR") this.#finish()?.ended(fault);
      else this.#finish()?.failed(fault);
    });
    stream.on("end", () => this.#endStream(index + 1));
    if (isLast) {
      stream.on("data", (chunk) => this.#events?.data(chunk));
    } else {
      stream.once("data", (chunk) => {
        const next = this.#events && this.#openNext(chunk);
        if (next) stream.pipe(next, { end: false });
      });
    }
    stream.write(start);
    return stream;
  }

  #endStream(index: number): void {
    const stream = this.#streams[index];
    // If the end is queued beside a truncated last chunk, zlib drops that chunk's output.
    if (stream) stream.write(NO_BYTES, () => stream.end());
    else this.#finish()?.ended();
  }

  /** Returns the listener the first time, for its last call. */
  #finish(): DecoderEvents | undefined {
    const events = this.#events;
    this.#events = undefined;
    for (const stream of this.#streams) stream.destroy();
    return events;
  }

  #damaged(error: Error): Fault {
    return {
      kind: "protocol",
      message: `${this.#origin} sent a damaged ${this.#codings.toReversed().join(", ")} body: ${error.message}`,
      hint: "Check that the server, or the proxy in front of it, sends what its Content-Encoding header says.",
    };
  }

  #unsupported(): Fault {
    const how =
      this.#codings.length > MAX_CODINGS ? `over ${MAX_CODINGS} times` : "with zstd, which needs Node 22.15 or later";
    return {
      kind: "protocol",
      message: `${this.#origin} compressed its response ${how}`,
      hint: "Have the server, or the proxy in front of it, heed Accept-Encoding.",
    };
  }
}

/** Only the last stream reports truncation. An error in an earlier one would discard what it has yet to pass on. */
function decompressor(coding: string | undefined, start: Buffer, isLast: boolean): Transform | undefined {
  const { BROTLI_OPERATION_FLUSH, Z_SYNC_FLUSH } = zlib.constants;
  const options = (flush: number) => ({ chunkSize: CHUNK_SIZE, ...(!isLast && { finishFlush: flush }) });
  if (coding === "br") return zlib.createBrotliDecompress(options(BROTLI_OPERATION_FLUSH));
  if (coding === "zstd") return createZstdDecompress?.({ chunkSize: CHUNK_SIZE });
  if (coding === "gzip") return zlib.createGunzip(options(Z_SYNC_FLUSH));
  const hasHeader = (start.readUInt8() & 0x0f) === ZLIB_METHOD;
  return (hasHeader ? zlib.createInflate : zlib.createInflateRaw)(options(Z_SYNC_FLUSH));
}
