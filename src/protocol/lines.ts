import { OUTLINE_FROM_SIZE, Outline } from "./outline.ts";

const LF = 0x0a;
/** How much of each end of an oversized line is kept, to find the id in it. */
const EDGE_SIZE = 512;
/** Many small chunks cost far more memory than their bytes, so a run of them is joined into one. */
const MAX_LOOSE_CHUNKS = 1_024;

export interface LineEvents {
  /** A line without its LF. A large one has an outline. */
  line(line: Buffer, outline?: Outline): void;
  /** A line has just passed the limit; its end may never come. */
  overflow(head: Buffer): void;
  /** The line that passed the limit has ended. */
  overflowEnd?(tail: Buffer): void;
}

/** Splits a byte stream at LF, in linear time however it is chunked, and never holds more than `maxSize` of a line. */
export class LineSplitter {
  readonly #maxSize: number;
  readonly #events: LineEvents;
  #joined: Buffer[] = [];
  #loose: Buffer[] = [];
  #size = 0;
  #outline: Outline | undefined;
  /** Set while the rest of an oversized line is being dropped. */
  #tail: Buffer | undefined;

  constructor(maxSize: number, events: LineEvents) {
    this.#maxSize = maxSize;
    this.#events = events;
  }

  push(chunk: Buffer): void {
    let start = 0;
    while (start < chunk.length) {
      const end = chunk.indexOf(LF, start);
      if (end === -1) {
        this.#append(chunk.subarray(start));
        return;
      }
      const piece = chunk.subarray(start, end);
      start = end + 1;
      if (this.#size === 0 && !this.#tail && piece.length <= this.#maxSize) {
        this.#events.line(piece);
      } else {
        this.#append(piece);
        this.flush();
      }
    }
  }

  /** Ends the line under way, as when the stream ends without a last LF. */
  flush(): void {
    const tail = this.#tail;
    this.#tail = undefined;
    if (tail) {
      this.#events.overflowEnd?.(tail);
    } else if (this.#size > 0) {
      const outline = this.#outline;
      const line = Buffer.concat(this.#take());
      this.#events.line(line, outline?.end(line));
    }
  }

  #append(piece: Buffer): void {
    if (this.#tail) {
      this.#tail = lastBytes([this.#tail, piece]);
      return;
    }
    this.#loose.push(piece);
    this.#size += piece.length;
    if (this.#size > this.#maxSize) {
      const headSize = Math.min(this.#size, EDGE_SIZE);
      const pieces = this.#take();
      this.#tail = lastBytes(pieces.slice(-EDGE_SIZE));
      this.#events.overflow(Buffer.concat(pieces, headSize));
      return;
    }
    if (this.#outline) this.#outline.push(piece);
    else if (this.#size > OUTLINE_FROM_SIZE) this.#outline = new Outline([...this.#joined, ...this.#loose]);
    if (this.#loose.length >= MAX_LOOSE_CHUNKS) {
      this.#joined.push(Buffer.concat(this.#loose));
      this.#loose = [];
    }
  }

  #take(): Buffer[] {
    const pieces = this.#joined.concat(this.#loose);
    this.#joined = [];
    this.#loose = [];
    this.#size = 0;
    this.#outline = undefined;
    return pieces;
  }
}

function lastBytes(pieces: readonly Buffer[]): Buffer {
  return Buffer.concat(pieces.map((piece) => piece.subarray(-EDGE_SIZE))).subarray(-EDGE_SIZE);
}
