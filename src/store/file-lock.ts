import { rm, stat } from "node:fs/promises";
import { dirname } from "node:path";
import { setTimeout as delay } from "node:timers/promises";
import { lock } from "proper-lockfile";
import { errorCode, makePrivateFolder } from "./home.ts";

const RETRY_MS = 25;
/** A holder renews its lock far more often than this, so that a busy one is not taken for dead. */
const STALE_MS = 10_000;
const RENEW_MS = 1_000;
const NEVER_STALE_MS = Number.MAX_SAFE_INTEGER;

type Release = () => Promise<void>;

export async function withFileLock<T>(
  file: string,
  signal: AbortSignal,
  work: () => Promise<T>,
  staleMs = STALE_MS,
): Promise<T> {
  await makePrivateFolder(dirname(file));
  const release = await acquire(file, signal, staleMs);
  try {
    return await work();
  } finally {
    // The release fails if another process has taken the lock over, which is harmless.
    await release().catch(() => {});
  }
}

async function acquire(file: string, signal: AbortSignal, staleMs: number): Promise<Release> {
  for (;;) {
    signal.throwIfAborted();
    const release = await tryLock(file, NEVER_STALE_MS);
    if (release) return release;
    await removeIfStale(file, staleMs);
    await delay(RETRY_MS);
  }
}

async function tryLock(file: string, stale: number): Promise<Release | undefined> {
  try {
    // By default, losing the lock crashes the process. A holder that was frozen can't undo its work, so it goes on.
    return await lock(file, { realpath: false, stale, update: RENEW_MS, onCompromised() {} });
  } catch (error) {
    if (errorCode(error) !== "ELOCKED") throw error;
    return undefined;
  }
}

/**
 * Left to proper-lockfile, two waiters may both find a dead holder's lock, and the second then removes the new lock of
 * the first. So waiters take turns at this, under a second lock that is held only for a moment.
 */
async function removeIfStale(file: string, staleMs: number): Promise<void> {
  const folder = `${file}.lock`;
  const isStale = () =>
    stat(folder).then(
      ({ mtimeMs }) => mtimeMs < Date.now() - staleMs,
      () => false,
    );
  const release = (await isStale()) && (await tryLock(folder, staleMs));
  if (!release) return;
  try {
    if (await isStale()) await rm(folder, { recursive: true, force: true });
  } finally {
    await release().catch(() => {});
  }
}
