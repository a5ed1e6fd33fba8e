import { type Command, InvalidArgumentError, Option } from "commander";
import type { Quantity } from "../config/units.ts";
import { LOG_FORMATS, LOG_LEVELS } from "../host/logs/logger.ts";

export function amountFlag(flags: string, description: string, { parse, expected }: Quantity): Option {
  return new Option(flags, description).argParser((text) => {
    const amount = parse(text);
    if (amount === undefined) throw new InvalidArgumentError(`It must be ${expected}.`);
    return amount;
  });
}

export function withLogFlags(command: Command): Command {
  return command
    .addOption(
      new Option("--log-format <format>", "the format of the log on stderr").choices(LOG_FORMATS).default("pretty"),
    )
    .addOption(
      new Option("--log-level <level>", "the lowest level that is logged").choices(LOG_LEVELS).default("info"),
    );
}

/** Gathers a flag that may be repeated. */
export const collect = (value: string, earlier: string[] = []): string[] => [...earlier, value];
