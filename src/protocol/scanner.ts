import { Fields, slotOf } from "./fields.ts";
import { MAX_DEPTH, SCALAR, SIMPLE_VALUE, STRING_PART } from "./grammar.ts";
import { BYTES, decode, encode, type Json, type Members } from "./json.ts";
import { KEY_PUNCTUATION, knownKeyAt } from "./known-keys.ts";
import type { Outline } from "./outline.ts";

/**
 * The limit over all the objects that one scanner takes apart: envelopes, their params or result, and their `_meta`. A
 * member costs far more memory than its bytes, so a limit on size alone would not do.
 */
export const MAX_MEMBERS = 100_000;

export class JsonError extends Error {}
/** The input may be valid JSON, but has too many members to take apart. */
export class TooManyMembersError extends JsonError {}

const [TAB, LF, CR, SPACE, QUOTE, COMMA, COLON, BACKSLASH] = [0x09, 0x0a, 0x0d, 0x20, 0x22, 0x2c, 0x3a, 0x5c];
const [OPEN_ARRAY, CLOSE_ARRAY, OPEN_OBJECT, CLOSE_OBJECT] = [0x5b, 0x5d, 0x7b, 0x7d];
const START_OF_NULL = 0x6e;

/** A loop wins on short strings, the regular expression engine on long ones. */
const SHORT_RUN = 48;
/** Past this many keys, searching for a duplicate among them would no longer be cheap. */
const FEW_KEYS = 16;
const TOO_DEEP = `it is nested over ${MAX_DEPTH} levels deep`;

/** Checks JSON as strictly as `JSON.parse`, in one pass, and hands out slices of it rather than values. */
export class Scanner {
  readonly #text: string;
  readonly #outline: Outline | undefined;
  #at: number;
  #depth = 0;
  #members = 0;
  #sawLineBreak = false;
  /** The first key that `collect` met twice in one object. */
  duplicateKey: string | undefined;
  /** How many times null or `[]` has been passed over, at any depth. */
  emptyValues = 0;

  /** `outline` is that of `bytes`, or of a text that ends with them. */
  constructor(bytes: string, start = 0, outline?: Outline) {
    this.#outline = outline;
    this.#text = bytes;
    this.#at = start;
  }

  get position(): number {
    return this.#at;
  }

  atObject(): boolean {
    return this.#peek() === OPEN_OBJECT;
  }

  atArray(): boolean {
    return this.#peek() === OPEN_ARRAY;
  }

  get hasOutline(): boolean {
    return this.#outline !== undefined;
  }

