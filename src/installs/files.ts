// The files of an install: listing them, to tell later whether they are damaged, and copying them.
import { constants } from "node:fs";
import { copyFile, mkdir, readdir, readlink, symlink } from "node:fs/promises";
import { dirname, join } from "node:path";
import { mapInSlices } from "../base/slices.ts";
import { errorCode } from "../store/home.ts";
import { statOf } from "../transports/stdio/system.ts";
import { readRecord, writeRecord } from "./layout.ts";

const LIST_FILE = "files.json";
/** Of other files only the loss counts as damage, because some servers keep their data beside their code. */
const CODE = /\.(?:[cm]?js|node|wasm|py|pyd|so|dll|exe|cmd)$|package\.json$|[\\/][^.\\/]+$/;
/** What one `stat` costs, in the unit of `mapInSlices`. */
const STAT_COST = 256;
/** This bounds the memory of a copy, and how long an abort takes. */
const BATCH_SIZE = 256;

interface Entry {
  readonly path: string;
  readonly isLink: boolean;
}

/** Lists what is below `root`, by relative path. Links are not followed, and Python's caches are left out. */
async function entriesOf(root: string, below = ""): Promise<Entry[]> {
  const found = await readdir(join(root, below), { withFileTypes: true });
  const lists = found.map((entry) => {
    const path = join(below, entry.name);
    if (!entry.isDirectory()) return [{ path, isLink: entry.isSymbolicLink() }];
    return entry.name === "__pycache__" ? [] : entriesOf(root, path);
  });
  return (await Promise.all(lists)).flat();
}

async function inBatches<T>(
  items: readonly T[],
  work: (item: T) => Promise<unknown>,
  signal: AbortSignal,
): Promise<void> {
  for (let at = 0; at < items.length; at += BATCH_SIZE) {
    signal.throwIfAborted();
    await Promise.all(items.slice(at, at + BATCH_SIZE).map(work));
  }
}

/** Reading them synchronously, a slice at a time, costs a fraction of a promise for each. */
async function stampsOf(folder: string, paths: readonly string[]): Promise<Map<string, string | undefined>> {
  const stampOf = (path: string) => {
    const stats = statOf(join(folder, path));
    return [path, stats && `${stats.size} ${Math.trunc(stats.mtimeMs)}`] as const;
  };
  return new Map(await mapInSlices(paths, () => STAT_COST, stampOf));
}

async function stampsBelow(folder: string): Promise<Map<string, string | undefined>> {
  const paths = (await entriesOf(folder)).map(({ path }) => path);
  return stampsOf(folder, paths);
}

/** Records the files of an install that has just been made. */
export async function listFiles(folder: string): Promise<void> {
  writeRecord(join(folder, LIST_FILE), Object.fromEntries(await stampsBelow(folder)));
}

export async function isDamaged(folder: string): Promise<boolean> {
  const listed = readRecord(join(folder, LIST_FILE));
  const stamps = [...(await stampsOf(folder, Object.keys(listed)))];
  return (
    stamps.length === 0 || stamps.some(([path, now]) => now === undefined || (now !== listed[path] && CODE.test(path)))
  );
}

/** Whether a server has added or changed files in its install. */
export async function holdsData(folder: string): Promise<boolean> {
  const listed = readRecord(join(folder, LIST_FILE));
  const stamps = [...(await stampsBelow(folder).catch(() => []))];
  return stamps.some(([path, now]) => path !== LIST_FILE && now !== listed[path]);
}

/** Copies the files that `to` lacks. Node's `cp` takes one at a time, which is several times slower. */
export async function copyMissing(from: string, to: string, signal: AbortSignal): Promise<void> {
  const entries = await entriesOf(from);
  const folders = [...new Set(entries.map(({ path }) => dirname(join(to, path))))];
  await inBatches(folders, (folder) => mkdir(folder, { recursive: true }), signal);
  const copy = async ({ path, isLink }: Entry) => {
    const [source, target] = [join(from, path), join(to, path)];
    try {
      if (isLink) await symlink(await readlink(source), target);
      else await copyFile(source, target, constants.COPYFILE_EXCL | constants.COPYFILE_FICLONE);
    } catch (error) {
      if (errorCode(error) !== "EEXIST") throw error;
    }
  };
  await inBatches(entries, copy, signal);
}
