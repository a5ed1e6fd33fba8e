import { dirname } from "node:path";
import type { Command } from "commander";
import { applyAdoption, type FileResult, unapplied } from "../../adopt/in-place/apply.ts";
import { type FilePlan, planAdoption } from "../../adopt/in-place/plan.ts";
import { readAdoptions } from "../../adopt/in-place/record.ts";
import { type Installed, launcherCommand, writeLauncher } from "../../adopt/launcher.ts";
import { tidyUp, withEditLock } from "../../adopt/lock.ts";
import { systemRuntime } from "../../app/runtime.ts";
import { silentLogger } from "../../base/logger.ts";
import { oneLine, pluralize } from "../../base/text.ts";
import { upkeepHome } from "../../store/home.ts";
import { clientFiles, warnUnlessOnPath } from "../clients/files.ts";
import { confirmOnTerminal } from "../confirm.ts";
import { examples } from "../help.ts";
import { thisInstallation } from "../installation.ts";
import { reportProblems } from "../view/adoption.ts";
import { paint, print, printJson } from "../view/print.ts";
import { table } from "../view/table.ts";

interface Flags {
  readonly dryRun?: boolean;
  readonly remote?: boolean;
  readonly yes?: boolean;
  readonly json?: boolean;
}

const PLANNED = { adopted: "adopt", repaired: "repair", unchanged: "runs upkeep already", left: "leave alone" };

export function register(program: Command): void {
  program
    .command("adopt")
    .description("supervise your clients' servers, by putting `upkeep wrap` in front of each in the client's own file")
    .argument("[files...]", "clients' config files (default: those found for you and this folder)")
    .option("--dry-run", "show what would be done; write nothing")
    .option("--remote", "ask each remote server without credentials if it needs a login, and adopt it if not")
    .option("-y, --yes", "don't ask first")
    .option("--json", "print the outcome as JSON")
    .addHelpText("after", examples("adopt --dry-run", "adopt", "adopt .vscode/mcp.json"))
    .action(adopt);
}

async function adopt(paths: string[], { dryRun = false, remote = false, yes, json }: Flags): Promise<void> {
  const home = upkeepHome(process.env);
  const installed = thisInstallation(home);
  if (!dryRun) await tidyUp(home);
  const found = await clientFiles(paths, home);
  const runtime = systemRuntime({ logger: silentLogger });
  const options = { launcher: launcherCommand(installed), named: paths.length > 0, env: process.env, runtime, remote };
  const plans = await Promise.all(found.files.map((file) => planAdoption(file, options)));

  if (!json) print(plans.map(planText).join("\n") || "No client's config with a server was found.");
  reportProblems(found.problems);
  warnUnlessOnPath(plans.flatMap(({ changes }) => changes));
  const planned = countChanged(plans);
  if (!dryRun && !yes && planned > 0)
    await confirmOnTerminal(`Put upkeep in front of ${pluralize(planned, "server")}?`);
  const usesLauncher = plans.some(({ changes }) => changes.some(({ outcome }) => outcome !== "left"));
  const writes = !dryRun && (usesLauncher || (await readAdoptions(home)).files.length > 0);
  const results = writes ? await apply(plans, installed) : plans.map(unapplied);
  const problems = results.flatMap((result) => result.problems);
  reportProblems(problems);
  if (json) printJson({ dryRun, ...jsonOf(results), problems: [...found.problems, ...problems] });
  else print(`\n${summary(results, dryRun, writes)}`);
}

function apply(plans: readonly FilePlan[], installed: Installed): Promise<FileResult[]> {
  return withEditLock(installed.home, async () => {
    // The launcher is written even if no entry changes, which repairs it after Node or upkeep has moved.
    await writeLauncher(installed);
    const results: FileResult[] = [];
    for (const plan of plans) results.push(await applyAdoption(plan, installed.home));
    return results;
  });
}

const countChanged = (plans: readonly FilePlan[]) =>
  plans.flatMap(({ changes }) => changes).filter(({ fields }) => fields).length;

function planText({ file, changes }: FilePlan): string {
  const rows = changes.map(({ source, outcome, note = "" }) => [
    `  ${oneLine(source.name)}`,
    outcome === "left" ? paint("yellow", PLANNED.left) : PLANNED[outcome],
    paint("dim", oneLine(note)),
  ]);
  return `${paint("bold", file.dialect.label)} ${oneLine(file.path)}\n${table(rows)}`;
}

function summary(results: readonly FileResult[], dryRun: boolean, wroteLauncher: boolean): string {
  const changed = countChanged(results);
  if (changed === 0)
    return `No entry was changed.${wroteLauncher ? " The launcher now starts this copy of upkeep." : ""}`;
  if (dryRun) return "This was a dry run: nothing was written. `upkeep adopt` does it, and `upkeep eject` undoes it.";
  const backup = results.find((result) => result.backup)?.backup ?? "";
  return [
    `Adopted ${pluralize(changed, "server")}. Backups are in ${oneLine(dirname(backup))}.`,
    "Restart your clients, then see `upkeep status`. `upkeep eject` undoes it.",
  ].join("\n");
}

function jsonOf(results: readonly FileResult[]) {
  const entries = results.flatMap(({ file, changes }) =>
    changes.map(({ source: { name }, outcome, note }) => {
      return { file: file.path, client: file.dialect.label, name, outcome, notes: note ? [note] : [] };
    }),
  );
  return { entries, backups: results.flatMap(({ file, backup }) => (backup ? [{ file: file.path, backup }] : [])) };
}
