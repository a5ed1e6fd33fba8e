// Undoes both `adopt` and `import --install`, and reports what it can't undo.
import { existsSync } from "node:fs";
import { resolve } from "node:path";
import type { ClientEntry } from "../config/dialects/read.ts";
import { type EjectOptions, type EjectReport, mergeReports } from "./eject-report.ts";
import { clientFilePaths, type FileProblem, problemOf, readClientConfigs, realPath } from "./find.ts";
import { readInstallations } from "./import/record.ts";
import { uninstall } from "./import/uninstall.ts";
import { unwrap } from "./in-place/unwrap.ts";
import { isInstalledLauncher } from "./launcher.ts";
import { upkeepCallOf } from "./upkeep-call.ts";

export async function eject(options: EjectOptions): Promise<EjectReport> {
  const missing = options.forget ? [] : (options.files ?? []).filter((file) => !existsSync(file));
  const installed = await ejectInstalled(options).catch((error) => failure([problemOf(options.home, error)]));
  return mergeReports([failure(missing.map(missingFile)), installed, await unwrap(options)]);
}

async function ejectInstalled(options: EjectOptions): Promise<EjectReport> {
  const unrecorded = await findUnrecorded(options);
  return mergeReports([await uninstall(options), failure(unrecorded)]);
}

/** An installed entry holds nothing of its server, so it can't be restored without its record. */
async function findUnrecorded({ home, files }: EjectOptions): Promise<FileProblem[]> {
  const installations = await readInstallations(home);
  const found = await readClientConfigs(files ?? [...clientFilePaths(), ...installations.map(({ file }) => file)]);
  return found.files.flatMap(({ path, entries }) => {
    const servers = installations.filter(({ file }) => realPath(file) === realPath(path)).map(({ server }) => server);
    const isUnrecorded = ({ raw }: ClientEntry) => {
      const call = upkeepCallOf(raw);
      if (call?.subcommand !== "attach" || call.target === undefined) return false;
      return isInstalledLauncher(call.launcher) && !servers.includes(call.target);
    };
    return entries.filter(isUnrecorded).map(({ name }) => ({
      path,
      message: `${path}: ${JSON.stringify(name)} can't be restored, because ${home} has no record of it`,
      hint: "Set UPKEEP_HOME to the folder that it was installed with, or add the server to its client again.",
    }));
  });
}

const missingFile = (file: string): FileProblem => ({
  path: resolve(file),
  message: `${resolve(file)} does not exist`,
  hint: "Check the path. If the file is gone for good, `upkeep eject --forget` drops its record.",
});

const failure = (problems: readonly FileProblem[]): EjectReport => ({ entries: [], problems });
