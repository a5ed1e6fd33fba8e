import type { Command } from "commander";
import { printable } from "../../base/text.ts";
import type { LogLine } from "../../supervisor/journal.ts";
import { examples } from "../help.ts";
import { ask } from "../remote/client.ts";
import { type AskFlags, findNamed, pathOf, withAskFlags } from "../remote/find.ts";
import { headline } from "../view/explain.ts";
import { paint, print, printJson } from "../view/print.ts";

export function register(program: Command): void {
  withAskFlags(program.command("logs").description("show a server's recent stderr, stray output and events"))
    .argument("<name>", "the server")
    .addHelpText("after", examples("logs memory", "logs memory --json"))
    .action(logs);
}

async function logs(name: string, flags: AskFlags): Promise<void> {
  const named = await findNamed(name, flags);
  for (const found of named) {
    const { logs: lines } = await ask<{ logs: LogLine[] }>(found.upkeep, "GET", `${pathOf(found)}/logs`);
    if (flags.json) {
      printJson({ name, upkeep: found.upkeep.identity, logs: lines });
      continue;
    }
    if (named.length > 1) print(headline(found));
    for (const { at, source, text } of lines) {
      const prefix = paint("dim", printable(`${at} ${source.padEnd(6)}`));
      for (const line of printable(text).split("\n")) print(`${prefix} ${line}`);
    }
  }
}
