import { existsSync } from "node:fs";
import type { Command } from "commander";
import type { LoadedConfig } from "../../config/read.ts";
import { ownConfigFile, upkeepHome } from "../../store/home.ts";

export interface ConfigFlags {
  readonly config?: string;
}

export const withConfigFlag = (command: Command): Command =>
  command.option("--config <file>", "a config file, upkeep's or a client's (default: config.json in UPKEEP_HOME)");

export const configPath = ({ config }: ConfigFlags): string => config ?? ownConfigFile(upkeepHome(process.env));

/** Undefined where no file is named and the default one doesn't exist. */
export async function findConfig(flags: ConfigFlags): Promise<LoadedConfig | undefined> {
  const file = configPath(flags);
  if (flags.config === undefined && !existsSync(file)) return undefined;
  const { loadConfig } = await import("../../config/load.ts");
  return loadConfig(file, process.env);
}

/** The `store` that the config names, if there is a config and it names one. */
export const findStoreUrl = async (flags: ConfigFlags): Promise<string | undefined> =>
  (await findConfig(flags))?.settings.store;
