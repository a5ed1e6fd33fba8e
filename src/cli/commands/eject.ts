import type { Command } from "commander";
import { eject } from "../../adopt/eject.ts";
import type { EjectedEntry } from "../../adopt/eject-report.ts";
import { tidyUp, withEditLock } from "../../adopt/lock.ts";
import { oneLine } from "../../base/text.ts";
import { ownConfigFile, upkeepHome } from "../../store/home.ts";
import { confirmOnTerminal } from "../confirm.ts";
import { examples } from "../help.ts";
import { reportProblems } from "../view/adoption.ts";
import { print, printJson, warn } from "../view/print.ts";
import { table } from "../view/table.ts";

interface Flags {
  readonly dryRun?: boolean;
  readonly forget?: boolean;
  readonly yes?: boolean;
  readonly json?: boolean;
}

export function register(program: Command): void {
  program
    .command("eject")
    .description("give clients back the entries that `adopt` or `import --install` changed")
    .argument("[files...]", "only in these files (default: all)")
    .option("--dry-run", "show what would be done; write nothing")
    .option("--forget", "drop the records of files that are missing")
    .option("-y, --yes", "don't ask before bringing back a value that has changed in upkeep's config")
    .option("--json", "print the outcome as JSON")
    .addHelpText("after", examples("eject", "eject --dry-run", "eject .vscode/mcp.json"))
    .action(ejectEntries);
}

async function ejectEntries(paths: string[], { dryRun = false, forget, yes, json }: Flags): Promise<void> {
  const home = upkeepHome(process.env);
  if (!dryRun) await tidyUp(home);
  const options = { home, forget, files: paths.length > 0 ? paths : undefined };
  const plan = await eject({ ...options, dryRun: true });
  const changed = plan.entries.filter((entry) => entry.changed);
  for (const entry of changed) warn(changeWarning(entry, home));
  if (changed.length > 0 && !dryRun && !yes) await confirmOnTerminal("Bring back the older values?");
  const writes = !dryRun && plan.entries.length > 0;
  const { entries, problems } = writes ? await withEditLock(home, () => eject(options)) : plan;
  const words = {
    restored: dryRun ? "would be restored" : "restored",
    gone: "no longer runs upkeep",
    missing: "the file is missing: eject again once it is back, or add --forget",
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

function changeWarning({ file, name, changed = [] }: EjectedEntry, home: string): string {
  const what = `"${oneLine(name)}" in ${oneLine(file)} gets back its own ${oneLine(changed.join(", "))}`;
  return `${what}, which differs in ${oneLine(ownConfigFile(home))}.\nCopy the newer value from there if you need it.`;
}
