// Reports changes to the files that paths and globs name. This module is loaded lazily.
import { existsSync, type Stats } from "node:fs";
import { dirname, extname, isAbsolute, join, relative, resolve, sep } from "node:path";
import picomatch from "picomatch";
import type { Clock } from "../../base/clock.ts";
import { upkeepHome } from "../../store/home.ts";
import { TreeWatcher } from "./tree-watcher.ts";

export interface WatchTarget {
  /** Paths and globs. One that begins with "!" leaves files out. */
  readonly patterns: readonly string[];
  readonly folder: string;
}

export interface ChangedFile {
  /** Its path. New files that are not source code share one name for each folder and extension, as in `out/*.txt`. */
  readonly name: string;
  readonly isSource: boolean;
}

export interface WatchListener {
  /** A file that was changed after this time counts, even if the watch had not begun by then. */
  readonly since: number;
  readonly clock: Clock;
  readonly signal: AbortSignal;
  changed(file: ChangedFile): void;
  warn(problem: string): void;
}

/** Dependencies, hidden files, caches, logs and editors' temporary files. They count only below a pattern's base. */
const SKIPPED = /(?:^|\/)(?:node_modules|__pycache__|venv|\.[^/]+)(?:\/|$)|(?:\.(?:log|pyc|pid|tmp|sw[a-p])|[~#])$/;
const SOURCE = /\.(?:[cm]?[jt]sx?|py|rb|php|go|rs|java|kt|cs|swift|lua|sh)$/i;

/** One path or glob: the folder or file at which it begins, and what it matches below that. */
interface Pattern {
  readonly base: string;
  readonly depth: number;
  /** Takes a path relative to `base`. */
  readonly matches: (path: string) => boolean;
  readonly skips: (path: string) => boolean;
}

function parsePattern(written: string, folder: string): Pattern {
  const text = written.replaceAll(sep, "/");
  const { base, glob, isGlob } = picomatch.scan(text);
  // A real path may hold brackets.
  if (!isGlob || existsSync(resolve(folder, text)))
    return { base: resolve(folder, text), depth: Infinity, matches: () => true, skips: (path) => SKIPPED.test(path) };
  const depth = glob.includes("**") ? Infinity : glob.split("/").length;
  // A glob such as "*.log" or ".env.*" asks for what would otherwise be skipped.
  const skips = SKIPPED.test(glob) ? (path: string) => /(?:^|\/)(?:node_modules|\.git)(?:\/|$)/.test(path) : undefined;
  const matches = picomatch(glob, { dot: true });
  return { base: resolve(folder, base), depth, matches, skips: skips ?? ((path) => SKIPPED.test(path)) };
}

/** The path from `base` to `path`, with slashes, or undefined if it lies outside. */
function pathWithin(base: string, path: string): string | undefined {
  const route = relative(base, path).replaceAll(sep, "/");
  return /^\.\.(?:\/|$)/.test(route) || isAbsolute(route) ? undefined : route;
}

export function watchFiles({ patterns, folder }: WatchTarget, listener: WatchListener): void {
  const included = patterns.filter((text) => !text.startsWith("!")).map((text) => parsePattern(text, folder));
  const excluded = patterns.filter((text) => text.startsWith("!")).map((text) => parsePattern(text.slice(1), folder));
  const home = upkeepHome(process.env);
  const ownState = ["logs", "history", "store", "run"].map((name) => parsePattern(join(home, name), folder));

  const isExcluded = (path: string) =>
    [...excluded, ...ownState].some(({ base, matches }) => {
      const route = pathWithin(base, path);
      return route !== undefined && matches(route);
    });
  const covers = (path: string, holds: (pattern: Pattern, route: string) => boolean) =>
    included.some((pattern) => {
      const route = pathWithin(pattern.base, path);
      return route !== undefined && !pattern.skips(route) && holds(pattern, route);
    }) && !isExcluded(path);
  const isWanted = (path: string) => covers(path, ({ matches }, route) => matches(route));
  const mayHoldWanted = (path: string) =>
    covers(path, ({ depth }, route) => route === "" || route.split("/").length < depth);

  for (const { base } of included) if (!existsSync(base)) listener.warn(`${base} does not exist yet`);
  // Files that were there at first and are not source code. They keep their names even if they are made anew.
  const oldFiles = new Set<string>();
  const isSource = (path: string) => SOURCE.test(path) || included.some(({ base }) => base === path);
  const changed = (path: string) => {
    const name = isSource(path) || oldFiles.has(path) ? path : join(dirname(path), `*${extname(path)}`);
    listener.changed({ name, isSource: isSource(path) });
  };
  const found = (path: string, { mtimeMs }: Stats) => {
    const changedAt = Math.floor(mtimeMs);
    if (changedAt > listener.since && changedAt <= Date.now()) changed(path);
    else if (!isSource(path)) oldFiles.add(path);
  };
  const { clock, signal, warn } = listener;
  const owner = { clock, warn, found, changed, wantsFile: isWanted, wantsFolder: mayHoldWanted };
  const trees = [...new Set(included.map(({ base }) => base))].map((base) => new TreeWatcher(base, owner));
  signal.addEventListener("abort", () => {
    for (const tree of trees) tree.close();
  });
}
