// Reports changes to the files that paths and globs name. This module is loaded lazily.
import { existsSync, type Stats } from "node:fs";
import { dirname, extname, isAbsolute, join, relative, resolve, sep } from "node:path";
import { watch } from "chokidar";
import picomatch from "picomatch";
import { upkeepHome } from "../../store/home.ts";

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
  readonly signal: AbortSignal;
  changed(file: ChangedFile): void;
  warn(problem: string): void;
}

/** Dependencies, hidden files, caches, logs and editors' temporary files. They count only below a pattern's base. */
const SKIPPED = /(?:^|\/)(?:node_modules|__pycache__|venv|\.[^/]+)(?:\/|$)|(?:\.(?:log|pyc|pid|tmp|sw[a-p])|[~#])$/;
const SOURCE = /\.(?:[cm]?[jt]sx?|py|rb|php|go|rs|java|kt|cs|swift|lua|sh)$/i;
const MAX_NEW_FILES = 10_000;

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

/** The nearest folder above a path that exists. Watching it shows the path being made, replaced or removed. */
function existingParent(path: string): string {
  const parent = dirname(path);
  return parent === path || existsSync(parent) ? parent : existingParent(parent);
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
    included.some(({ base }) => pathWithin(path, base) !== undefined) ||
    covers(path, ({ depth }, route) => route.split("/").length <= depth);

  for (const { base } of included) if (!existsSync(base)) listener.warn(`${base} does not exist yet`);
  // The folder above the server's own may be a large and busy one, such as the home folder.
  const roots = included.map(({ base }) => (base === folder && existsSync(base) ? base : existingParent(base)));
  const watcher = watch([...new Set(roots)], {
    ignored: (path, stats) => !(stats?.isFile() ? isWanted(resolve(path)) : mayHoldWanted(resolve(path))),
    alwaysStat: true,
    ignorePermissionErrors: true,
  });
  const newFiles = new Set<string>();
  let isScanning = true;
  watcher.once("ready", () => {
    isScanning = false;
  });
  watcher.on("error", (error) => listener.warn(String(error)));
  watcher.on("all", (event, given, stats?: Stats) => {
    const path = resolve(given);
    if (event.endsWith("Dir") || listener.signal.aborted || !isWanted(path)) return;
    const changedAt = Math.floor(stats?.mtimeMs ?? 0);
    if (isScanning && event === "add" && (changedAt <= listener.since || changedAt > Date.now())) return;
    const isSource = SOURCE.test(path) || included.some(({ base }) => base === path);
    if (newFiles.size >= MAX_NEW_FILES) newFiles.clear();
    if (event === "add" && !isSource) newFiles.add(path);
    listener.changed({ name: newFiles.has(path) ? join(dirname(path), `*${extname(path)}`) : path, isSource });
  });
  listener.signal.addEventListener("abort", () => void watcher.close());
}
