// Removes from UPKEEP_HOME what only servers that are long gone had a use for. Logins, pins and tokens are never pruned.
import { basename, join } from "node:path";
import { pathsIn } from "../installs/layout.ts";
import { prunePackages, remove } from "../installs/prune.ts";
import { spaceFolder } from "../store/files.ts";
import { dashboardTotalsFile } from "../store/home.ts";
import { CACHE_SPACES } from "../supervisor/catalog/cache.ts";
import { statOf } from "../transports/stdio/system.ts";
import { logFolder } from "./logs/files.ts";

const UNUSED_MS = 30 * 86_400_000;

/** When a file at or below a path was last written. */
function writtenAt(path: string): number {
  const stats = statOf(path);
  return stats?.isDirectory() ? Math.max(stats.mtimeMs, ...pathsIn(path).map(writtenAt)) : (stats?.mtimeMs ?? 0);
}

/** `inUse` names the servers whose logs and history stay, however old they are. */
export async function pruneHome(
  home: string,
  inUse: readonly string[],
  date: number,
  signal: AbortSignal,
): Promise<void> {
  const cutoff = date - UNUSED_MS;
  const kept = new Set(inUse.map((name) => basename(logFolder(home, name))));
  for (const folder of ["logs", "history"].flatMap((name) => pathsIn(join(home, name)))) {
    if (signal.aborted) return;
    // A server that logs but has had no incident keeps its history too.
    const lastUse = Math.max(writtenAt(folder), writtenAt(join(home, "logs", basename(folder))));
    if (!kept.has(basename(folder)) && lastUse < cutoff) await remove(folder);
  }
  // It holds incidents, and so what servers printed.
  const totals = dashboardTotalsFile(home);
  if (writtenAt(totals) < cutoff) await remove(totals);
  // Naming a space loads node:crypto, which `wrap` does without.
  const spaces = statOf(join(home, "store"))
    ? await Promise.all(CACHE_SPACES.map((space) => spaceFolder(home, space)))
    : [];
  for (const file of spaces.flatMap(pathsIn)) {
    if (signal.aborted) return;
    // A catalog that has not changed is read, but not written again.
    const { mtimeMs = 0, atimeMs = 0 } = statOf(file) ?? {};
    if (Math.max(mtimeMs, atimeMs) < cutoff) await remove(file);
  }
  await prunePackages(home, date, cutoff, signal);
}
