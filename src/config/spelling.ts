import { bySlips, folded } from "./edit-distance.ts";
import type { KeyPath, Locate } from "./error.ts";
import {
  backoffSchema,
  fleetSchema,
  isObject,
  launchSchema,
  oauthSchema,
  overrideSchema,
  settingsSchema,
  toolsSchema,
} from "./schema.ts";

export interface StrayKey {
  readonly path: KeyPath;
  readonly advice: string;
}

const SETTINGS_KEYS = Object.keys(settingsSchema.shape);
export const ENTRY_KEYS = [...Object.keys(launchSchema.shape), ...SETTINGS_KEYS];
const FLEET_KEYS = Object.keys(fleetSchema.shape);

/** Other clients' keys that are close enough to ours to pass for slips. */
const FOREIGN_KEYS = new Set("dev auth root tags name note notes comment comments".split(" "));

/** Keys at the top of a file that were probably meant for upkeep. Any other unknown key is some other client's. */
export function strayTopKeys(config: Record<string, unknown>): StrayKey[] {
  return [
    ...misspelt(config, [...FLEET_KEYS, "mcpServers", "defaults"], []),
    ...misplaced(
      config,
      SETTINGS_KEYS.filter((key) => key !== "tools"),
      [],
      'under "defaults" or on a server',
    ),
    ...strayDefaults(config),
  ];
}

export function strayDefaults(config: unknown): StrayKey[] {
  const defaults = isObject(config) ? config.defaults : undefined;
  return [
    ...misplaced(defaults, Object.keys(launchSchema.shape), ["defaults"], "on a server"),
    ...straySettings(defaults, SETTINGS_KEYS, ["defaults"]),
  ];
}

/** `dialectKeys` are the keys that the file's own client adds. */
export function strayEntryKeys(entry: unknown, dialectKeys: readonly string[] = []): StrayKey[] {
  return straySettings(entry, [...dialectKeys, ...ENTRY_KEYS], []);
}

function straySettings(value: unknown, known: readonly string[], path: KeyPath): StrayKey[] {
  if (!isObject(value)) return [];
  const overrides = isObject(value.tools) && isObject(value.tools.overrides) ? value.tools.overrides : {};
  return [
    ...misspelt(value, known, path),
    ...misplaced(value, FLEET_KEYS, path, "at the top level"),
    ...misspelt(value.backoff, Object.keys(backoffSchema.shape), [...path, "backoff"]),
    ...misspelt(value.oauth, Object.keys(oauthSchema.shape), [...path, "oauth"]),
    ...misspelt(value.tools, Object.keys(toolsSchema.shape), [...path, "tools"]),
    ...Object.entries(overrides).flatMap(([tool, override]) =>
      misspelt(override, Object.keys(overrideSchema.shape), [...path, "tools", "overrides", tool]),
    ),
  ];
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
  const allowed = folded(key).length > 5 ? 2 : 1;
  return bySlips(key, known).find(({ slips }) => slips <= allowed)?.name;
}
