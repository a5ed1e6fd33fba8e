import { resolve } from "node:path";
import type { Command } from "commander";
import { type FoundConfigs, realPath } from "../../adopt/find.ts";
import { applyImport, type ImportReport, previewImport } from "../../adopt/import/apply.ts";
import type { Launcher } from "../../adopt/import/attach-entry.ts";
import { findOrphans } from "../../adopt/import/attached.ts";
import { type Plan, planImport } from "../../adopt/import/plan.ts";
import { readInstallations } from "../../adopt/import/record.ts";
import { type RepairReport, repairInstalled } from "../../adopt/import/repair.ts";
import { type CheckedServer, forecast, variablesNotPassed, warmUp } from "../../adopt/import/warm-up.ts";
import { type Installed, launcherCommand, writeLauncher } from "../../adopt/launcher.ts";
import { tidyUp, withEditLock } from "../../adopt/lock.ts";
import { type OwnConfig, readOwnConfig } from "../../adopt/own-config.ts";
import { systemRuntime } from "../../app/runtime.ts";
import { silentLogger } from "../../base/logger.ts";
import { oneLine, pluralize } from "../../base/text.ts";
import { ownConfigFile, upkeepHome } from "../../store/home.ts";
import { clientFiles } from "../clients/files.ts";
import { confirmOnTerminal } from "../confirm.ts";
import { CommandError, EXIT } from "../exit.ts";
import { collect } from "../flags.ts";
import { examples } from "../help.ts";
import { thisInstallation } from "../installation.ts";
import { entriesByFile, importSummary, reportProblems, sharingNotice } from "../view/adoption.ts";
import { print, printJson, printNote } from "../view/print.ts";
import { withSpinner } from "../view/spinner.ts";

interface Flags {
  readonly install?: boolean;
  readonly dryRun?: boolean;
  readonly skip?: string[];
  readonly warm: boolean;
  readonly yes?: boolean;
  readonly json?: boolean;
}

const DRY_RUN_ADVICE =
  "\nThis was a dry run: nothing was started or written. `upkeep import --install` does it, and `upkeep eject` undoes it.";

const TRIAL_NOTICE = "- Each server is tried first. One that fails, or needs a login, stays with its client.";

const HIDDEN_SWITCHES_NOTICE = `
Cursor and VS Code keep their own on/off switches in a database that upkeep can't read.
Pass --skip NAME for a server that you switched off there, or it will be started.`;

export function register(program: Command): void {
  program
    .command("import")
    .description("copy your clients' servers into upkeep's config")
    .argument("[files...]", "clients' config files (default: those found for you and this folder)")
    .option("--install", "also make each client's entry run `upkeep attach NAME`; `upkeep eject` undoes it")
    .option("--skip <name>", "leave this server with its client (repeatable)", collect)
    .option("--dry-run", "show what would be done; start and write nothing")
    .option("--no-warm", "don't start each server once to try it and cache its catalog")
    .option("-y, --yes", "don't ask first")
    .option("--json", "print the outcome as JSON")
    .addHelpText("after", examples("import --dry-run", "import --install", "import ~/.cursor/mcp.json"))
    .action(importServers);
}

async function importServers(paths: string[], flags: Flags): Promise<void> {
  const { install = false, dryRun = false, skip = [] } = flags;
  const home = upkeepHome(process.env);
  const config = ownConfigFile(home);
  if (!dryRun) await tidyUp(home);
  const installed = install ? thisInstallation(home) : undefined;
  const own = await readOwnConfig(home, process.env);
  const found = await clientFiles(paths, home);
  refuseUnknown(skip, found);
  const orphans = install ? await findOrphans(home, found.files) : [];
  const plan = planImport(found.files, own, { install, cwd: process.cwd(), skip, orphans, named: paths.length > 0 });
  const expected = forecast(plan.servers, own, process.cwd(), flags.warm);
  const notPassed = install ? variablesNotPassed(expected, process.env) : [];
  let report: ImportReport = { entries: previewImport(plan, expected, install), backups: [], problems: [] };
  const installsAny = report.entries.some(({ outcome }) => outcome === "installed");

  if (!flags.json) print(entriesByFile(report.entries, "planned") || "No client's config with a server was found.");
  if (!flags.json && installsAny) print(`\n${sharingNotice(notPassed, config)}`);
  if (!flags.json && installsAny && flags.warm) print(TRIAL_NOTICE);
  if (!flags.json && flags.warm && hasHiddenSwitches(plan)) print(HIDDEN_SWITCHES_NOTICE);
  reportProblems(found.problems);
  if (!dryRun && plan.servers.length > 0) {
    if (!flags.yes) await confirm(plan, flags);
    const checked = await warmWithProgress(plan, own, flags);
    report = await applyImport(plan, checked, own, {
      home,
      launcher: installed && (await prepareLauncher(installed)),
    });
    if (!flags.json) print(`\n${entriesByFile(report.entries, "done")}\n\n${importSummary(report, plan, config)}`);
    if (!flags.json && !install) print("`upkeep import --install` points them at upkeep.");
    reportProblems(report.problems);
  } else if (!flags.json) print(plan.servers.length > 0 ? DRY_RUN_ADVICE : "\nNothing to import.");
  const repairs = installed ? await repair(paths, plan, installed, flags) : { repaired: [], problems: [] };
  if (flags.json)
    printJson({
      dryRun,
      config,
      ...report,
      variablesNotPassed: notPassed,
      repaired: repairs.repaired,
      problems: [...found.problems, ...repairs.problems, ...report.problems],
    });
}

