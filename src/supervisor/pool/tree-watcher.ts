// Reports changes to the files at and below one path, whatever becomes of the folders that hold them.
//
// The system watches a folder and not its path, so a watch is silently lost when the folder is replaced. An event
// therefore only says where to look: the path is watched afresh, then read, then compared with what it was. No watched
// folder shows what becomes of the root or of a link's target, so those paths are polled too.
// chokidar and watchpack both lose a folder that a build removes and makes again at the wrong moment.
import { type FSWatcher, type Stats, watch } from "node:fs";
import { lstat, readdir, realpath, stat } from "node:fs/promises";
import { basename, dirname, join } from "node:path";
import type { Clock } from "../../base/clock.ts";
import { DeadlineTimer } from "../../base/deadline-timer.ts";
import { codeOf } from "../../transports/stdio/launch/spawn.ts";

const POLL_MS = 250;
/** A tree with many links is polled less often. */
const POLL_MS_PER_LINK = 5;
/** The path has gone, or is not upkeep's to read. */
const EXPECTED_ERRORS = new Set(["ENOENT", "ENOTDIR", "ELOOP", "EACCES", "EPERM"]);

export interface TreeOwner {
  readonly clock: Clock;
  wantsFile(path: string): boolean;
  wantsFolder(path: string): boolean;
  /** The file was there when the watch began. */
  found(path: string, stats: Stats): void;
  /** The file has been made, changed or removed. */
  changed(path: string): void;
  warn(problem: string): void;
}

interface Entry {
  readonly isFolder: boolean;
  readonly realPath: string;
  /** The paths of the entries and links in a folder. */
  readonly children: Set<string>;
  readonly version: string;
  watcher?: FSWatcher | undefined;
}

/** A new folder may get the inode of one that was just removed, so its time of birth counts too. */
function versionOf(stats: Stats): string {
  const identity = `${stats.ino} ${stats.birthtimeMs}`;
  return stats.isDirectory() ? identity : `${identity} ${stats.mtimeMs} ${stats.size}`;
}

export class TreeWatcher {
  readonly #root: string;
  readonly #owner: TreeOwner;
  readonly #timer: DeadlineTimer;
  readonly #entries = new Map<string, Entry>();
  /** The root and every link, even while they lead nowhere. */
  readonly #polled = new Set<string>();
  /** The paths to check, and whether each may have been replaced by one that looks the same. */
  readonly #queue = new Map<string, boolean>();
  readonly #warnedOf = new Set<string>();
  #isChecking = false;
  #isFirstCheck = true;
  #isClosed = false;

  constructor(root: string, owner: TreeOwner) {
    this.#root = root;
    this.#owner = owner;
    this.#timer = new DeadlineTimer(owner.clock, () => {
      for (const path of this.#polled) this.#enqueue(path, false);
    });
    this.#enqueue(root, true);
  }

  close(): void {
    this.#isClosed = true;
    this.#timer.clear();
    for (const { watcher } of this.#entries.values()) watcher?.close();
  }

  #enqueue(path: string, mayBeReplaced: boolean): void {
    this.#queue.set(path, mayBeReplaced || this.#queue.get(path) === true);
    if (!this.#isChecking) void this.#checkQueued();
  }

  /** Checks one path at a time, so that an older reading never overwrites a newer one. */
  async #checkQueued(): Promise<void> {
    const { clock } = this.#owner;
    this.#isChecking = true;
    for (const [path, mayBeReplaced] of this.#queue) {
      this.#queue.delete(path);
      await this.#check(path, mayBeReplaced).catch(this.#failed);
      this.#isFirstCheck = false;
      if (this.#isClosed) return;
      this.#timer.scheduleBy(clock.now() + POLL_MS + POLL_MS_PER_LINK * (this.#polled.size - 1));
    }
    this.#isChecking = false;
  }

  async #check(path: string, mayBeReplaced: boolean): Promise<void> {
    const owner = this.#owner;
    const parent = this.#entries.get(dirname(path));
    if (this.#isClosed || (path !== this.#root && !parent?.isFolder)) return;
    const own = parent && (await lstat(path).catch(this.#failed));
    const isPolled = !parent || own?.isSymbolicLink() === true;
    const stats = isPolled ? await stat(path).catch(this.#failed) : own;
    const before = this.#entries.get(path);
    if (isPolled) this.#polled.add(path);
    else this.#polled.delete(path);
    if (stats && before?.version === versionOf(stats) && !mayBeReplaced) return;

    const realPath = isPolled ? await realpath(path).catch(() => path) : join(parent.realPath, basename(path));
    if (this.#isClosed) return;
    const isFolder = stats?.isDirectory() === true;
    const isWanted = isFolder
      ? owner.wantsFolder(path) && !this.#leadsBack(path, realPath)
      : stats?.isFile() && owner.wantsFile(path);
    if (!isWanted || before?.isFolder !== isFolder) this.#forget(path);
    if (isWanted || isPolled) parent?.children.add(path);
    else parent.children.delete(path);
    if (!stats || !isWanted) return;

    const children = before?.children ?? new Set<string>();
    const entry: Entry = { isFolder, realPath, children, version: versionOf(stats) };
    this.#entries.set(path, entry);
    // Any other file is covered by the watch of its folder.
    if (isFolder || isPolled) entry.watcher = this.#watch(path, isFolder);
    before?.watcher?.close();
    if (isFolder) {
      const names = (await readdir(path).catch(this.#failed)) ?? [];
      const paths = names.map((name) => join(path, name)).filter((child) => this.#mayWant(child));
      for (const child of new Set([...children, ...paths])) await this.#check(child, true);
    } else if (this.#isFirstCheck) owner.found(path, stats);
    else if (before?.version !== entry.version) owner.changed(path);
  }

  #watch(path: string, isFolder: boolean): FSWatcher | undefined {
    try {
      return watch(path, (event, name) => {
        // An event about the folder itself carries the folder's own name, or on Windows its path.
        if (!isFolder || name === null || basename(name) === basename(path)) this.#enqueue(path, event === "rename");
        const child = isFolder && name !== null && join(path, basename(name));
        if (child && this.#mayWant(child)) this.#enqueue(child, event === "rename");
      }).on("error", (error) => {
        this.#failed(error);
        this.#enqueue(path, true);
      });
    } catch (error) {
      return this.#failed(error);
    }
  }

  #mayWant(path: string): boolean {
    return this.#owner.wantsFolder(path) || this.#owner.wantsFile(path);
  }

  /** Whether a link leads to a folder that it lies in, which would be read without end. */
  #leadsBack(path: string, realPath: string): boolean {
    if (path === this.#root) return false;
    return this.#entries.get(dirname(path))?.realPath === realPath || this.#leadsBack(dirname(path), realPath);
  }

  #forget(path: string): void {
    const entry = this.#entries.get(path);
    if (!entry) return;
    this.#entries.delete(path);
    entry.watcher?.close();
    for (const child of entry.children) {
      this.#polled.delete(child);
      this.#forget(child);
    }
    entry.children.clear();
    if (!entry.isFolder) this.#owner.changed(path);
  }

  /** Each kind of error is reported once, since a system that has run out of watches refuses every folder. */
  readonly #failed = (error: unknown): undefined => {
    const code = codeOf(error) ?? "";
    if (!EXPECTED_ERRORS.has(code) && !this.#warnedOf.has(code)) this.#owner.warn(String(error));
    this.#warnedOf.add(code);
  };
}
