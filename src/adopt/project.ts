// Guesses whether a server depends on the folder that its client runs in. Doubtful cases count as dependent: a wrong
// yes costs only an extra process, while a wrong no would share one server between projects.
import { existsSync } from "node:fs";
import { resolve } from "node:path";
import { type Fields, placeholdersOf, stringsIn } from "./values.ts";

export const ABSOLUTE_PATH = /^(?:[\\/~]|[A-Za-z]:[\\/]|\$\{(?:userHome|HOME|USERPROFILE)\})/;
const WORKING_FOLDER_REFERENCE = /(?:^|[\s=:,])\.\.?(?:$|[\\/\s:,])|\$\{?PWD\b|\$\(pwd\)/;
const FILE_NAME = /^[\w.][\w./\\-]*\.(?:[cm]?[jt]s|py|rb|php|sh|jar|dll|jsonl?|ya?ml|toml|env|txt|db|sqlite3?|duckdb)$/;
/** Matches launchers that look for a manifest or packages in the working folder. */
const PROJECT_RUNNER =
  /(?:^|[\\/])(?:npm|pnpm|yarn|bun|uv|poetry|pipenv|cargo|go|dotnet|bundle)(?:\.\w+)? (?:run|exec|start)\b/;

export const usesWorkspaceFolder = (entry: Fields): boolean =>
  placeholdersOf(entry).some(({ name }) => name.startsWith("workspaceFolder"));

/** `entry` is in upkeep's format. An argument that names a file in `folder` counts as a relative path. */
export function dependsOnFolder(entry: Fields, folder: string): boolean {
  if (usesWorkspaceFolder(entry)) return true;
  if (typeof entry.command !== "string") return false;
  if (typeof entry.cwd === "string" && entry.cwd !== "") return !ABSOLUTE_PATH.test(entry.cwd);
  const args = stringsIn(entry.args);
  const isRelative = (word: string) =>
    WORKING_FOLDER_REFERENCE.test(word) ||
    (/^[\w.]/.test(word) && !ABSOLUTE_PATH.test(word) && (FILE_NAME.test(word) || existsSync(resolve(folder, word))));
  return (
    (/[\\/]/.test(entry.command) && !ABSOLUTE_PATH.test(entry.command)) ||
    PROJECT_RUNNER.test([entry.command, ...args].join(" ")) ||
    [...args.map((arg) => arg.replace(/^--?[\w-]+=/, "")), ...stringsIn(entry.env)].some(isRelative)
  );
}
