import { dirname } from "node:path";
import type { Command } from "commander";
import { isOnPath } from "../../adopt/check-entries.ts";
import { findClientConfigs, readClientConfigs, realPath } from "../../adopt/find.ts";
import { applyAdoption, type FileResult } from "../../adopt/in-place/apply.ts";
import { type FilePlan, planAdoption } from "../../adopt/in-place/plan.ts";
import { type Installed, launcherCommand, writeLauncher } from "../../adopt/launcher.ts";
import { withEditLock } from "../../adopt/lock.ts";
import { oneLine } from "../../base/text.ts";
import { ownConfigFile, upkeepHome } from "../../store/home.ts";
import { confirmOnTerminal } from "../confirm.ts";
import { CommandError, EXIT } from "../exit.ts";
import { examples } from "../help.ts";
import { thisInstallation } from "../installation.ts";
import { reportProblems } from "../view/adoption.ts";
import { paint, pluralize, print, printJson, warn } from "../view/print.ts";
import { table } from "../view/table.ts";

interface Flags {
  readonly dryRun?: boolean;
  readonly yes?: boolean;
  readonly json?: boolean;
}

const PLANNED = { adopted: "adopt", repaired: "repair", unchanged: "runs upkeep already", left: "leave alone" };

const NOT_ON_PATH =
  "`upkeep` is not on your PATH, so the servers of a file that git tracks will not start.\nInstall it globally, or run `upkeep eject`.";

export function register(program: Command): void {
  program
    .command("adopt")
    .description("supervise your clients' servers, by putting `upkeep wrap` in front of each in the client's own file")
    .argument("[files...]", "clients' config files (default: those found for you and this folder)")
    .option("--dry-run", "show what would be done; write nothing")
    .option("-y, --yes", "don't ask first")
    .option("--json", "print the outcome as JSON")
    .addHelpText("after", examples("adopt --dry-run", "adopt", "adopt .vscode/mcp.json"))
    .action(adopt);
}

async function adopt(paths: string[], { dryRun = false, yes, json }: Flags): Promise<void> {
  const home = upkeepHome(process.env);
  const installed = thisInstallation(home);
  const named = paths.length > 0;
  const found = await (named ? readClientConfigs(paths) : findClientConfigs());
  if (found.files.some(({ path }) => realPath(path) === realPath(ownConfigFile(home)))) {
    throw new CommandError(EXIT.usage, "upkeep's own config can't be adopted", "Name a client's file, or none.");
  }
  const options = { launcher: launcherCommand(installed), named, env: process.env };
  const plans = await Promise.all(found.files.map((file) => planAdoption(file, options)));

  if (!json) print(plans.map(planText).join("\n") || "No client's config with a server was found.");
  reportProblems(found.problems);
  if (plans.some(({ needsPath }) => needsPath) && !isOnPath("upkeep")) warn(NOT_ON_PATH);
  const planned = countChanged(plans);
  if (!dryRun && !yes && planned > 0)
    await confirmOnTerminal(`Put upkeep in front of ${pluralize(planned, "server")}?`);
  const results = dryRun ? plans.map((plan) => ({ ...plan, problems: [] })) : await apply(plans, installed);
  const problems = results.flatMap((result) => result.problems);
  reportProblems(problems);
  if (json) printJson({ dryRun, ...jsonOf(results), problems: [...found.problems, ...problems] });
  else print(`\n${summary(results, dryRun)}`);
}

async function apply(plans: readonly FilePlan[], installed: Installed): Promise<FileResult[]> {
  if (plans.every(({ changes }) => changes.every(({ outcome }) => outcome === "left"))) {
    return plans.map((plan) => ({ ...plan, problems: [] }));
  }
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

function summary(results: readonly FileResult[], dryRun: boolean): string {
  const changed = countChanged(results);
  if (changed === 0) return "No entry was changed.";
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
