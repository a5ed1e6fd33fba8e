import { createInterface } from "node:readline/promises";
import { CommandError, EXIT } from "./exit.ts";

/** Asks only if there is a terminal, and throws unless the answer is yes. */
export async function confirmOnTerminal(question: string): Promise<void> {
  if (!process.stdin.isTTY || !process.stderr.isTTY) return;
  const terminal = createInterface({ input: process.stdin, output: process.stderr });
  // Ctrl-C and Ctrl-D reject the question.
  const answer = await terminal.question(`\n${question} [y/N] `).catch(() => "");
  terminal.close();
  if (!/^y(?:es)?$/i.test(answer.trim())) throw new CommandError(EXIT.failed, "Cancelled", "Nothing was changed.");
}
