// Checking 64 MB of dense JSON takes about a second. So a large message is checked chunk by chunk as it arrives, and the
// scanner then jumps over the values that are known to be sound.
import { isUtf8 } from "node:buffer";
import { MAX_DEPTH, SCALAR, STRING_PART } from "./grammar.ts";
import { BYTES } from "./json.ts";

/** A message of up to this size is simply scanned. */
export const OUTLINE_FROM_SIZE = 2 ** 20;
/** The scanner goes no deeper than into a batch, an envelope, its params and their `_meta`. */
const NOTED_DEPTH = 4;
const MIN_NOTED_SIZE = 512;
/** A number or an escape that a chunk has cut is read again with the next one, if it is no longer than this. */
const MAX_CARRIED = 1_024;
const UNFINISHED_SCALAR = /[\w.+-]*$/y;
const LONGEST_ESCAPE = "\\u0000".length;

const [TAB, LF, CR, SPACE, QUOTE, COMMA, COLON] = [0x09, 0x0a, 0x0d, 0x20, 0x22, 0x2c, 0x3a];
const [OPEN_ARRAY, CLOSE_ARRAY, OPEN_OBJECT, CLOSE_OBJECT] = [0x5b, 0x5d, 0x7b, 0x7d];
const START_OF_NULL = 0x6e;

/** What is known of the value that begins at some position. */
export interface Span {
  /** For a value with a flaw, this reaches to where it fails. */
  readonly length: number;
  readonly flaw: "syntax" | "depth" | undefined;
  /** How many times it holds null or `[]`. */
  readonly emptyValues: number;
}

type Expected = "root" | "value" | "first item" | "key" | "first key" | "colon" | "comma" | "string" | "nothing";

/** The extents of the large values near the top of a text. Whatever comes before an object or array is passed over. */
export class Outline {
  readonly #spans = new Map<number, Span>();
  readonly #minSize: number;
  /** The closing bracket of each open container. */
  readonly #closers: number[] = [];
  /** By depth, where each open value began, and the count of empty values then. */
  readonly #starts: number[] = [];
  readonly #emptyValuesBefore: number[] = [];
  #expected: Expected = "root";
  #isInKey = false;
  #emptyValues = 0;
  #carried = "";
  #size = 0;
  /** The position of the text that is being read. */
  #base = 0;

  constructor(chunks: readonly Buffer[], minSize = MIN_NOTED_SIZE) {
    this.#minSize = minSize;
    for (const chunk of chunks) this.push(chunk);
  }

