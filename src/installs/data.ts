// Some servers keep their data beside their code. It follows them to a new install of the same release.
import { type Dirent, existsSync, lstatSync, readFileSync } from "node:fs";
import { mkdir, rm } from "node:fs/promises";
import { dirname, extname, join, sep } from "node:path";
import { statOf } from "../transports/stdio/system.ts";
import { copyUnlessPresent, foldersIn, isCode, isCutShort, MAX_READ_SIZE, mapFiles, recordOf } from "./files.ts";

export interface Data {
  /** The folder of packages where the server has run, and the one in the new install. */
  readonly from: string;
  readonly to: string;
  /** The path below these of the server's own package, if it has a folder to itself. */
  readonly own?: string;
  /** The paths that stay behind, such as those of packages that have changed. */
  readonly except: readonly string[];
}

/** Other code is built for one Node and one set of settings. */
const SCRIPT = /\.[cm]?js$/;

const isWithin = (path: string, folders: readonly string[]) =>
  folders.some((folder) => (path + sep).startsWith(folder + sep));

/** The files in `to` that are copies of what was written in `from` after a time, and so are not the installer's. */
export async function writtenSince(time: number, { from, to, except }: Data): Promise<string[]> {
  const paths = await mapFiles(from, (path) => ((statOf(join(from, path))?.mtimeMs ?? 0) > time ? [path] : []));
  // A restored backup may have dated every file anew, and damage to a script must still be seen.
  const isData = (path: string) => !isWithin(path, except) && !(extname(path) && isCode(join(from, path)));
  return paths.filter(isData).map((path) => join(to, path));
}

/** Copies what a server has added to the install `previous`, or changed in it. Resolves to the paths of the copies. */
export async function carryData(previous: string, data: Data, afterDamage: boolean, signal: AbortSignal) {
  const { from, to, own, except } = data;
  const copies = { carried: [] as string[], setAside: [] as string[] };
  // A damaged install may have lost the whole folder.
  if (!existsSync(from)) return copies;
  const isRecorded = recordOf(previous);
  for (const { prefix, files } of foldersIn(from)) {
    if (isWithin(prefix, except)) continue;
    if (files.length === 0) await mkdir(join(to, prefix), { recursive: true });
    const isOwn = own !== undefined && isWithin(prefix, [own]);
    for (const file of files.filter(({ name }) => !isWithin(prefix + name, except))) {
      signal.throwIfAborted();
      const [source, target] = [join(from, prefix, file.name), join(to, prefix, file.name)];
      if (isRecorded(source)) {
        // The record takes data for the installer's if the launcher's copy had lost its dates.
        if (isOwn && !existsSync(target)) await put(source, target, file);
        continue;
      }
      const isShipped = existsSync(target);
      if (isShipped && isSame(source, target, file)) continue;
      if (isShipped && afterDamage && (!isOwn || looksDamaged(source)))
        copies.setAside.push(await put(source, target + freeSuffix(source), file));
      else if (!isShipped || !isCode(source) || SCRIPT.test(source))
        copies.carried.push(await put(source, target, file));
    }
  }
  return copies;
}

function looksDamaged(file: string): boolean {
  const stats = statOf(file);
  return !stats || (stats.isFile() && (stats.size === 0 || isCode(file) || isCutShort(file)));
}

/** A large file is taken to differ, which at worst costs a copy. */
function isSame(source: string, target: string, file: Dirent): boolean {
  const shipped = lstatSync(target);
  if (!file.isFile()) return !file.isSymbolicLink() || shipped.isSymbolicLink();
  const isComparable = shipped.isFile() && shipped.size === statOf(source)?.size && shipped.size <= MAX_READ_SIZE;
  return isComparable && readFileSync(source).equals(readFileSync(target));
}

/** What earlier repairs have set aside is carried too, and must not be overwritten. */
function freeSuffix(source: string): string {
  let suffix = ".damaged";
  for (let count = 2; existsSync(source + suffix); count++) suffix = `.damaged-${count}`;
  return suffix;
}

async function put(source: string, target: string, file: Dirent): Promise<string> {
  await mkdir(dirname(target), { recursive: true });
  await rm(target, { recursive: true, force: true });
  await copyUnlessPresent(source, target, file);
  return target;
}
