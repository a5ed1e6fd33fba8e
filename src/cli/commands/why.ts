import type { Command } from "commander";
import { shownCause } from "../../admin/presentation.ts";
import { oneLine } from "../../base/text.ts";
import type { Cause, ServerHistory } from "../../history/shapes.ts";
import { mergeHistories } from "../../history/writer.ts";
import { historyFiles } from "../../host/history/files.ts";
import { upkeepHome } from "../../store/home.ts";
import { CommandError, EXIT } from "../exit.ts";
import { examples } from "../help.ts";
import { type ConfigFlags, findStoreUrl, withConfigFlag } from "../local/config.ts";
import { callApi } from "../remote/client.ts";
import { asJson, findNamed, pathOf, type RemoteFlags, type RunningServer, withRemoteFlags } from "../remote/find.ts";
import { explain } from "../view/explain.ts";
import { historyView } from "../view/history.ts";
import { paint, print, printJson, warn } from "../view/print.ts";

const NO_HISTORY: ServerHistory = { incidents: [], calls: [] };

export function register(program: Command): void {
  const command = program
    .command("why")
    .description("show a server's last fault, how to fix it, and its incidents and calls");
  withConfigFlag(withRemoteFlags(command))
    .argument("<name>", "the server")
    .addHelpText("after", examples("why memory", "why memory --json"))
    .action(why);
}

async function why(name: string, flags: RemoteFlags & ConfigFlags): Promise<void> {
  const named = await findNamed(name, flags).catch((error) => whyFromStore(name, flags, error));
  if (!named) return;
  const reports = await Promise.all(named.map(async (found) => ({ found, history: await historyAt(found) })));
  if (flags.json) {
    for (const { found, history } of reports) printJson({ ...asJson(found), ...history });
    return;
  }
  const history = mergeHistories(...reports.map((each) => each.history));
  const isShown = ({ at, epoch }: Cause) =>
    named.map(({ status }) => shownCause(status)).some((cause) => cause?.at === at && cause.epoch === epoch);
  print([...named.map(explain), ...historyView(history, isShown)].join("\n\n"));
}

/** An earlier release has no history route, but its status is still worth showing. */
function historyAt(found: RunningServer): Promise<ServerHistory> {
  return callApi<ServerHistory>(found.upkeep, "GET", `${pathOf(found)}/history`).catch((error) => {
    if (!(error instanceof CommandError)) throw error;
    warn(`No history: ${error.message}.`);
    return NO_HISTORY;
  });
}

/** Prints the stored history of a server that no upkeep process runs. Rethrows `error` if there is no history. */
async function whyFromStore(name: string, flags: RemoteFlags & ConfigFlags, error: unknown): Promise<void> {
  if (!(error instanceof CommandError) || flags.url !== undefined || flags.pid !== undefined) throw error;
  const url = await findStoreUrl(flags);
  const { incidents, calls } = url
    ? await (await import("../../replicas/join.ts")).readSharedHistory(url)
    : historyFiles(upkeepHome(process.env));
  const history = mergeHistories({ incidents: await incidents.list(name), calls: await calls.listOthers(name) });
  if (history.incidents.length + history.calls.length === 0) {
    const hint = `"${oneLine(name)}" has no faults or calls on record. ${error.hint}`;
    throw error.exitCode === EXIT.noUpkeep ? new CommandError(error.exitCode, error.message, hint) : error;
  }
  if (error.cause !== undefined) warn(`${error.message}.`);
  const headline = `No upkeep process answers for ${paint("bold", oneLine(name))}. This is its history.`;
  if (flags.json) printJson({ name, ...history });
  else print([headline, ...historyView(history, () => false)].join("\n\n"));
}
