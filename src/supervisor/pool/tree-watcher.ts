// Keeps chokidar on a set of paths while their folders come and go. The system watches a folder and not its path, so a
// folder that a build has replaced would go unwatched. This module is loaded lazily.
import { existsSync, type Stats } from "node:fs";
import { basename, dirname, join, resolve } from "node:path";
import { type FSWatcher, watch } from "chokidar";
import type { Clock, Timer } from "../../base/clock.ts";

export interface TreeOwner {
  readonly clock: Clock;
  wantsFile(path: string): boolean;
  /** It must want the folders that lead from a root to its files. */
  wantsFolder(path: string): boolean;
  /** Told of each file that the first reading finds. */
  found(path: string, stats: Stats): void;
  changed(path: string): void;
  warn(problem: string): void;
}

/** chokidar shares its watches within a process, so every server must have let go of a folder before one asks again. */
const REOPEN_DELAY_MS = 50;
/** chokidar reads a folder before it watches it, and misses what is made in between. So it is told to read again. */
const REREAD_DELAY_MS = 200;

const nearestExisting = (path: string): string =>
  existsSync(path) || dirname(path) === path ? path : nearestExisting(dirname(path));

export class TreeWatcher {
  readonly #roots: readonly string[];
  readonly #owner: TreeOwner;
  /** The size and time of each file, with which a new reading is compared. */
  readonly #stamps = new Map<string, string>();
  #hasRead = false;
  #watcher: FSWatcher | undefined;
  /** Runs before a reopening or a second reading. */
  #timer: Timer | undefined;

  constructor(roots: readonly string[], owner: TreeOwner) {
    this.#roots = roots;
    this.#owner = owner;
    this.#open();
  }

  close(): void {
    this.#timer?.cancel();
    void this.#watcher?.close();
    // Closing removes every listener, and a read that is under way may still fail.
    this.#watcher?.on("error", () => {});
  }

  #open(): void {
    const { wantsFile, wantsFolder, warn } = this.#owner;
    const roots = [...new Set(this.#roots.map(nearestExisting))];
    const folders = new Set(roots);
    const readOnce: string[] = [];
    const missing = new Set(this.#stamps.keys());
    const watcher = watch(roots, {
      ignored: (path, stats) => !(stats?.isFile() ? wantsFile(resolve(path)) : wantsFolder(resolve(path))),
      alwaysStat: true,
      ignorePermissionErrors: true,
    });
    this.#watcher = watcher;
    watcher.on("error", (error) => warn(String(error)));
    watcher.on("all", (event, given, stats?: Stats) => {
      const path = resolve(given);
      missing.delete(path);
      if (!event.endsWith("Dir") && wantsFile(path)) this.#note(path, stats, event === "change");
    });
    watcher.on("addDir", (path) => {
      folders.add(resolve(path));
      readOnce.push(path);
      this.#after(REREAD_DELAY_MS, () => watcher.add(readOnce.splice(0)));
    });
    watcher.once("ready", () => {
      this.#hasRead = true;
      for (const path of missing) this.#note(path, undefined, false);
    });
    watcher.on("raw", (event, name, details) => {
      const { watchedPath } = details as { watchedPath: string };
      // A root has no watched parent, and reports its own end under its own name.
      const isRoot = roots.includes(watchedPath) && name === basename(watchedPath);
      if (event === "rename" && name && (isRoot || folders.has(join(watchedPath, name)))) this.#reopen();
    });
  }

  #reopen(): void {
    this.close();
    this.#after(REOPEN_DELAY_MS, () => this.#open());
  }

  #after(delayMs: number, action: () => void): void {
    this.#timer?.cancel();
    this.#timer = this.#owner.clock.after(delayMs, action);
  }

  #note(path: string, stats: Stats | undefined, isWrite: boolean): void {
    const [before, stamp] = [this.#stamps.get(path), stats && `${stats.size} ${stats.mtimeMs}`];
    if (stamp) this.#stamps.set(path, stamp);
    else this.#stamps.delete(path);
    if (stats && !before && !this.#hasRead) this.#owner.found(path, stats);
    else if (isWrite || stamp !== before) this.#owner.changed(path);
  }
}