/** Makes the entries that are installed already start this copy of upkeep. */
async function repair(paths: string[], { attached }: Plan, installed: Installed, flags: Flags): Promise<RepairReport> {
  const { home } = installed;
  const isWanted = (file: string) =>
    paths.length === 0 || paths.some((path) => realPath(resolve(path)) === realPath(file));
  const options = { home, isWanted, launcher: launcherCommand(installed) };
  const isInUse = attached.length > 0 || (await readInstallations(home)).length > 0;
  const write = async () => {
    await writeLauncher(installed);
    return repairInstalled({ ...options, dryRun: false });
  };
  const writes = isInUse && !flags.dryRun;
  const report = await (writes ? withEditLock(home, write) : repairInstalled({ ...options, dryRun: true }));
  const verb = flags.dryRun ? "would get" : "now has";
  for (const { file, name } of flags.json ? [] : report.repaired)
    print(oneLine(`"${name}" in ${file} ${verb} the launcher as its command.`, Infinity));
  reportProblems(report.problems);
  return report;
}

const hasHiddenSwitches = ({ servers }: Plan) =>
  servers.some(({ sources }) => sources.some(({ file }) => ["cursor", "vscode"].includes(file.dialect.id)));

/** A mistyped name would install the very server that was meant to be left alone. */
function refuseUnknown(skip: readonly string[], { files }: FoundConfigs): void {
  const unknown = skip.find((name) => !files.some(({ entries }) => entries.some((entry) => entry.name === name)));
  if (unknown === undefined) return;
  const message = `No client has a server named "${oneLine(unknown)}" to skip`;
  throw new CommandError(EXIT.usage, message, "`upkeep import --dry-run` lists their names.");
}

function confirm({ servers }: Plan, { warm, install }: Flags): Promise<void> {
  const files = install ? "upkeep's config and your clients' files" : "upkeep's config";
  return confirmOnTerminal(
    warm ? `Try ${pluralize(servers.length, "server")}, then write ${files}?` : `Write ${files}?`,
  );
}

function warmWithProgress({ servers }: Plan, own: OwnConfig, { warm, json }: Flags): Promise<CheckedServer[]> {
  const cwd = process.cwd();
  if (!warm) return warmUp(servers, own, { cwd });
  const runtime = systemRuntime({ logger: silentLogger, persistent: true, storeUrl: own.storeUrl });
  const running = new Set<string>();
  let done = 0;
  const onChecked = ({ name, tools, note }: CheckedServer) => {
    running.delete(name);
    const outcome = tools === undefined ? note : pluralize(tools, "tool");
    if (!json) printNote(oneLine(`[${++done}/${servers.length}] ${name}: ${outcome}`));
  };
  const checked = warmUp(servers, own, { cwd, runtime, onStart: (name) => running.add(name), onChecked });
  return withSpinner(() => oneLine(`Trying ${[...running].join(", ")}`), checked);
}

/** Writes the launcher, which also repairs it after Node or upkeep has moved. */
async function prepareLauncher(installed: Installed): Promise<Launcher> {
  const { home } = installed;
  await writeLauncher(installed);
  return { command: launcherCommand(installed), home: home === upkeepHome({}) ? undefined : home };
}
