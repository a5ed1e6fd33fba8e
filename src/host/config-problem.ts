import { existsSync } from "node:fs";
import { ConfigError, ConfigSyntaxError } from "../config/error.ts";
import type { ConfigProblem } from "../history/shapes.ts";

/** Says why a config file could not be loaded, without any of the file's values. */
export function describeConfigError(file: string, error: unknown): Omit<ConfigProblem, "since"> {
  if (!(error instanceof ConfigError))
    return { file, message: `${file} could not be applied`, hint: "upkeep's log has the details." };
  const message = error instanceof ConfigSyntaxError ? error.withoutKey : error.message;
  const hint = existsSync(file) ? error.hint : "Put it back, or save a new config there.";
  const line = message.startsWith(`${file}:`) && Number.parseInt(message.slice(file.length + 1), 10);
  return { file, ...(line && { line }), message, hint };
}
