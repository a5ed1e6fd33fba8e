// Some servers keep their data beside their code. It follows them to a new install of the same release.
import { existsSync } from "node:fs";
import { copyFile } from "node:fs/promises";
import { extname, join, relative } from "node:path";
import { statOf } from "../transports/stdio/system.ts";
import { copyMissing, isCode, isCutShort, mapFiles, unrecordedIn } from "./files.ts";

export interface Data {
  /** The package's own folder where the server has run, and in the new install. */
  readonly from: string;
  readonly to: string;
}

/** The files in `to` that are copies of what was written in `from` after a time, and so are not the installer's. */
export async function writtenSince(time: number, { from, to }: Data): Promise<string[]> {
  const paths = await mapFiles(from, (path) => ((statOf(join(from, path))?.mtimeMs ?? 0) > time ? [path] : []));
  // A restored backup may have dated every file anew, and damage to a script must still be seen.
  return paths.filter((path) => !(isCode(path) && extname(path))).map((path) => join(to, path));
}

/**
 * Copies what a server has added to the install `previous`, or changed in it. After damage, a file that is empty or cut
 * short may be part of that, so it is set aside. Resolves to the paths of the copies.
 */
export async function carryData(previous: string, { from, to }: Data, afterDamage: boolean, signal: AbortSignal) {
  const copies = { carried: [] as string[], setAside: [] as string[] };
  // A damaged install may have lost the whole folder.
  if (!existsSync(from)) return copies;
  for (const file of await unrecordedIn(previous, from)) {
    const target = join(to, relative(from, file));
    if (!existsSync(target)) {
      copies.carried.push(target);
    } else if (!isCode(file)) {
      const isSuspect = afterDamage && (statOf(file)?.size === 0 || isCutShort(file));
      const copy = isSuspect ? `${target}.damaged` : target;
      await copyFile(file, copy);
      (isSuspect ? copies.setAside : copies.carried).push(copy);
    }
  }
  await copyMissing(from, to, signal);
  return copies;
}
