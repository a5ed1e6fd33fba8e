import { Command, CommanderError } from "commander";
import { register as registerAttach } from "../commands/attach.ts";
import { register as registerWrap } from "../commands/wrap.ts";

/** Parses the arguments of `wrap` or `attach` without running it, and returns what is wrong with them, if anything. */
export function usageError(subcommand: "wrap" | "attach", args: readonly string[]): string | undefined {
  const program = new Command().exitOverride().configureOutput({ writeOut() {}, writeErr() {} });
  (subcommand === "wrap" ? registerWrap : registerAttach)(program);
  for (const command of program.commands) command.action(() => {});
  try {
    program.parse([subcommand, ...args], { from: "user" });
    return undefined;
  } catch (error) {
    if (!(error instanceof CommanderError)) throw error;
    // A flag's value may be a secret.
    return error.message.replace(/^error: | argument '.*'(?= is invalid)|(?<=unknown option '[^=']*)=.*(?=')/gs, "");
  }
}
