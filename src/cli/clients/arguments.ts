// Parses the arguments of `wrap` or `attach` in a client's entry, without running the command.
import { Command, CommanderError } from "commander";
import { ConfigError } from "../../config/error.ts";
import type { Layer } from "../../config/layers.ts";
import { register as registerAttach } from "../commands/attach.ts";
import { layerOfFlags, register as registerWrap } from "../commands/wrap.ts";

type Subcommand = "wrap" | "attach";

/** Throws a `CommanderError` if the arguments are not valid. */
export function parse(subcommand: Subcommand, args: readonly string[]): Command {
  const program = new Command().exitOverride().configureOutput({ writeOut() {}, writeErr() {} });
  (subcommand === "wrap" ? registerWrap : registerAttach)(program);
  for (const command of program.commands) command.action(() => {});
  return program.parse([subcommand, ...args], { from: "user" }).commands[0] ?? program;
}

/** Returns what is wrong with the arguments, if anything. */
export function usageError(subcommand: Subcommand, args: readonly string[]): string | undefined {
  try {
    parse(subcommand, args);
    return undefined;
  } catch (error) {
    if (!(error instanceof CommanderError)) throw error;
    // A flag's value may be a secret.
    return error.message.replace(/^error: | argument '.*'(?= is invalid)|(?<=unknown option '[^=']*)=.*(?=')/gs, "");
  }
}

/** Returns the settings that the flags of `wrap` stand for, or undefined if they are not valid. */
export function settingsOfWrap(args: readonly string[]): Layer | undefined {
  try {
    return layerOfFlags(parse("wrap", args).opts());
  } catch (error) {
    if (error instanceof CommanderError || error instanceof ConfigError) return undefined;
    throw error;
  }
}
