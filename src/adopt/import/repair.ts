// Points installed entries at the launcher, if they name another one, or name Node and upkeep by their paths.
import { existsSync } from "node:fs";
import { withCommandLine } from "../command-line.ts";
import { type FileProblem, problemOf } from "../find.ts";
import { isInstalledLauncher } from "../launcher.ts";
import { backUp, rewrite } from "../rewrite.ts";
import { ConfigText } from "../text/config-text.ts";
import { upkeepCallOf } from "../upkeep-call.ts";
import { fieldsOf, isSame } from "../values.ts";
import { type Installation, readInstallations, writeInstallations } from "./record.ts";
import { findEntry, reverted } from "./uninstall.ts";

export interface RepairOptions {
  readonly home: string;
  readonly launcher: readonly string[];
  readonly dryRun: boolean;
  readonly isWanted: (file: string) => boolean;
}

export interface RepairReport {
  readonly repaired: readonly Pick<Installation, "file" | "name">[];
  readonly problems: readonly FileProblem[];
}

export async function repairInstalled(options: RepairOptions): Promise<RepairReport> {
  const files = new Set((await readInstallations(options.home)).map(({ file }) => file));
  const repaired: Installation[] = [];
  const problems: FileProblem[] = [];
  for (const file of [...files].filter((path) => existsSync(path) && options.isWanted(path))) {
    try {
      repaired.push(...(await repairFile(file, options)));
    } catch (error) {
      problems.push(problemOf(file, error));
    }
  }
  return { repaired: repaired.map(({ file, name }) => ({ file, name })), problems };
}

async function repairFile(file: string, { home, launcher, dryRun }: RepairOptions): Promise<Installation[]> {
  const recorded = await readInstallations(home);
  const syntax = recorded.find((installation) => installation.file === file)?.syntax ?? "jsonc";
  let repaired: Installation[] = [];
  await rewrite(file, { home }, async (text, bytes) => {
    const config = new ConfigText(file, syntax, text);
    const updated = recorded.map((one) => (one.file === file ? reinstall(config, one, launcher) : one));
    repaired = updated.filter((one) => !recorded.includes(one));
    if (dryRun || repaired.length === 0) return text;
    await backUp(home, file, bytes);
    await writeInstallations(home, updated);
    return config.text;
  });
  return repaired;
}

/** Restores the entry and installs it again, so that `eject` can still put back the original text. */
function reinstall(config: ConfigText, installation: Installation, launcher: readonly string[]): Installation {
  const path = findEntry(config, installation);
  const current = fieldsOf(path && config.at(path));
  const call = upkeepCallOf(current);
  if (!path || !call || !isInstalledLauncher(call.launcher) || isSame(call.launcher, launcher)) return installation;
  const original = reverted(installation, current);
  config.restore(path, original, installation.undo);
  const installed = withCommandLine(current, [...launcher, "attach", ...call.args]);
  return { ...installation, path: [...path], original, installed, undo: config.set(path, installed) };
}
