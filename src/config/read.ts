import { resolve } from "node:path";
import { type EntryContext, readEntry } from "./entry.ts";
import { ConfigError, KeyError, type Locate, within } from "./error.ts";
import { overlay } from "./layers.ts";
import { readOidc, unknownServerWarnings } from "./oidc.ts";
import { check, fleetSchema, isObject, settingsSchema } from "./schema.ts";
import { DEFAULT_FLEET_SETTINGS, DEFAULT_SETTINGS, type FleetSpec, type ServerSpec } from "./settings.ts";
import { strayTopKeys, strayWarning } from "./spelling.ts";
import { readStoreUrl } from "./store-url.ts";
import type { Environment } from "./variables/environment.ts";
import { expandHome, Variables } from "./variables/variables.ts";

export interface LoadedConfig extends FleetSpec {
  readonly warnings: readonly string[];
  /** Entries that are added later are read in this context. */
  readonly context: Pick<EntryContext, "folder" | "defaults">;
}

export interface ConfigSource {
  readonly env: Environment;
  /** Relative paths are resolved against this folder. */
  readonly folder: string;
  readonly file?: string;
  readonly locate: Locate;
  /** Settings beneath the config's own `defaults`. */
  readonly defaults?: EntryContext["defaults"];
}

const SHAPE_HINT = 'List the servers as { "mcpServers": { "NAME": { "command": "…" } } }.';

/** Throws a `ConfigError` if the config as a whole is bad. A bad entry becomes a broken launch. */
export function readConfig(config: unknown, source: ConfigSource): LoadedConfig {
  const { locate } = source;
  if (!isObject(config)) throw new ConfigError(`${locate([])} must be an object`, SHAPE_HINT);
  const strays = strayTopKeys(config).map((stray) => strayWarning(stray, locate));
  if (config.mcpServers === undefined) {
    throw new ConfigError(`${locate([])} has no "mcpServers"`, [...strays, SHAPE_HINT].join(" "));
  }
  if (!isObject(config.mcpServers)) throw new ConfigError(`${locate(["mcpServers"])} must be an object`, SHAPE_HINT);

  const entries = Object.entries(config.mcpServers);
  const warnings = [...strays];
  const warn = (text: string) => warnings.push(text);
  const fleet = readFleet(config, source, (context) =>
    entries.map(([name, entry]) =>
      readEntry(name, entry, { ...context, warn, locate: within(locate, ["mcpServers", name]) }),
    ),
  );
  warnings.push(...unknownServerWarnings(fleet.settings.oidc, Object.keys(config.mcpServers), locate));
  return { ...fleet, warnings };
}

/** Reads the top-level settings and `defaults`, which any client's file may hold too. */
export function readFleet(
  config: unknown,
  { env, folder, file, locate, defaults: beneath = {} }: ConfigSource,
  readServers: (context: EntryContext) => ServerSpec[],
): Omit<LoadedConfig, "warnings"> {
  const top = withLocation(locate, () => check(fleetSchema, config));
  const store = withLocation(locate, () =>
    top.store === undefined ? undefined : readStoreUrl(top.store, env, folder),
  );
  const audit = withLocation(locate, () => readAuditTarget(top.audit, env, folder));
  const oidc = withLocation(locate, () => top.oidc && readOidc(top.oidc, env, folder));
  const given = (isObject(config) ? config.defaults : undefined) ?? {};
  const defaults = overlay(
    beneath,
    withLocation(within(locate, ["defaults"]), () => check(settingsSchema, given)),
  );
  const servers = readServers({ env, folder, file, defaults });
  const maxMessageSize = servers
    .filter(({ launch, perCaller }) => launch.kind !== "broken" || perCaller)
    .reduce(
      (size, { settings }) => Math.max(size, settings.maxMessageSize),
      defaults.maxMessageSize ?? DEFAULT_SETTINGS.maxMessageSize,
    );
  return {
    servers,
    settings: overlay(DEFAULT_FLEET_SETTINGS, { ...top, store, audit, oidc, maxMessageSize }),
    context: { folder, defaults },
  };
}

/** Returns "log", or an absolute path. */
function readAuditTarget(given: string | undefined, env: Environment, folder: string): string | undefined {
  if (given === undefined) return undefined;
  const target = new Variables(env, { folder }).expand(given, ["audit"]);
  if (target.trim() === "") throw new KeyError(["audit"], "is empty", 'Give a file, or "log", or leave the key out.');
  return target === "log" ? target : resolve(folder, expandHome(target));
}

function withLocation<T>(locate: Locate, read: () => T): T {
  try {
    return read();
  } catch (error) {
    throw error instanceof KeyError ? new ConfigError(`${locate(error.path)} ${error.message}`, error.hint) : error;
  }
}
