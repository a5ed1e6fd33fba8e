// The files of an install: listing them, to tell later whether they are damaged, copying and removing them. Each takes one
// folder at a time, because V8 would keep the heap that a whole tree needs for as long as the process lives.
import { constants, type Dirent, lstatSync, readdirSync, unlinkSync } from "node:fs";
import { copyFile, mkdir, readlink, symlink, writeFile } from "node:fs/promises";
import { extname, join, relative, sep } from "node:path";
import { type ParseError, parse } from "jsonc-parser";
import { mapInSlices } from "../base/slices.ts";
import type { JsonObject } from "../protocol/json.ts";
import { errorCode, PRIVATE_FILE } from "../store/home.ts";
import { statOf } from "../transports/stdio/system.ts";
import { readRecord } from "./layout.ts";
import { textOf } from "./settings.ts";

const LIST_FILE = "files.json";
const CODE = /\.(?:[cm]?js|node|wasm|py|pyd|so|dll|exe|cmd)$|package\.json$/;
export const MAX_READ_SIZE = 16 * 2 ** 20;
/** What one `stat` costs, in the unit of `mapInSlices`. */
const STAT_COST = 256;
/** How many folders are copied at once, which is as many as Node has threads for. */
const COPIERS = 4;

interface Folder {
  /** Its path below the root, which ends in a separator unless it is empty. */
  readonly prefix: string;
  readonly files: readonly Dirent[];
}

/** Links are not followed, and Python's caches are left out. */
export function* foldersIn(root: string): Generator<Folder> {
  const pending = [""];
  for (let prefix = pending.pop(); prefix !== undefined; prefix = pending.pop()) {
    const entries = readdirSync(root + sep + prefix, { withFileTypes: true });
    for (const entry of entries)
      if (entry.isDirectory() && entry.name !== "__pycache__") pending.push(prefix + entry.name + sep);
    yield { prefix, files: entries.filter((entry) => !entry.isDirectory()) };
  }
}

/** Reading synchronously, a slice at a time, costs a fraction of a promise for each file. */
const mapFolders = <T>(root: string, map: (paths: string[]) => T): Promise<T[]> =>
  mapInSlices(
    foldersIn(root),
    ({ files }) => (files.length + 1) * STAT_COST,
    ({ prefix, files }) => map(files.map(({ name }) => prefix + name)),
  );

export const mapFiles = async <T>(root: string, map: (path: string) => T[]): Promise<T[]> =>
  (await mapFolders(root, (paths) => paths.flatMap(map))).flat();

function stampOf(root: string, path: string): string | undefined {
  const stats = statOf(root + sep + path);
  return stats && `${stats.size} ${Math.trunc(stats.mtimeMs)}`;
}

/** Records the files of an install that has just been made, apart from `data`, as one JSON object of paths and stamps. */
export async function listFiles(root: string, data: readonly string[] = []): Promise<void> {
  const leftOut = new Set(data.map((file) => relative(root, file)));
  const membersOf = (path: string) => {
    const stamp = leftOut.has(path) ? undefined : stampOf(root, path);
    // A link to nothing has no stamp.
    return stamp === undefined ? [] : `${JSON.stringify(path)}:"${stamp}"`;
  };
  const members = await mapFolders(root, (paths) => paths.flatMap(membersOf).join());
  await writeFile(join(root, LIST_FILE), `{${members.filter(Boolean).join()}}`, { mode: PRIVATE_FILE });
}

const listedFiles = (root: string): JsonObject => readRecord(join(root, LIST_FILE));

/** Any change of code is damage. Other files may be data, which some servers keep beside their code. */
export function isCode(file: string): boolean {
  if (extname(file)) return CODE.test(file);
  const stats = statOf(file);
  return stats?.isFile() === true && (stats.mode & constants.S_IXUSR) !== 0;
}

export interface FileCheck {
  /** A file is gone, or code has changed. */
  readonly isDamaged: boolean;
  /** The other files that have changed, which the server may have written itself. */
  readonly changed: readonly string[];
}

export async function checkFiles(root: string): Promise<FileCheck> {
  const listed = listedFiles(root);
  const paths = Object.keys(listed);
  const isIntact = (path: string) => stampOf(root, path) === listed[path];
  const intact = await mapInSlices(paths, () => STAT_COST, isIntact);
  const different = paths.filter((_, index) => !intact[index]).map((path) => join(root, path));
  const changed = different.filter((file) => !isCode(file) && statOf(file));
  return { isDamaged: paths.length === 0 || changed.length < different.length, changed };
}

/** Whether a file is named as JSON, and ends too soon. Other syntax errors pass, since servers also write JSON Lines. */
export function isCutShort(file: string): boolean {
  if (!file.endsWith(".json") || (statOf(file)?.size ?? Infinity) > MAX_READ_SIZE) return false;
  const text = textOf(file).trim();
  const errors: ParseError[] = [];
  parse(text, errors);
  const [first] = errors;
  return first !== undefined && (first.offset >= text.length || !/[}\]]$/.test(text));
}

/** Returns a test of whether a file of an install is still as its record has it. */
export function recordOf(root: string): (file: string) => boolean {
  const listed = listedFiles(root);
  return (file) => {
    const path = relative(root, file);
    return path === LIST_FILE || (path in listed && stampOf(root, path) === listed[path]);
  };
}

/** Whether a server has added or changed files in its install. */
export async function holdsData(root: string): Promise<boolean> {
  const isRecorded = recordOf(root);
  // The record has no link to nothing, even if the installer made it.
  const isData = (file: string) => !isRecorded(file) && statOf(file) !== undefined;
  const haveData = mapFolders(root, (paths) => paths.some((path) => isData(join(root, path))));
  return (await haveData.catch((): boolean[] => [])).includes(true);
}

/** Leaves only the folders. Node's `rm` takes all files at once, and a check by uv discards a whole tree each time. */
export async function removeFiles(root: string): Promise<void> {
  if (!lstatSync(root).isDirectory()) return;
  await mapFolders(root, (paths) => {
    for (const path of paths) unlinkSync(root + sep + path);
  });
}

/** Copies the files that `to` lacks. Node's `cp` takes one at a time, which is several times slower. */
export async function copyMissing(from: string, to: string, signal: AbortSignal): Promise<void> {
  const folders = foldersIn(from);
  const copier = async () => {
    for (const { prefix, files } of folders) {
      await mkdir(to + sep + prefix, { recursive: true });
      for (const file of files) {
        signal.throwIfAborted();
        await copyUnlessPresent(from + sep + prefix + file.name, to + sep + prefix + file.name, file);
      }
    }
  };
  await Promise.all(Array.from({ length: COPIERS }, copier));
}

/** A socket or a named pipe has no content, and is left out. */
export async function copyUnlessPresent(source: string, target: string, file: Dirent): Promise<void> {
  try {
    if (file.isSymbolicLink()) await symlink(await readlink(source), target);
    else if (file.isFile()) await copyFile(source, target, constants.COPYFILE_EXCL | constants.COPYFILE_FICLONE);
  } catch (error) {
    if (errorCode(error) !== "EEXIST") throw error;
  }
}
