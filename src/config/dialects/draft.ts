import { KeyError, type KeyPath } from "../error.ts";
import { isObject } from "../schema.ts";

/** An entry, as it was found in a file. */
export interface WrittenEntry {
  readonly name: string;
  readonly path: KeyPath;
  readonly raw: unknown;
  /** The project's folder, for an entry of a project's config. */
  readonly project?: string;
}

/** Converts a client's value to upkeep's, or returns undefined to drop it. `expected` completes "it must be …". */
export type Convert = (value: unknown, refuse: (expected: string) => undefined) => unknown;

/**
 * An entry that is being translated to upkeep's format. It records where each key came from, so that errors can name
 * the original key.
 */
export class Draft {
  readonly written: WrittenEntry;
  /** The entry's keys. They start as a copy of what was written. */
  readonly keys: Record<string, unknown>;
  /** The client's own keys that the dialect has looked up, whether or not this entry has them. */
  readonly knownKeys = new Set<string>();
  /** Values for `env` and `headers` that already use upkeep's placeholder syntax. */
  readonly references: { key: "env" | "headers"; name: string; text: string; from: KeyPath }[] = [];
  /** The first error found. Its path is relative to the entry as it was written. */
  error: KeyError | undefined;
  readonly #origins: (readonly [to: KeyPath, from: KeyPath])[] = [];

  constructor(written: WrittenEntry) {
    this.written = written;
    this.keys = Object.assign(Object.create(null), written.raw);
  }

  /** Removes a key and returns its value. Null counts as absent. */
  take(key: string, convert?: Convert): unknown {
    const value = this.keys[key] ?? undefined;
    this.knownKeys.add(key);
    delete this.keys[key];
    if (value === undefined || !convert) return value;
    return convert(value, (expected) =>
      this.refuse([key], `must be ${expected}`, "Correct the value, or remove the key."),
    );
  }

  /** Sets a key or a nested key, unless it has a value already. This lets upkeep's own keys override a client's. */
  put(to: readonly [string] | readonly [string, string], value: unknown, from: KeyPath = []): void {
    const [key, inner] = to;
    const present = this.keys[key] ?? undefined;
    if (value === undefined) return;
    if (inner === undefined) {
      if (present !== undefined) return;
      this.keys[key] = value;
    } else {
      if (present !== undefined && (!isObject(present) || Object.hasOwn(present, inner))) return;
      this.keys[key] = { ...present, [inner]: value };
    }
    this.recordOrigin(to, this.origin(from));
  }

  /** Records where a key was written. */
  recordOrigin(to: KeyPath, from: KeyPath): void {
    this.#origins.unshift([to, from]);
  }

  move(from: string, to: string | readonly [string, string], convert?: Convert): void {
    this.put(typeof to === "string" ? [to] : to, this.take(from, convert), [from]);
  }

  /** Moves the keys of a nested object up into the entry. */
  lift(from: string, names: Readonly<Record<string, string>>): void {
    const nested = this.keys[from];
    if (!isObject(nested)) return;
    this.take(from);
    for (const [inner, to] of Object.entries(names)) this.put([to], nested[inner] ?? undefined, [from, inner]);
  }

  /** Renames the keys of a nested object. */
  renameWithin(key: string, names: Readonly<Record<string, string>>): void {
    const nested = this.keys[key];
    if (!isObject(nested)) return;
    this.keys[key] = Object.fromEntries(Object.entries(nested).filter(([inner]) => !Object.hasOwn(names, inner)));
    for (const [inner, to] of Object.entries(names)) this.put([key, to], nested[inner] ?? undefined, [key, inner]);
  }

  disable(): void {
    this.keys.enabled = false;
  }

  refuse(path: KeyPath, message: string, hint: string): undefined {
    this.error ??= new KeyError(path, message, hint);
    return undefined;
  }

  /** Returns the original path of a key of the translated entry. */
  origin(path: KeyPath): KeyPath {
    const [to = [], from = []] =
      this.#origins.find(([moved]) => moved.every((key, depth) => path[depth] === key)) ?? [];
    return [...from, ...path.slice(to.length)];
  }
}
