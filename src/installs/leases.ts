// A lease is an empty file that keeps an install from being pruned while a process runs or makes it.
import { mkdirSync, unlinkSync, writeFileSync } from "node:fs";
import { hostname } from "node:os";
import { basename, join } from "node:path";
import { shortDigest } from "../base/digest.ts";
import { errorCode, PRIVATE_FILE, PRIVATE_FOLDER } from "../store/home.ts";
import { statOf } from "../transports/stdio/system.ts";
import { pathsIn, randomName } from "./layout.ts";

/** The pid in a lease from another machine or container proves nothing here, so only its age can end it. */
const FOREIGN_LEASE_MS = 365 * 86_400_000;

const leasesFolder = (packageFolder: string) => join(packageFolder, "leases");

/** Returns the function that gives the lease up. Throws if the folder can't be written. */
export function takeLease(packageFolder: string, install: string): () => void {
  const file = join(
    leasesFolder(packageFolder),
    [install, shortDigest(hostname()), process.pid, randomName()].join("."),
  );
  mkdirSync(leasesFolder(packageFolder), { recursive: true, mode: PRIVATE_FOLDER });
  writeFileSync(file, "", { mode: PRIVATE_FILE });
  return () => remove(file);
}

/** The folder names of the installs that are in use. The leases of processes that were killed are removed. */
export function leasedInstalls(packageFolder: string, date: number): Set<string> {
  const leased = new Set<string>();
  for (const file of pathsIn(leasesFolder(packageFolder))) {
    const [install = "", host, pid] = basename(file).split(".");
    const isHeld =
      host === shortDigest(hostname()) ? exists(Number(pid)) : date - (statOf(file)?.mtimeMs ?? 0) < FOREIGN_LEASE_MS;
    if (isHeld) leased.add(install);
    else remove(file);
  }
  return leased;
}

function exists(pid: number): boolean {
  try {
    return pid > 0 && process.kill(pid, 0);
  } catch (error) {
    return errorCode(error) === "EPERM";
  }
}

function remove(file: string): void {
  try {
    unlinkSync(file);
  } catch {
    // The lease then ends with this process.
  }
}
