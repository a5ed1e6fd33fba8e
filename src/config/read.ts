import { type EntryContext, readEntry } from "./entry.ts";
import type { Environment } from "./environment.ts";
import { ConfigError, KeyError, type KeyPath, type Locate } from "./error.ts";
import { overlay } from "./layers.ts";
import { check, fleetSchema, isObject, settingsSchema } from "./schema.ts";
import { DEFAULT_FLEET_SETTINGS, DEFAULT_SETTINGS, type FleetSpec } from "./settings.ts";
import { strayTopKeys } from "./spelling.ts";

export interface LoadedConfig extends FleetSpec {
  readonly warnings: readonly string[];
  /** For entries that are added later. */
  readonly context: Pick<EntryContext, "folder" | "defaults">;
}

export interface ConfigSource {
  readonly env: Environment;
  /** What relative paths are resolved against. */
  readonly folder: string;
  readonly locate: Locate;
}

const SHAPE_HINT = 'List the servers as { "mcpServers": { "NAME": { "command": "…" } } }.';

/** Throws a `ConfigError` if the config as a whole is bad. A bad entry becomes a broken launch. */
export function readConfig(config: unknown, { env, folder, locate }: ConfigSource): LoadedConfig {
  if (!isObject(config)) throw new ConfigError(`${locate([])} must be an object`, SHAPE_HINT);
  const strays = strayTopKeys(config).map(({ path, advice }) => `${locate(path)} is ignored. ${advice}`);
  if (config.mcpServers === undefined) {
    throw new ConfigError(`${locate([])} has no "mcpServers"`, [...strays, SHAPE_HINT].join(" "));
  }
  if (!isObject(config.mcpServers)) throw new ConfigError(`${locate(["mcpServers"])} must be an object`, SHAPE_HINT);

  const within =
    (...prefix: KeyPath): Locate =>
    (path) =>
      locate([...prefix, ...path]);
  const top = located(locate, () => check(fleetSchema, config));
  const defaults = located(within("defaults"), () => check(settingsSchema, config.defaults ?? {}));
  const warnings = [...strays];
  const context = { env, folder, defaults, warn: (text: string) => warnings.push(text) };
  const servers = Object.entries(config.mcpServers).map(([name, entry]) =>
    readEntry(name, entry, { ...context, locate: within("mcpServers", name) }),
  );
  const maxMessageSize = servers
    .filter(({ launch }) => launch.kind !== "broken")
    .reduce(
      (size, { settings }) => Math.max(size, settings.maxMessageSize),
      defaults.maxMessageSize ?? DEFAULT_SETTINGS.maxMessageSize,
    );
  return {
    servers,
    settings: overlay(DEFAULT_FLEET_SETTINGS, { ...top, maxMessageSize }),
    warnings,
    context: { folder, defaults },
  };
}

function located<T>(locate: Locate, read: () => T): T {
  try {
    return read();
  } catch (error) {
    throw error instanceof KeyError ? new ConfigError(`${locate(error.path)} ${error.message}`, error.hint) : error;
  }
}
