import type { Command } from "commander";
import { oneLine } from "../../base/text.ts";
import type { Cause, ServerHistory } from "../../history/shapes.ts";
import { merged } from "../../history/writer.ts";
import { historyFiles } from "../../host/history/files.ts";
import { upkeepHome } from "../../store/home.ts";
import { CommandError } from "../exit.ts";
import { examples } from "../help.ts";
import { type ConfigFlags, findStoreUrl, withConfigFlag } from "../local/config.ts";
import { ask } from "../remote/client.ts";
import { type AskFlags, asJson, type Found, findNamed, pathOf, withAskFlags } from "../remote/find.ts";
import { explain } from "../view/explain.ts";
import { historyView } from "../view/history.ts";
import { paint, print, printJson, warn } from "../view/print.ts";

const NO_HISTORY: ServerHistory = { incidents: [], calls: [] };

export function register(program: Command): void {
  const command = program
    .command("why")
    .description("show a server's last fault, its mend, and its incidents and calls");
  withConfigFlag(withAskFlags(command))
    .argument("<name>", "the server")
    .addHelpText("after", examples("why memory", "why memory --json"))
    .action(why);
}

async function why(name: string, flags: AskFlags & ConfigFlags): Promise<void> {
  const named = await findNamed(name, flags).catch((error) => whyFromStore(name, flags, error));
  if (!named) return;
  const told = await Promise.all(named.map(async (found) => ({ found, history: await historyAt(found) })));
  if (flags.json) {
    for (const { found, history } of told) printJson({ ...asJson(found), ...history });
    return;
  }
  const history = merged(...told.map((each) => each.history));
  const isTold = ({ at, epoch }: Cause) =>
    named.some(({ status: { cause } }) => cause?.at === at && cause.epoch === epoch);
  print([...named.map(explain), ...historyView(history, isTold)].join("\n\n"));
}

/** An upkeep of an earlier release has none, and its status is still worth showing. */
function historyAt(found: Found): Promise<ServerHistory> {
  return ask<ServerHistory>(found.upkeep, "GET", `${pathOf(found)}/history`).catch((error) => {
    if (!(error instanceof CommandError)) throw error;
    warn(`No history: ${error.message}.`);
    return NO_HISTORY;
  });
}

/** For a server that no upkeep answers for. Without a history of it, `error` stands. */
async function whyFromStore(name: string, flags: AskFlags & ConfigFlags, error: unknown): Promise<void> {
  if (!(error instanceof CommandError) || flags.url !== undefined || flags.pid !== undefined) throw error;
  const url = await findStoreUrl(flags);
  const { incidents, calls } = url
    ? await (await import("../../replicas/join.ts")).readSharedHistory(url)
    : historyFiles(upkeepHome(process.env));
  const history = merged({ incidents: await incidents.list(name), calls: await calls.listOthers(name) });
  if (history.incidents.length + history.calls.length === 0) throw error;
  if (error.cause !== undefined) warn(`${error.message}.`);
  const headline = `No running upkeep answers for ${paint("bold", oneLine(name))}. This is its history.`;
  if (flags.json) printJson({ name, ...history });
  else print([headline, ...historyView(history, () => false)].join("\n\n"));
}
