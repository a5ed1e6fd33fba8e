import type { Command } from "commander";
import { readInstallations } from "../../adopt/import/record.ts";
import { type EjectedEntry, eject } from "../../adopt/import/uninstall.ts";
import { ejectAdopted } from "../../adopt/in-place/unwrap.ts";
import { withEditLock } from "../../adopt/lock.ts";
import { oneLine } from "../../base/text.ts";
import { upkeepHome } from "../../store/home.ts";
import { examples } from "../help.ts";
import { reportProblems } from "../view/adoption.ts";
import { print, printJson } from "../view/print.ts";
import { table } from "../view/table.ts";

interface Flags {
  readonly dryRun?: boolean;
  readonly json?: boolean;
}

export function register(program: Command): void {
  program
    .command("eject")
    .description("give clients back the entries that `adopt` or `import --install` changed")
    .argument("[files...]", "only in these files (default: all)")
    .option("--dry-run", "show what would be done; write nothing")
    .option("--json", "print the outcome as JSON")
    .addHelpText("after", examples("eject", "eject --dry-run", "eject .vscode/mcp.json"))
    .action(ejectEntries);
}

async function ejectEntries(paths: string[], { dryRun = false, json }: Flags): Promise<void> {
  const home = upkeepHome(process.env);
  const options = { home, dryRun, files: paths.length > 0 ? paths : undefined };
  const run = () => eject(options);
  const writes = !dryRun && (await readInstallations(home)).length > 0;
  const reports = [await (writes ? withEditLock(home, run) : run()), await ejectAdopted(options)];
  const entries = reports.flatMap((report) => report.entries);
  const problems = reports.flatMap((report) => report.problems);
  const words = {
    restored: dryRun ? "would be restored" : "restored",
    gone: "no longer runs upkeep",
    missing: "the file is missing: eject again once it is back, or name it to forget it",
  };
  const row = ({ file, name, outcome, dropped = [] }: EjectedEntry) => {
    const without = dropped.length > 0 ? `, without ${oneLine(dropped.join(", "))}` : "";
    return [oneLine(file), oneLine(name), words[outcome] + without];
  };

  if (json) printJson({ dryRun, entries, problems });
  else if (entries.length > 0) print(table(entries.map(row)));
  else if (problems.length === 0)
    print(`Nothing to eject: no adopted entry was found, and ${oneLine(home)} records no install.`);
  reportProblems(problems);
}