  /** Returns a function that makes another scanner at this position. */
  bookmark(): () => Scanner {
    const at = this.#at;
    return () => new Scanner(this.#text, at, this.#outline);
  }

  atEnd(): boolean {
    this.#peek();
    return this.#at >= this.#text.length;
  }

  expectEnd(): void {
    if (!this.atEnd()) this.#fail();
  }

  /** Reads any value. */
  value(): Json {
    this.#peek();
    const start = this.#at;
    const span = this.#outline?.spanAt(this.#text.length - start);
    if (span) {
      this.#at += span.length;
      this.emptyValues += span.emptyValues;
      if (span.flaw === "depth") throw new JsonError(TOO_DEEP);
      if (span.flaw) this.#fail();
    } else if (!this.#skipMatch(SIMPLE_VALUE)) {
      this.#skipValue();
    }
    return this.since(start);
  }

  /** What was read from `start` on. Line breaks between tokens become spaces, so that it fits on one line. */
  since(start: number): Json {
    const slice = this.#text.slice(start, this.#at);
    return (this.#sawLineBreak ? onOneLine(slice) : slice) as Json;
  }

  /** Reads an object into its members. `read` consumes one member's value. Of two equal keys, the last one's counts. */
  collect(read?: (key: string) => Json): Fields {
    const slots: string[] = [];
    let positions: Map<string, number> | undefined;
    for (let more = this.#open(OPEN_OBJECT, CLOSE_OBJECT); more; more = this.#next(CLOSE_OBJECT)) {
      const key = this.#key();
      if (++this.#members > MAX_MEMBERS) throw new TooManyMembersError(`its envelopes have over ${MAX_MEMBERS} keys`);
      if (slots.length === 2 * FEW_KEYS) positions ??= positionsIn(slots);
      const position = positions ? (positions.get(key) ?? -1) : slotOf(slots, key);
      const value = read ? read(key) : this.value();
      if (position === -1) {
        positions?.set(key, slots.length);
        slots.push(key, value);
      } else {
        this.duplicateKey ??= key;
        slots[position + 1] = value;
      }
    }
    return new Fields(slots);
  }

  /** Reads an array of at most `maxItems`. `read` consumes one item. */
  list<T>(maxItems: number, read: () => T): T[] {
    const items: T[] = [];
    for (let more = this.#open(OPEN_ARRAY, CLOSE_ARRAY); more; more = this.#next(CLOSE_ARRAY)) {
      if (items.length >= maxItems) throw new JsonError(`a list has over ${maxItems} items`);
      items.push(read());
    }
    return items;
  }

  /** Reads an array's items as they are asked for. */
  *items(): Generator<Json> {
    for (let more = this.#open(OPEN_ARRAY, CLOSE_ARRAY); more; more = this.#next(CLOSE_ARRAY)) yield this.value();
  }

  /** Reads an object's members as they are asked for. */
  *members(): Generator<[string, Json]> {
    for (let more = this.#open(OPEN_OBJECT, CLOSE_OBJECT); more; more = this.#next(CLOSE_OBJECT))
      yield [this.#key(), this.value()];
  }

  #key(): string {
    this.#peek();
    const start = this.#at;
    const known = knownKeyAt(this.#text, start);
    if (known !== undefined) {
      this.#at += known.length + KEY_PUNCTUATION;
      return known;
    }
    const mayHaveEscape = this.#skipString();
    const end = this.#at;
    this.#expect(COLON);
    // "n\u0061me" is "name" to a server, so it must be to upkeep too.
    if (mayHaveEscape) return encode(decode(this.#text.slice(start, end) as Json)).slice(1, -1);
    return this.#text.slice(start + 1, end - 1);
  }

  #skipValue(): void {
    const first = this.#peek();
    if (first === QUOTE) {
      this.#skipString();
    } else if (first === OPEN_OBJECT) {
      for (let more = this.#open(OPEN_OBJECT, CLOSE_OBJECT); more; more = this.#next(CLOSE_OBJECT)) {
        this.#skipString();
        this.#expect(COLON);
        this.#skipValue();
      }
    } else if (first === OPEN_ARRAY) {
      let more = this.#open(OPEN_ARRAY, CLOSE_ARRAY);
      if (!more) this.emptyValues++;
      for (; more; more = this.#next(CLOSE_ARRAY)) this.#skipValue();
    } else {
      if (first === START_OF_NULL) this.emptyValues++;
      if (!this.#skipMatch(SCALAR)) this.#fail();
    }
  }

  /** Returns whether the string may have an escape. */
  #skipString(): boolean {
    this.#expect(QUOTE);
    const text = this.#text;
    const limit = Math.min(this.#at + SHORT_RUN, text.length);
    let at = this.#at;
    for (; at < limit; at++) {
      const code = text.charCodeAt(at);
      if (code === QUOTE) {
        this.#at = at + 1;
        return false;
      }
      if (code === BACKSLASH || code < SPACE) break;
    }
    this.#at = at;
    while (text.charCodeAt(this.#at) !== QUOTE) {
      const before = this.#at;
      this.#skipMatch(STRING_PART);
      if (this.#at === before) this.#fail();
    }
    this.#at++;
    return true;
  }

  /** Enters a container, and returns whether it has content. */
  #open(opener: number, closer: number): boolean {
    this.#expect(opener);
    if (this.#peek() === closer) {
      this.#at++;
      return false;
    }
    if (++this.#depth > MAX_DEPTH) throw new JsonError(TOO_DEEP);
    return true;
  }

  /** Passes a comma and returns true, or leaves the container. */
  #next(closer: number): boolean {
    if (this.#peek() === COMMA) {
      this.#at++;
      return true;
    }
    this.#expect(closer);
    this.#depth--;
    return false;
  }

  /** Skips white space, and returns the next byte, or -1 at the end. */
  #peek(): number {
    const text = this.#text;
    for (; this.#at < text.length; this.#at++) {
      const code = text.charCodeAt(this.#at);
      if (code === LF || code === CR) this.#sawLineBreak = true;
      else if (code !== SPACE && code !== TAB) return code;
    }
    return -1;
  }

  #expect(code: number): void {
    if (this.#peek() !== code) this.#fail();
    this.#at++;
  }

  /** Moves past a match of the pattern, and returns false if none begins here. */
  #skipMatch(pattern: RegExp): boolean {
    pattern.lastIndex = this.#at;
    if (!pattern.test(this.#text)) return false;
    this.#at = pattern.lastIndex;
    return true;
  }

  #fail(): never {
    throw new JsonError(this.#at < this.#text.length ? `unexpected character at byte ${this.#at}` : "it ends too soon");
  }
}

const positionsIn = (slots: readonly string[]) => new Map(new Fields(slots).keys().map((key, at) => [key, 2 * at]));

/** Avoids `replace`, which takes over a hundred bytes of memory for each match. */
function onOneLine(bytes: string): string {
  if (!bytes.includes("\n") && !bytes.includes("\r")) return bytes;
  const copy = Buffer.from(bytes, BYTES);
  for (let at = 0; at < copy.length; at++) if (copy[at] === LF || copy[at] === CR) copy[at] = SPACE;
  return copy.toString(BYTES);
}

/** Whether a value is null or `[]`, which other languages write for an empty object. */
export const isEmptyValue = (json: Json): boolean => json === "null" || (json[0] === "[" && /^\[\s*\]$/.test(json));

/**
 * The members of an object; none for any other value, or for a payload with more than `MAX_MEMBERS`. `scanner` is one
 * that stands at that object.
 */
export function membersOf(json: Json | undefined, scanner?: Scanner): Members {
  try {
    return new Map(json?.[0] === "{" ? (scanner ?? new Scanner(json)).collect() : []);
  } catch (error) {
    if (error instanceof TooManyMembersError) return new Map();
    throw error;
  }
}

/** The items of an array, or undefined for any other value. */
export function itemsOf(json: Json | undefined, maxItems: number): Json[] | undefined {
  if (json?.[0] !== "[") return undefined;
  const scanner = new Scanner(json);
  return scanner.list(maxItems, () => scanner.value());
}

/** The first items of an array, read as they are asked for. Any other value has none. */
export function* eachItem(json: Json | undefined, maxItems = Infinity): Generator<Json> {
  if (json?.[0] !== "[" || maxItems <= 0) return;
  let count = 0;
  for (const item of new Scanner(json).items()) {
    yield item;
    if (++count >= maxItems) return;
  }
}

/** The most values that are parsed in one piece. That is far past what any model can be given, or any peer declares. */
export const MAX_VALUES = 200_000;

/** For what upkeep reads of a peer's message for its own use. A value that is too large counts as absent. */
export const withinLimit = (json: Json | undefined): Json | undefined =>
  json !== undefined && hasMoreValues(json, MAX_VALUES) ? undefined : json;

const UP_TO_STRUCTURE = /[^"[{,]*/y;

/** Whether valid JSON has more than about `limit` values. The rest is not read. */
export function hasMoreValues(json: Json, limit: number): boolean {
  if (json.length <= limit) return false;
  for (let at = 0, count = 0; at < json.length; at++) {
    if (json.charCodeAt(at) === QUOTE) {
      const scanner = new Scanner(json, at);
      scanner.value();
      at = scanner.position;
    }
    UP_TO_STRUCTURE.lastIndex = at;
    UP_TO_STRUCTURE.test(json);
    at = UP_TO_STRUCTURE.lastIndex;
    if (json.charCodeAt(at) === QUOTE) at--;
    else if (++count > limit) return true;
  }
  return false;
}
