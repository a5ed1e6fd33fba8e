// Parsed config values, whichever parser made them.
import type { KeyPath } from "../config/error.ts";
import { isObject } from "../config/schema.ts";
import { type Placeholder, placeholdersIn } from "../config/variables/placeholders.ts";

export type Fields = Readonly<Record<string, unknown>>;

export const fieldsOf = (value: unknown): Fields => (isObject(value) ? value : {});

export function valueAt(root: unknown, path: KeyPath): unknown {
  return path.reduce((value, key) => new Map(Object.entries(value ?? {})).get(String(key)), root);
}

/** A copy in which `path` leads to `value`. */
export function withValueAt(root: unknown, [key, ...rest]: KeyPath, value: unknown): unknown {
  if (key === undefined) return value;
  const inner = withValueAt(valueAt(root, [key]), rest, value);
  return Array.isArray(root) ? root.with(Number(key), inner) : { ...fieldsOf(root), [key]: inner };
}

/** The order of keys, prototypes and undefined values make no difference. */
export const isSame = (a: unknown, b: unknown): boolean => canonical(a) === canonical(b);

/** The keys in which `after` differs, with their values there. */
export function changesBetween(before: Fields, after: Fields): Map<string, unknown> {
  const keys = Object.keys({ ...after, ...before });
  const changed = keys.filter((key) => !isSame(valueAt(before, [key]), valueAt(after, [key])));
  return new Map(changed.map((key) => [key, valueAt(after, [key])]));
}

export function without(fields: Fields, keys: readonly string[]): Fields {
  return Object.fromEntries(Object.entries(fields).filter(([key]) => !keys.includes(key)));
}

/** Every text in a value, however deep. */
export function textsOf(value: unknown): string[] {
  if (typeof value === "string") return [value];
  return typeof value === "object" && value !== null ? Object.values(value).flatMap(textsOf) : [];
}

export const placeholdersOf = (entry: Fields): Placeholder[] => textsOf(entry).flatMap(placeholdersIn);

function canonical(root: unknown): string | undefined {
  return JSON.stringify(root, (_, value: unknown) => {
    if (typeof value === "bigint") return String(value);
    return isObject(value) ? Object.fromEntries(Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1))) : value;
  });
}
