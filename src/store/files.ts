import { readFile, rm } from "node:fs/promises";
import { dirname, join } from "node:path";
import { errorCode, makePrivateFolder, PRIVATE_FILE } from "./home.ts";
import type { Store } from "./store.ts";
import { watchStoredFile } from "./watch-file.ts";

/** The version of the layout, which has a folder for each space and a file for each key. */
const LAYOUT = "v1";

export const spaceFolder = async (home: string, space: string): Promise<string> =>
  join(home, "store", LAYOUT, await fileName(space));

/** A store in `home`. A write is atomic, and the operations on one key take effect in the order they were asked for. */
export function fileStore(home: string): Store {
  const latest = new Map<string, Promise<unknown>>();

  const fileOf = async (space: string, key: string) => join(await spaceFolder(home, space), await fileName(key));

  function enqueue<T>(space: string, key: string, operate: (file: string) => Promise<T>): Promise<T> {
    const id = JSON.stringify([space, key]);
    const run = async () => operate(await fileOf(space, key));
    const turn = (latest.get(id) ?? Promise.resolve()).then(run, run).finally(() => {
      if (latest.get(id) === turn) latest.delete(id);
    });
    latest.set(id, turn);
    return turn;
  }

  return {
    get: (space, key) => enqueue(space, key, readIfPresent),
    set: (space, key, value) => enqueue(space, key, (file) => write(file, value)),
    delete: (space, key) => enqueue(space, key, (file) => rm(file, { force: true })),
    watch: (space, key, changed) => watchStoredFile(fileOf(space, key), changed),
    async lock(space, key, signal, work) {
      const { withFileLock } = await import("./file-lock.ts");
      return withFileLock(await fileOf(space, key), signal, work);
    },
  };
}

export async function readIfPresent(file: string): Promise<string | undefined> {
  try {
    return await readFile(file, "utf8");
  } catch (error) {
    if (errorCode(error) === "ENOENT") return undefined;
    throw error;
  }
}

async function write(file: string, value: string): Promise<void> {
  const { default: writeFileAtomic } = await import("write-file-atomic");
  await makePrivateFolder(dirname(file));
  await writeFileAtomic(file, value, { mode: PRIVATE_FILE });
}

/** A readable stem and a digest: short, legal on every file system, and distinct even where case is folded. */
async function fileName(text: string): Promise<string> {
  const { createHash } = await import("node:crypto");
  const digest = createHash("sha256").update(text, "utf16le").digest("hex").slice(0, 24);
  return `${text.slice(0, 40).replace(/[^\w-]/g, "_")}-${digest}`;
}
