import { dirname, resolve } from "node:path";
import { parseDocument } from "./document.ts";
import type { Environment } from "./environment.ts";
import { readText } from "./file.ts";
import { type LoadedConfig, readConfig } from "./read.ts";

/** Reads a config file: see `readConfig`. */
export async function loadConfig(file: string, env: Environment): Promise<LoadedConfig> {
  const { value, locate, warnings } = parseDocument(file, await readText(file));
  const config = readConfig(value, { env, folder: dirname(resolve(file)), locate });
  return { ...config, warnings: [...warnings, ...config.warnings] };
}
