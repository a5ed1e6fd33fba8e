import { dirname, resolve } from "node:path";
import { detectDialect } from "./dialects/detect.ts";
import { readTextFile } from "./file.ts";
import { type LoadedConfig, readConfig } from "./read.ts";
import { parseFile } from "./syntax/parse.ts";
import type { Environment } from "./variables/environment.ts";

/** Reads a config file, upkeep's own or any known client's: see `readConfig`. */
export async function loadConfig(file: string, env: Environment): Promise<LoadedConfig> {
  const parsed = await parseFile(file, (await readTextFile(file)).text);
  const source = { env, folder: dirname(resolve(file)), file: resolve(file), locate: parsed.locate };
  const config =
    detectDialect(parsed, env).id === "upkeep"
      ? readConfig(parsed.value, source)
      : (await import("./dialects/fleet.ts")).readClientFleet(parsed, source);
  return { ...config, warnings: [...parsed.warnings, ...config.warnings] };
}
