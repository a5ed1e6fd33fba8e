import { mkdir } from "node:fs/promises";
import { join } from "node:path";
import { lock } from "proper-lockfile";
import { ConfigError } from "../config/error.ts";
import { errorCode, PRIVATE_FOLDER } from "../store/home.ts";
import { hasUnfinishedWrite, removeUnfinishedWrite } from "./replace-file.ts";
import { writeError } from "./rewrite.ts";

/** The retries last 15 s, which is longer than the 10 s after which a killed process's lock counts as stale. */
const RETRIES = { retries: 150, factor: 1, minTimeout: 100 };

/** Runs `work` while no other command can edit upkeep's config, the clients' files or the records of their changes. */
export async function withEditLock<T>(home: string, work: () => Promise<T>): Promise<T> {
  const release = await acquire(home);
  try {
    await removeUnfinishedWrite(home);
    return await work();
  } finally {
    // A lock that was taken over is no longer ours to release.
    await release().catch(() => {});
  }
}

/** Removes what a killed command has left, even if this one finds nothing to write. */
export async function tidyUp(home: string): Promise<void> {
  if (hasUnfinishedWrite(home)) await withEditLock(home, async () => {});
}

async function acquire(home: string): Promise<() => Promise<void>> {
  try {
    await mkdir(home, { recursive: true, mode: PRIVATE_FOLDER });
    // Losing the lock is tolerated, because each file is read again just before it is written.
    return await lock(join(home, "edit"), { realpath: false, retries: RETRIES, onCompromised() {} });
  } catch (error) {
    if (errorCode(error) !== "ELOCKED") throw writeError(home, error);
    throw new ConfigError(`Another upkeep command is editing ${home}`, "Try again once it has finished.");
  }
}
