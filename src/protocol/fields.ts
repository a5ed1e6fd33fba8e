import type { Json } from "./json.ts";

/**
 * A few members of an object, in order. Every message has several of these, and at that size a search through two
 * arrays beats a Map, which has to hash each key and is dear to copy.
 */
export class Fields {
  static readonly NONE = new Fields([], []);

  readonly #keys: readonly string[];
  readonly #values: readonly Json[];

  constructor(keys: readonly string[], values: readonly Json[]) {
    this.#keys = keys;
    this.#values = values;
  }

  get size(): number {
    return this.#keys.length;
  }

  /** The members as they stand between an object's braces. */
  get text(): string {
    let text = "";
    for (let at = 0; at < this.#keys.length; at++)
      text += `${at === 0 ? '"' : ',"'}${this.#keys[at]}":${this.#values[at]}`;
    return text;
  }

  keys(): readonly string[] {
    return this.#keys;
  }

  values(): readonly Json[] {
    return this.#values;
  }

  has(key: string): boolean {
    return this.#indexOf(key) !== -1;
  }

  get(key: string): Json | undefined {
    const at = this.#indexOf(key);
    return at === -1 ? undefined : this.#values[at];
  }

  /** Returns a copy with the key set, or removed if `value` is undefined. Returns this object if nothing changes. */
  with(key: string, value: Json | undefined): Fields {
    const at = this.#indexOf(key);
    if (at === -1) return value === undefined ? this : new Fields([...this.#keys, key], [...this.#values, value]);
    if (value === undefined) return new Fields(this.#keys.toSpliced(at, 1), this.#values.toSpliced(at, 1));
    return value === this.#values[at] ? this : new Fields(this.#keys, this.#values.with(at, value));
  }

  without(unwanted: readonly string[]): Fields {
    const keys: string[] = [];
    const values: Json[] = [];
    this.#keys.forEach((key, at) => {
      if (unwanted.includes(key)) return;
      keys.push(key);
      values.push(this.#values[at] as Json);
    });
    return keys.length === this.size ? this : new Fields(keys, values);
  }

  *[Symbol.iterator](): Iterator<[string, Json]> {
    for (const [at, key] of this.#keys.entries()) yield [key, this.#values[at] as Json];
  }

  #indexOf(key: string): number {
    for (let at = 0; at < this.#keys.length; at++) if (this.#keys[at] === key) return at;
    return -1;
  }
}
