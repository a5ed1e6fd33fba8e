import { dirname, resolve } from "node:path";
import { parseDocument } from "./document.ts";
import { readEntry } from "./entry.ts";
import type { Environment } from "./environment.ts";
import { ConfigError, KeyError, type KeyPath, type Locate } from "./error.ts";
import { readText } from "./file.ts";
import { overlay } from "./layers.ts";
import { check, fleetSchema, isObject, settingsSchema } from "./schema.ts";
import { DEFAULT_FLEET_SETTINGS, DEFAULT_SETTINGS, type FleetSpec } from "./settings.ts";
import { strayTopKeys } from "./spelling.ts";

export interface LoadedConfig extends FleetSpec {
  readonly warnings: readonly string[];
}

const SHAPE_HINT = 'List the servers as { "mcpServers": { "NAME": { "command": "…" } } }.';

/** Throws a `ConfigError` if the file as a whole is bad. A bad entry becomes a broken launch. */
export async function loadConfig(file: string, env: Environment): Promise<LoadedConfig> {
  const { value: config, locate, warnings: duplicates } = parseDocument(file, await readText(file));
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
  const warnings = [...duplicates, ...strays];
  const context = { env, folder: dirname(resolve(file)), defaults, warn: (text: string) => warnings.push(text) };
  const servers = Object.entries(config.mcpServers).map(([name, entry]) =>
    readEntry(name, entry, { ...context, locate: within("mcpServers", name) }),
  );
  const maxMessageSize = servers
    .filter(({ launch }) => launch.kind !== "broken")
    .reduce(
      (size, { settings }) => Math.max(size, settings.maxMessageSize),
      defaults.maxMessageSize ?? DEFAULT_SETTINGS.maxMessageSize,
    );
  return { servers, settings: overlay(DEFAULT_FLEET_SETTINGS, { ...top, maxMessageSize }), warnings };
}

function located<T>(locate: Locate, read: () => T): T {
  try {
    return read();
  } catch (error) {
    throw error instanceof KeyError ? new ConfigError(`${locate(error.path)} ${error.message}`, error.hint) : error;
  }
}
