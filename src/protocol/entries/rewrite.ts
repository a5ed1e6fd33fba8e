// Repairs work on decoded values, and return the same object where they change nothing. `rewrite` then carries the
// changes over to the bytes, so that everything else keeps its spelling, 64-bit numbers included.
import { encode, isObject, type Json, type JsonObject, joinItems, joinMembers, keyOf } from "../json.ts";
import { itemsOf, membersOf } from "../scanner.ts";

/** A member for which `change` returns undefined is left out. */
export function mapMembers(object: JsonObject, change: (value: unknown, key: string) => unknown): JsonObject {
  let changed: Map<string, unknown> | undefined;
  for (const key of Object.keys(object)) {
    const value = change(object[key], key);
    if (value === object[key]) continue;
    changed ??= new Map(Object.entries(object));
    if (value === undefined) changed.delete(key);
    else changed.set(key, value);
  }
  return changed ? Object.fromEntries(changed) : object;
}

/** An item for which `change` returns undefined is left out. */
export function mapItems(list: readonly unknown[], change: (item: unknown) => unknown): readonly unknown[] {
  const changed = list.map((item) => change(item));
  return changed.every((item, index) => item === list[index]) ? list : changed.filter((item) => item !== undefined);
}

/** The bytes of `after`, given that `json` holds `before`. */
export function rewrite(json: Json | undefined, before: unknown, after: unknown): Json {
  if (json === undefined) return encode(after);
  if (before === after) return json;
  if (Array.isArray(before) && Array.isArray(after) && before.length === after.length) {
    const items = itemsOf(json, Infinity) ?? [];
    return joinItems(after.map((item, index) => rewrite(items[index], before[index], item)));
  }
  if (!isObject(before) || !isObject(after)) return encode(after);
  const members = membersOf(json);
  for (const key of Object.keys(before)) if (!Object.hasOwn(after, key)) members.delete(keyOf(key));
  for (const [name, value] of Object.entries(after)) {
    const key = keyOf(name);
    members.set(key, rewrite(members.get(key), before[name], value));
  }
  return joinMembers(members);
}
