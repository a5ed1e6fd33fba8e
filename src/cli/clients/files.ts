// What the commands that edit clients' files have in common.
import { resolve } from "node:path";
import { type FoundConfigs, findClientConfigs, readClientConfigs, realPath } from "../../adopt/find.ts";
import { needsPath } from "../../adopt/in-place/git.ts";
import { isOnPath } from "../../adopt/paths.ts";
import type { Fields } from "../../adopt/values.ts";
import { ownConfigFile } from "../../store/home.ts";
import { CommandError, EXIT } from "../exit.ts";
import { warn } from "../view/print.ts";

/** Reads the named files, or else those that are found. upkeep's own config is refused, since it would run itself. */
export async function clientFiles(paths: readonly string[], home: string): Promise<FoundConfigs> {
  const config = ownConfigFile(home);
  const isOurs = (path: string) => realPath(resolve(path)) === realPath(config);
  if (paths.some(isOurs)) {
    throw new CommandError(EXIT.usage, `${config} is upkeep's own config`, "Name a client's file, or none.");
  }
  const found = await (paths.length > 0 ? readClientConfigs(paths) : findClientConfigs());
  const linked = found.files.find(({ path }) => isOurs(path));
  if (!linked) return found;
  const message = `${config} and ${linked.path} are one file`;
  throw new CommandError(EXIT.usage, message, "Remove the link, and try again: upkeep needs a config of its own.");
}

export function warnUnlessOnPath(entries: readonly { readonly fields?: Fields }[]): void {
  if (!entries.some(({ fields }) => needsPath(fields)) || isOnPath("upkeep")) return;
  warn(
    "`upkeep` is not on your PATH, so the servers of a file that git tracks will not start.\nInstall it globally, or run `upkeep eject`.",
  );
}
