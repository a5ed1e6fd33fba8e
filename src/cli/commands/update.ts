import { constants } from "node:os";
import type { Command } from "commander";
import { oneLine } from "../../base/text.ts";
import { knownServers, type Update, updatePackages } from "../../installs/update.ts";
import { errorLine } from "../../lifecycle/error-lines.ts";
import { upkeepHome } from "../../store/home.ts";
import { EXIT, Interrupted } from "../exit.ts";
import { examples } from "../help.ts";
import { type ConfigFlags, findConfig, withConfigFlag } from "../local/config.ts";
import { STOP_SIGNALS } from "../local/fleet.ts";
import { missingServer } from "../suggest.ts";
import { paint, print, printJson } from "../view/print.ts";
import { withSpinner } from "../view/spinner.ts";

interface Flags extends ConfigFlags {
  readonly retry?: boolean;
  readonly json?: boolean;
}

export function register(program: Command): void {
  withConfigFlag(program.command("update").description("look now for new releases of npx and uvx servers"))
    .argument("[name]", "the server (default: all)")
    .option("--retry", "also give a release that is held back another try")
    .option("--json", "print JSON")
    .addHelpText("after", examples("update", "update memory", "update memory --retry"))
    .action(update);
}

async function update(name: string | undefined, flags: Flags): Promise<void> {
  const home = upkeepHome(process.env);
  const all = knownServers(home, (await findConfig(flags))?.servers ?? [], process.env);
  const servers = all.filter((server) => name === undefined || server.name === name);
  if (name !== undefined && servers.length === 0)
    throw await missingServer(
      name,
      all.map((server) => server.name),
      "It has no managed install so far.",
    );

  const abort = new AbortController();
  const interrupt = (signal: (typeof STOP_SIGNALS)[number]) => abort.abort(new Interrupted(constants.signals[signal]));
  for (const signal of STOP_SIGNALS) process.on(signal, interrupt);
  const updates: Update[] = [];
  const work = async () => {
    for await (const each of updatePackages(home, servers, { retry: flags.retry, signal: abort.signal })) {
      if (each.outcome === "unmanaged" && name === undefined) continue;
      updates.push(each);
      if (!flags.json) print(`${paint("bold", oneLine(each.name))}: ${oneLine(describe(each), 1_000)}`);
    }
  };
  await withSpinner(() => "Looking for new releases", work());
  if (flags.json) printJson({ servers: updates });
  else if (updates.length === 0) print("No server has a managed install.");
  if (updates.some(({ outcome }) => outcome === "failed")) process.exitCode = EXIT.failed;
}

function describe(update: Update): string {
  if (update.outcome === "unmanaged") return `upkeep does not install it: ${update.reason}.`;
  if (update.outcome === "failed") return [update.cause.message, errorLine(update.cause)].filter(Boolean).join(": ");
  const release = `${update.package.name} ${update.package.version}`;
  if (update.outcome === "current") return `${release} is the newest.`;
  if (update.outcome === "held-back") return `${release} is the newest, and is held back. --retry tries it again.`;
  return `${release} is installed, and runs from the next start: upkeep restart ${update.name}`;
}
