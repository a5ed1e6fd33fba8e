import { execFile } from "node:child_process";
import { existsSync } from "node:fs";
import { basename, dirname } from "node:path";
import { promisify } from "node:util";
import { repositoryOf } from "../../config/dialects/entries.ts";
import { commandLineOf } from "../command-line.ts";
import { realPath } from "../find.ts";
import type { Fields } from "../values.ts";

const GIT_TIMEOUT_MS = 5_000;
const NOT_TRACKED_EXIT_CODE = 1;

/** Other people use a tracked file too, so its entries start upkeep with no path of this machine. */
export const ON_PATH: readonly string[] = ["upkeep"];

export const needsPath = (entry: Fields = {}): boolean => commandLineOf(entry)?.[0] === ON_PATH[0];

/** If git is missing, or refuses a repository as it does one of another owner, any file in that repository counts. */
export async function isTrackedByGit(path: string): Promise<boolean> {
  const file = realPath(path);
  if (!existsSync(file) || repositoryOf(dirname(file)) === undefined) return false;
  // A repository's own config may name a program as its file system monitor.
  const options = ["-c", "core.fsmonitor=false", "--literal-pathspecs"];
  const args = [...options, "ls-files", "--error-unmatch", "--", basename(file)];
  return promisify(execFile)("git", args, { cwd: dirname(file), timeout: GIT_TIMEOUT_MS }).then(
    () => true,
    ({ code }) => code !== NOT_TRACKED_EXIT_CODE,
  );
}
