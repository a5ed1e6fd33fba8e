import type { Command } from "commander";
import { examples } from "../help.ts";
import { type AskFlags, asJson, findNamed, withAskFlags } from "../remote/find.ts";
import { explain } from "../view/explain.ts";
import { print, printJson } from "../view/print.ts";

export function register(program: Command): void {
  withAskFlags(program.command("why").description("show a server's last fault, how to mend it and what happens next"))
    .argument("<name>", "the server")
    .addHelpText("after", examples("why memory", "why memory --json"))
    .action(why);
}

async function why(name: string, flags: AskFlags): Promise<void> {
  const named = await findNamed(name, flags);
  if (flags.json) for (const found of named) printJson(asJson(found));
  else print(named.map(explain).join("\n\n"));
}
