import { dirname, resolve } from "node:path";
import { detectDialect } from "./dialects/detect.ts";
import { readTextFile } from "./file.ts";
import { type ConfigSource, type LoadedConfig, readConfig } from "./read.ts";
import { parseFile } from "./syntax/parse.ts";
import type { Environment } from "./variables/environment.ts";

export interface LoadedFile extends LoadedConfig {
  /** The text of a YAML or TOML file. Nothing marks its end, so it may be valid even if it has been cut short. */
  readonly undelimitedText: string | undefined;
}

/** Reads a config file, upkeep's own or any known client's: see `readConfig`. */
export async function loadConfig(
  file: string,
  env: Environment,
  defaults?: ConfigSource["defaults"],
): Promise<LoadedFile> {
  const { text } = await readTextFile(file);
  const parsed = await parseFile(file, text);
  const source = { env, folder: dirname(resolve(file)), file: resolve(file), locate: parsed.locate, defaults };
  const config =
    detectDialect(parsed, env).id === "upkeep"
      ? readConfig(parsed.value, source)
      : (await import("./dialects/fleet.ts")).readClientFleet(parsed, source);
  const undelimitedText = parsed.syntax === "jsonc" ? undefined : text;
  return { ...config, undelimitedText, warnings: [...parsed.warnings, ...config.warnings] };
}
