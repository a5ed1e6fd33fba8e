import { isObject } from "../protocol/json.ts";
import { byEditDistance, normalizeName } from "./edit-distance.ts";
import type { KeyPath, Locate } from "./error.ts";
import { FLEET_KEYS, LAUNCH_KEYS, SETTINGS_KEYS } from "./keys/definition.ts";
import type { Field, Keys } from "./keys/field.ts";

export interface StrayKey {
  readonly path: KeyPath;
  readonly advice: string;
}

const ENTRY_FIELDS = { ...LAUNCH_KEYS, ...SETTINGS_KEYS };
export const ENTRY_KEYS = Object.keys(ENTRY_FIELDS);

/** Other clients' keys that are so close to upkeep's that they would be reported as misspelt. */
const FOREIGN_KEYS = new Set("dev auth root tags name note notes comment comments".split(" "));

/** Keys at the top of a file that were probably meant for upkeep. Any other unknown key is some other client's. */
export function strayTopKeys(config: Record<string, unknown>): StrayKey[] {
  return [
    ...misspelt(config, [...keysOf(FLEET_KEYS), "mcpServers", "defaults"], []),
    ...misspeltBelow(config, FLEET_KEYS, []),
    ...misplaced(
      config,
      keysOf(SETTINGS_KEYS).filter((key) => key !== "tools"),
      [],
      'under "defaults" or on a server',
    ),
    ...strayDefaults(config),
  ];
}

export function strayDefaults(config: unknown): StrayKey[] {
  const defaults = isObject(config) ? config.defaults : undefined;
  return [
    ...misplaced(defaults, keysOf(LAUNCH_KEYS), ["defaults"], "on a server"),
    ...straySettings(defaults, keysOf(SETTINGS_KEYS), ["defaults"]),
  ];
}

/** `dialectKeys` are the keys that the file's own client adds. */
export function strayEntryKeys(entry: unknown, dialectKeys: readonly string[] = []): StrayKey[] {
  return straySettings(entry, [...dialectKeys, ...ENTRY_KEYS], []);
}

function straySettings(value: unknown, known: readonly string[], path: KeyPath): StrayKey[] {
  return [
    ...misspelt(value, known, path),
    ...misplaced(value, keysOf(FLEET_KEYS), path, "at the top level"),
    ...misspeltBelow(value, ENTRY_FIELDS, path),
  ];
}

/** Looks inside the values of an object's known keys, at any depth. */
function misspeltBelow(value: unknown, keys: Keys, path: KeyPath): StrayKey[] {
  if (!isObject(value)) return [];
  return Object.entries(keys).flatMap(([key, field]) => misspeltIn(value[key], field, [...path, key]));
}

function misspeltIn(value: unknown, { keys, items, values }: Field, path: KeyPath): StrayKey[] {
  if (keys) return [...misspelt(value, keysOf(keys), path), ...misspeltBelow(value, keys, path)];
  if (items && Array.isArray(value)) return value.flatMap((item, index) => misspeltIn(item, items, [...path, index]));
  if (values && isObject(value)) {
    return Object.entries(value).flatMap(([name, item]) => misspeltIn(item, values, [...path, name]));
  }
  return [];
}

export function misspelt(value: unknown, known: readonly string[], path: KeyPath): StrayKey[] {
  return keysOf(value)
    .filter((key) => !known.includes(key) && !FOREIGN_KEYS.has(key))
    .flatMap((key) => {
      const meant = closest(key, known);
      return meant === undefined ? [] : [{ path: [...path, key], advice: `Did you mean "${meant}"?` }];
    });
}

function misplaced(value: unknown, keys: readonly string[], path: KeyPath, where: string): StrayKey[] {
  return keysOf(value)
    .filter((key) => keys.includes(key))
    .map((key) => ({ path: [...path, key], advice: `It belongs ${where}.` }));
}

export const strayWarning = ({ path, advice }: StrayKey, locate: Locate) => `${locate(path)} is ignored. ${advice}`;

const keysOf = (value: unknown) => (isObject(value) ? Object.keys(value) : []);

function closest(key: string, known: readonly string[]): string | undefined {
  const allowed = normalizeName(key).length > 5 ? 2 : 1;
  return byEditDistance(key, known).find(({ distance }) => distance <= allowed)?.name;
}
