import { type FSWatcher, unwatchFile, watch, watchFile } from "node:fs";
import { basename, dirname } from "node:path";
import { makePrivateFolder } from "./home.ts";

const POLL_MS = 1_000;

/**
 * Calls `changed` when a file may have changed, and once when the watch has begun. The folder is watched, since a write
 * replaces the file. Polling covers for network and container mounts, which send no events, and for a replaced folder.
 */
export function watchStoredFile(path: Promise<string>, changed: () => void): () => void {
  let stop: (() => void) | undefined;
  let isStopped = false;
  void path.then(async (file) => {
    await makePrivateFolder(dirname(file)).catch(() => {});
    if (isStopped) return;
    const watcher = watchFolderOf(file, changed);
    watchFile(file, { interval: POLL_MS, persistent: false }, changed);
    stop = () => {
      watcher?.close();
      unwatchFile(file, changed);
    };
    changed();
  });
  return () => {
    isStopped = true;
    stop?.();
  };
}

/** Returns undefined if the system can't watch the folder, as when it has run out of watches. */
function watchFolderOf(file: string, changed: () => void): FSWatcher | undefined {
  try {
    const concernsFile = (name: string | null) => name === null || name === basename(file);
    return watch(dirname(file), { persistent: false }, (_, name) => concernsFile(name) && changed()).on(
      "error",
      changed,
    );
  } catch {
    return undefined;
  }
}
