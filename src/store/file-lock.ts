import { dirname } from "node:path";
import { setTimeout as delay } from "node:timers/promises";
import { lock } from "proper-lockfile";
import { errorCode, makePrivateFolder } from "./home.ts";

const RETRY_MS = 25;
/** A holder renews its lock far more often than this, so that a busy one is not taken for dead. */
const STALE_MS = 10_000;
const RENEW_MS = 1_000;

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

async function acquire(file: string, signal: AbortSignal, staleMs: number): Promise<() => Promise<void>> {
  for (;;) {
    signal.throwIfAborted();
    try {
      // By default, losing the lock crashes the process. A holder that was frozen can't undo its work, so it goes on.
      return await lock(file, { realpath: false, stale: staleMs, update: RENEW_MS, onCompromised() {} });
    } catch (error) {
      if (errorCode(error) !== "ELOCKED") throw error;
    }
    await delay(RETRY_MS);
  }
}