  /** Line breaks between tokens become spaces in `chunk` itself, so that no value has to be copied to fit on a line. */
  push(chunk: Buffer): void {
    const shift = this.#carried.length;
    const text = this.#carried + chunk.toString(BYTES);
    this.#base = this.#size - shift;
    this.#size += chunk.length;
    this.#carried = "";
    for (let at = 0; at < text.length && this.#expected !== "nothing"; ) {
      const code = text.charCodeAt(at);
      if (this.#expected === "string") {
        at = this.#readString(text, at);
      } else if (code === SPACE || code === TAB) {
        at++;
      } else if (code === LF || code === CR) {
        if (this.#expected !== "root") chunk[at - shift] = SPACE;
        at++;
      } else {
        at = this.#readToken(text, at, code);
      }
    }
  }

  /** Takes all the chunks joined. Returns undefined if they are not UTF-8, since repairing that moves every position. */
  end(whole: Buffer): Outline | undefined {
    if (this.#expected !== "nothing") this.#fail(this.#size - this.#base);
    return isUtf8(whole) ? this : undefined;
  }

  /** Positions count from the end, so they hold for a text whose beginning has been cut off. */
  spanAt(fromEnd: number): Span | undefined {
    return this.#spans.get(this.#size - fromEnd);
  }

  /** Like the other readers, it returns the position at which to go on. */
  #readToken(text: string, at: number, code: number): number {
    const expected = this.#expected;
    const closer = this.#closers[this.#closers.length - 1];
    if (expected === "root")
      return code === OPEN_OBJECT || code === OPEN_ARRAY ? this.#readValue(text, at, code) : at + 1;
    if (code === closer && (expected === "comma" || expected === "first key" || expected === "first item")) {
      if (expected === "first item") this.#emptyValues++;
      this.#closers.pop();
      return this.#endValue(at + 1);
    }
    if (this.#closers.length > MAX_DEPTH) return this.#fail(at, "depth");
    if (expected === "value" || expected === "first item") return this.#readValue(text, at, code);
    if (expected === "comma" && code === COMMA) {
      this.#expected = closer === CLOSE_ARRAY ? "value" : "key";
    } else if (expected === "colon" && code === COLON) {
      this.#expected = "value";
    } else if ((expected === "key" || expected === "first key") && code === QUOTE) {
      this.#expected = "string";
      this.#isInKey = true;
    } else {
      return this.#fail(at);
    }
    return at + 1;
  }

  #readValue(text: string, at: number, code: number): number {
    const depth = this.#closers.length;
    if (depth <= NOTED_DEPTH) {
      this.#starts[depth] = this.#base + at;
      this.#emptyValuesBefore[depth] = this.#emptyValues;
    }
    if (code === QUOTE) {
      this.#expected = "string";
      this.#isInKey = false;
    } else if (code !== OPEN_OBJECT && code !== OPEN_ARRAY) {
      return this.#readScalar(text, at, code);
    } else {
      this.#closers.push(code === OPEN_ARRAY ? CLOSE_ARRAY : CLOSE_OBJECT);
      this.#expected = code === OPEN_ARRAY ? "first item" : "first key";
    }
    return at + 1;
  }

  #readScalar(text: string, at: number, code: number): number {
    UNFINISHED_SCALAR.lastIndex = at;
    if (text.length - at <= MAX_CARRIED && UNFINISHED_SCALAR.test(text)) return this.#carry(text, at);
    SCALAR.lastIndex = at;
    if (!SCALAR.test(text)) return this.#fail(at);
    if (code === START_OF_NULL) this.#emptyValues++;
    if (SCALAR.lastIndex - at < MAX_CARRIED / 2) return this.#endValue(SCALAR.lastIndex);
    // So long a number may go on in the next chunk.
    this.#expected = "nothing";
    return at;
  }

  #readString(text: string, at: number): number {
    STRING_PART.lastIndex = at;
    STRING_PART.test(text);
    const end = STRING_PART.lastIndex;
    if (text.charCodeAt(end) !== QUOTE) {
      if (end > at) return end;
      return text.length - at < LONGEST_ESCAPE ? this.#carry(text, at) : this.#fail(at);
    }
    if (!this.#isInKey) return this.#endValue(end + 1);
    this.#expected = "colon";
    return end + 1;
  }

  #carry(text: string, at: number): number {
    this.#carried = text.slice(at);
    return text.length;
  }

  #endValue(end: number): number {
    const depth = this.#closers.length;
    if (depth <= NOTED_DEPTH) this.#note(depth, end);
    this.#expected = depth === 0 ? "root" : "comma";
    return end;
  }

  #fail(at: number, flaw: Span["flaw"] = "syntax"): number {
    for (let depth = 0; depth < this.#closers.length && depth <= NOTED_DEPTH; depth++) this.#note(depth, at, flaw);
    this.#closers.length = 0;
    // What failed may have been a log line's bracket, with a message after it.
    this.#expected = "root";
    return at;
  }

  #note(depth: number, end: number, flaw?: Span["flaw"]): void {
    const start = this.#starts[depth] ?? 0;
    const length = this.#base + end - start;
    if (length < this.#minSize) return;
    this.#spans.set(start, { length, flaw, emptyValues: this.#emptyValues - (this.#emptyValuesBefore[depth] ?? 0) });
  }
}
