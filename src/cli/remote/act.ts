import type { Command } from "commander";
import { hasObeyed } from "../../admin/presentation.ts";
import { oneLine } from "../../base/text.ts";
import type { ServerStatus } from "../../supervisor/status.ts";
import { CommandError, EXIT } from "../exit.ts";
import { examples } from "../help.ts";
import { explain, headline } from "../view/explain.ts";
import { print, printJson } from "../view/print.ts";
import { withSpinner } from "../view/spinner.ts";
import { callApi } from "./client.ts";
import { asJson, findNamed, pathOf, type RemoteFlags, type RunningServer, withRemoteFlags } from "./find.ts";
import { awaitOtherReplicas } from "./other-replicas.ts";

type Action = "start" | "stop" | "restart";

const DOING: Record<Action, string> = { start: "Starting", stop: "Stopping", restart: "Restarting" };

interface Flags extends RemoteFlags {
  readonly all?: boolean;
}

export function registerAction(program: Command, action: Action, description: string): void {
  withRemoteFlags(program.command(action).description(description).argument("<name>", "the server"))
    .option("--all", "act in every upkeep process that runs a server of this name")
    .addHelpText("after", examples(`${action} memory`, `${action} memory --pid 4242`))
    .action((name: string, flags: Flags) => act(action, name, flags));
}

async function act(action: Action, name: string, flags: Flags): Promise<void> {
  const found = await findNamed(name, flags);
  const named = !flags.all && areReplicas(found) ? found.slice(0, 1) : found;
  if (named.length > 1 && !flags.all) {
    const processes = named.map(({ upkeep }) => upkeep.label).join(", ");
    throw new CommandError(
      EXIT.usage,
      `"${oneLine(name)}" runs in ${processes}`,
      "Choose one with --pid, or add --all.",
    );
  }
  const outcomes = Promise.all(
    named.map(async (before) => {
      const after = {
        ...before,
        status: await callApi<ServerStatus>(before.upkeep, "POST", `${pathOf(before)}/${action}`),
      };
      const succeeded = hasObeyed(action, after.status);
      if (!succeeded) process.exitCode = EXIT.failed;
      if (flags.json) printJson(asJson(after));
      else print(succeeded ? headline(after) : explain(after));
      if (succeeded && action === "restart") await awaitOtherReplicas(after);
    }),
  );
  await withSpinner(() => `${DOING[action]} ${oneLine(name)}`, outcomes);
}

/** Replicas pass a command on to each other, so there is nothing to choose between them. */
function areReplicas(found: readonly RunningServer[]): boolean {
  const members = found[0]?.replication?.replicas ?? [];
  return found.every(
    ({ replication }) =>
      replication?.store.state === "connected" && members.some(({ id }) => id === replication.replica),
  );
}
