import type { Json } from "./json.ts";

/**
 * A few members of an object, in order. Every message has several of these, and at that size a search through an
 * array beats a Map, which has to hash each key and is dear to copy.
 */
export class Fields {
  static readonly NONE = new Fields([]);

  /** Each key is followed by its value, so that an edit copies only one array. */
  readonly #slots: readonly string[];

  constructor(slots: readonly string[]) {
    this.#slots = slots;
  }

  get size(): number {
    return this.#slots.length / 2;
  }

  /** The length of all the values together. */
  get valueLength(): number {
    let length = 0;
    for (let at = 1; at < this.#slots.length; at += 2) length += (this.#slots[at] as Json).length;
    return length;
  }

  /** The members as they stand between an object's braces. */
  get text(): string {
    const slots = this.#slots;
    let text = "";
    for (let at = 0; at < slots.length; at += 2) text += `${at === 0 ? '"' : ',"'}${slots[at]}":${slots[at + 1]}`;
    return text;
  }

  keys(): string[] {
    const keys: string[] = [];
    for (let at = 0; at < this.#slots.length; at += 2) keys.push(this.#slots[at] as string);
    return keys;
  }

  has(key: string): boolean {
    return slotOf(this.#slots, key) !== -1;
  }

  get(key: string): Json | undefined {
    const at = slotOf(this.#slots, key);
    return at === -1 ? undefined : (this.#slots[at + 1] as Json);
  }

  /** Returns a copy with the key set, or removed if `value` is undefined. Returns this object if nothing changes. */
  with(key: string, value: Json | undefined): Fields {
    const slots = this.#slots;
    const at = slotOf(slots, key);
    if (at === -1) return value === undefined ? this : new Fields(slots.toSpliced(slots.length, 0, key, value));
    if (value === undefined) return new Fields(slots.toSpliced(at, 2));
    return value === slots[at + 1] ? this : new Fields(slots.with(at + 1, value));
  }

  without(unwanted: readonly string[]): Fields {
    const slots = this.#slots;
    const kept: string[] = [];
    for (let at = 0; at < slots.length; at += 2) {
      const key = slots[at] as string;
      if (!unwanted.includes(key)) kept.push(key, slots[at + 1] as Json);
    }
    return kept.length === slots.length ? this : new Fields(kept);
  }

  *[Symbol.iterator](): Iterator<[string, Json]> {
    const slots = this.#slots;
    for (let at = 0; at < slots.length; at += 2) yield [slots[at] as string, slots[at + 1] as Json];
  }
}

/** Where a key stands among alternating keys and values, or -1. */
export function slotOf(slots: readonly string[], key: string): number {
  for (let at = 0; at < slots.length; at += 2) if (slots[at] === key) return at;
  return -1;
}
