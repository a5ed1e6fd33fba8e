// Reads and compares parsed config values, whichever parser produced them.
import type { KeyPath } from "../config/error.ts";
import { isObject } from "../config/schema.ts";
import { type Placeholder, placeholdersIn } from "../config/variables/placeholders.ts";

export type Fields = Readonly<Record<string, unknown>>;

export const fieldsOf = (value: unknown): Fields => (isObject(value) ? value : {});

export function valueAt(root: unknown, path: KeyPath): unknown {
  return path.reduce((value, key) => new Map(Object.entries(value ?? {})).get(String(key)), root);
}

/** Returns a copy of `root` that has `value` at `path`. */
export function withValueAt(root: unknown, [key, ...rest]: KeyPath, value: unknown): unknown {
  if (key === undefined) return value;
  const inner = withValueAt(valueAt(root, [key]), rest, value);
  return Array.isArray(root) ? root.with(Number(key), inner) : { ...fieldsOf(root), [key]: inner };
}

/** Compares deeply, and ignores the order of keys, prototypes and undefined values. */
export const isSame = (a: unknown, b: unknown): boolean => canonical(a) === canonical(b);

/** Returns the keys that differ, with their values in `after`. A removed key has the value undefined. */
export function changesBetween(before: Fields, after: Fields): Map<string, unknown> {
  const keys = Object.keys({ ...after, ...before });
  const changed = keys.filter((key) => !isSame(valueAt(before, [key]), valueAt(after, [key])));
  return new Map(changed.map((key) => [key, valueAt(after, [key])]));
}

export function without(fields: Fields, keys: readonly string[]): Fields {
  return Object.fromEntries(Object.entries(fields).filter(([key]) => !keys.includes(key)));
}

export const unlessEmpty = <T extends object>(value: T): T | undefined =>
  Object.keys(value).length > 0 ? value : undefined;

/** Returns every string in a value, at any depth. */
export function stringsIn(value: unknown): string[] {
  if (typeof value === "string") return [value];
  return typeof value === "object" && value !== null ? Object.values(value).flatMap(stringsIn) : [];
}

export const placeholdersOf = (entry: Fields): Placeholder[] => stringsIn(entry).flatMap(placeholdersIn);

function canonical(root: unknown): string | undefined {
  return JSON.stringify(root, (_, value: unknown) => {
    if (typeof value === "bigint") return String(value);
    return isObject(value) ? Object.fromEntries(Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1))) : value;
  });
}
