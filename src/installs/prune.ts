// Removes installs that nothing needs. It takes no lock, and whatever it can't remove is left for the next time.
import { rm } from "node:fs/promises";
import { basename, join } from "node:path";
import { statOf } from "../transports/stdio/system.ts";
import { holdsData, removeFiles } from "./files.ts";
import { entriesFolder, INSTALL_PREFIX, packagesFolder, pathsIn, readInstalls, startsFolder } from "./layout.ts";
import { leasedInstalls } from "./leases.ts";

export const remove = (path: string): Promise<void> => rm(path, { recursive: true, force: true }).catch(() => {});

/** Removes the folders that a package no longer lists, and those of installs that were killed. */
export async function pruneInstalls(packageFolder: string, date: number, signal: AbortSignal): Promise<void> {
  // The order matters: an installer takes its lease before it makes its folder, and lists that before it lets go.
  const folders = pathsIn(packageFolder).filter((path) => basename(path).startsWith(INSTALL_PREFIX));
  const kept = leasedInstalls(packageFolder, date);
  for (const { folder } of readInstalls(packageFolder).list) kept.add(folder);
  for (const folder of folders) {
    if (kept.has(basename(folder)) || signal.aborted) continue;
    await removeFiles(folder).catch(() => {});
    await remove(folder);
  }
}

/** Also removes the packages and records that nothing has used since `cutoff`. */
export async function prunePackages(home: string, date: number, cutoff: number, signal: AbortSignal): Promise<void> {
  const isOld = (path: string) => (statOf(path)?.mtimeMs ?? 0) < cutoff;
  // Where the system notes reads, an entry that is in use is not asked about again.
  for (const file of pathsIn(entriesFolder(home)))
    if (isOld(file) && (statOf(file)?.atimeMs ?? 0) < cutoff) await remove(file);
  for (const folder of pathsIn(packagesFolder(home))) {
    if (signal.aborted) return;
    await pruneInstalls(folder, date, signal);
    const starts = pathsIn(startsFolder(folder));
    const old = starts.filter(isOld);
    const isLeased = () => leasedInstalls(folder, date).size > 0;
    if (isLeased()) continue;
    const { list, checkedAt } = readInstalls(folder);
    if (old.length < starts.length) await Promise.all(old.map(remove));
    if (old.length < starts.length || (checkedAt >= cutoff && !isOld(folder))) continue;
    const haveData = await Promise.all(list.map((install) => holdsData(join(folder, install.folder))));
    if (!haveData.includes(true) && !isLeased()) await remove(folder);
  }
}
