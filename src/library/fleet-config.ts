import { fileURLToPath } from "node:url";
import { ConfigError, formatPath, type Locate } from "../config/error.ts";
import type { FleetConfig } from "../config/input.ts";
import { FLEET_KEYS } from "../config/keys/definition.ts";
import { type LoadedConfig, readConfig } from "../config/read.ts";
import { isObject } from "../protocol/json.ts";

/** The library stores nothing unasked. */
export const LIBRARY_DEFAULTS = { managedInstall: false };

/** A config that has been read and checked, which the `Fleet` constructor can tell from one that has not. */
export class CheckedConfig {
  readonly loaded: LoadedConfig;

  private constructor(loaded: LoadedConfig) {
    this.loaded = loaded;
  }

  static of(config: FleetConfig | CheckedConfig): CheckedConfig {
    if (config instanceof CheckedConfig) return config;
    if (!isObject(config) || config instanceof URL)
      throw new TypeError("A Fleet takes a config object. For a file, use Fleet.fromFile().");
    const locate: Locate = (path) => formatPath(["config", ...path]);
    // Settings alone make an empty fleet. Any other key is likely a server that belongs under "mcpServers".
    const isEmpty = Object.entries(config).every(
      ([key, value]) => value === undefined || key === "defaults" || key in FLEET_KEYS,
    );
    try {
      const whole = isEmpty ? { ...config, mcpServers: {} } : config;
      return new CheckedConfig(
        readConfig(whole, { env: process.env, folder: process.cwd(), locate, defaults: LIBRARY_DEFAULTS }),
      );
    } catch (error) {
      throw withHint(error);
    }
  }

  static async load(file: string | URL): Promise<CheckedConfig> {
    const { loadConfig } = await import("../config/load.ts");
    try {
      return new CheckedConfig(
        await loadConfig(file instanceof URL ? fileURLToPath(file) : file, process.env, LIBRARY_DEFAULTS),
      );
    } catch (error) {
      throw withHint(error);
    }
  }
}

/** An uncaught error shows only its message. */
function withHint(error: unknown): unknown {
  return error instanceof ConfigError ? new ConfigError(`${error.message}. ${error.hint}`, error.hint) : error;
}
