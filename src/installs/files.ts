// The files of an install: listing them, to tell later whether they are damaged, and copying them.
import { constants } from "node:fs";
import { copyFile, lstat, mkdir, readdir, readlink, symlink } from "node:fs/promises";
import { dirname, join } from "node:path";
import { errorCode } from "../store/home.ts";
import { readRecord, writeRecord } from "./layout.ts";

const LIST_FILE = "files.json";
/** Of other files only the loss counts as damage, because some servers keep their data beside their code. */
const CODE = /\.(?:[cm]?js|node|wasm|py|pyd|so|dll|exe|cmd)$|package\.json$|[\\/][^.\\/]+$/;
/** This bounds the memory of a walk, and how long an abort takes. */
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

async function inBatches<T, R>(items: readonly T[], work: (item: T) => Promise<R>, signal?: AbortSignal): Promise<R[]> {
  const results: R[] = [];
  for (let at = 0; at < items.length; at += BATCH_SIZE) {
    signal?.throwIfAborted();
    results.push(...(await Promise.all(items.slice(at, at + BATCH_SIZE).map(work))));
  }
  return results;
}

async function stampOf(folder: string, path: string): Promise<string | undefined> {
  const stats = await lstat(join(folder, path)).catch(() => undefined);
  return stats && `${stats.size} ${Math.trunc(stats.mtimeMs)}`;
}

/** Records the files of an install that has just been made. */
export async function listFiles(folder: string, signal: AbortSignal): Promise<void> {
  const stamps = await inBatches(
    await entriesOf(folder),
    async ({ path }) => [path, await stampOf(folder, path)],
    signal,
  );
  writeRecord(join(folder, LIST_FILE), Object.fromEntries(stamps));
}

export async function isDamaged(folder: string): Promise<boolean> {
  const listed = Object.entries(readRecord(join(folder, LIST_FILE)));
  const damage = await inBatches(listed, async ([path, stamp]) => {
    const now = await stampOf(folder, path);
    return now === undefined || (now !== stamp && CODE.test(path));
  });
  return listed.length === 0 || damage.includes(true);
}

/** Whether a server has added or changed files in its install. */
export async function holdsData(folder: string): Promise<boolean> {
  const listed = readRecord(join(folder, LIST_FILE));
  const entries = await entriesOf(folder).catch(() => []);
  const isNew = async ({ path }: Entry) => path !== LIST_FILE && (await stampOf(folder, path)) !== listed[path];
  return (await inBatches(entries, isNew)).includes(true);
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
