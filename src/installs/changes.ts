// Everything that adds to a package's installs. One process does so at a time, and the others then use its result.
import { mkdir } from "node:fs/promises";
import { dirname, join } from "node:path";
import { isoTime } from "../base/clock.ts";
import { oneLine } from "../base/text.ts";
import { type Cause, FaultError, faultOf } from "../lifecycle/cause.ts";
import { hasWorked, keptInstalls } from "../lifecycle/installs.ts";
import { withFileLock } from "../store/file-lock.ts";
import { PRIVATE_FOLDER } from "../store/home.ts";
import { statOf } from "../transports/stdio/system.ts";
import { carryData } from "./data.ts";
import { loadInstaller, type ManagedEntry } from "./entry.ts";
import { listFiles } from "./files.ts";
import type { Job, Order } from "./installer.ts";
import {
  INSTALL_PREFIX,
  installsFile,
  pathsIn,
  randomName,
  readAllStarts,
  readInstalls,
  type StoredInstall,
  type StoredInstalls,
  writeRecord,
} from "./layout.ts";
import { takeLease } from "./leases.ts";
import { pruneInstalls } from "./prune.ts";
import { sha256 } from "./settings.ts";

/** Each install has a folder of its own, so taking the lock from a holder that is only slow costs no more than time. */
const STALE_LOCK_MS = 4_000;

type Make = (wanted: Order["wanted"]) => Promise<StoredInstall>;

/**
 * Installs the release that the spec now stands for, unless that is the newest already. `seen` is what the caller has
 * read: if another process has asked the registry since, its outcome stands.
 */
export function checkForRelease(job: Job, entry: ManagedEntry, seen?: StoredInstalls): Promise<void> {
  const { packageFolder } = entry;
  return exclusively("check", job, entry, async (make) => {
    const { list, checkedAt } = readInstalls(packageFolder);
    if (seen && checkedAt !== seen.checkedAt) return;
    const [newest] = list;
    let offered: string | undefined;
    try {
      if (newest) offered = await (await loadInstaller(job.request)).offeredVersion?.(job, entry.setup);
      // Like `npx`, upkeep keeps a version's dependencies, unless they may be why it does not start.
      const isCurrent = newest && offered === newest.version && isSound(entry, newest);
      const made = isCurrent ? newest : await make(newest ? "newest" : "first");
      await save(packageFolder, ({ list: latest }) => {
        // A release that was withdrawn leaves an earlier install as the newest.
        const first = latest.find(({ id }) => id === made.id) ?? made;
        const starts = [...readAllStarts(packageFolder).values()];
        return { list: keptInstalls([...new Set([first, ...latest])], starts), checkedAt: job.clock.date() };
      });
    } catch (error) {
      // A check that was cut short is made again, by the next process or after the next start.
      if (job.signal.aborted && !(job.signal.reason instanceof FaultError)) throw error;
      const isNew = offered !== newest?.version && !job.signal.aborted;
      const uninstallable = offered && isNew ? { version: offered, cause: installCause(job, error) } : undefined;
      await save(packageFolder, (installs) => ({ ...installs, checkedAt: job.clock.date(), uninstallable }));
      throw error;
    }
  });
}

/** Makes an install anew, with the same versions. It does not wait for a check, which may be stuck on the registry. */
export function repair(job: Job, entry: ManagedEntry, damaged: StoredInstall): Promise<void> {
  const { packageFolder } = entry;
  const isDamaged = ({ folder }: StoredInstall) => folder === damaged.folder;
  return exclusively("repair", job, entry, async (make) => {
    if (!readInstalls(packageFolder).list.some(isDamaged)) return;
    const made = await make({ version: damaged.version, damagedFolder: join(packageFolder, damaged.folder) });
    await save(packageFolder, (installs) => ({
      ...installs,
      list: installs.list.map((each) => (isDamaged(each) ? { ...made, id: damaged.id } : each)),
    }));
  });
}

/** Makes a check due. The server's own start may have credentials that the caller lacks. */
export const checkAfterNextStart = (packageFolder: string): Promise<void> =>
  save(packageFolder, (installs) => ({ ...installs, checkedAt: 0 }));

export function installCause({ clock, redact, request }: Job, error: unknown): Cause {
  const { error: _, ...fault } = faultOf(error);
  // A full disk, for one, is no fault of upkeep's own.
  const reason = error instanceof FaultError || !(error instanceof Error) ? fault.message : error.message;
  const message = oneLine(redact(`${request.spec} could not be installed: ${reason}`));
  const hint = `Run ${request.launcher} with it in a terminal, to see all that ${request.installer} says.`;
  return { ...fault, message, hint: oneLine(redact(hint)), phase: "spawn", at: isoTime(clock), epoch: 0 };
}

function isSound({ packageFolder }: ManagedEntry, install: StoredInstall): boolean {
  const records = [...readAllStarts(packageFolder).values()];
  return (
    records.some((record) => hasWorked(record, install)) && !records.some(({ heldBack }) => heldBack?.id === install.id)
  );
}

function save(packageFolder: string, change: (installs: StoredInstalls) => StoredInstalls): Promise<void> {
  const file = installsFile(packageFolder);
  const write = async () => writeRecord(file, change(readInstalls(packageFolder)));
  return withFileLock(file, AbortSignal.timeout(2 * STALE_LOCK_MS), write, STALE_LOCK_MS);
}

/** The install that `work` makes is safe from pruning until `work` is over. */
async function exclusively(
  lock: string,
  job: Job,
  entry: ManagedEntry,
  work: (make: Make) => Promise<void>,
): Promise<void> {
  const { packageFolder } = entry;
  const name = INSTALL_PREFIX + randomName();
  const release = takeLease(packageFolder, name);
  try {
    const locked = () => work((wanted) => make(job, entry, name, wanted));
    await withFileLock(join(packageFolder, lock), job.signal, locked, STALE_LOCK_MS);
  } finally {
    release();
    await pruneInstalls(packageFolder, job.clock.date(), job.signal);
  }
}

async function make(job: Job, entry: ManagedEntry, name: string, wanted: Order["wanted"]): Promise<StoredInstall> {
  const folder = join(entry.packageFolder, name);
  await mkdir(folder, { mode: PRIVATE_FOLDER });
  const installer = await loadInstaller(job.request);
  const { spec } = job.request;
  const isRepair = typeof wanted === "object";
  const previous = isRepair ? wanted.damagedFolder : wanted === "first" ? lastUsedInstall(entry, spec) : undefined;
  const order = { folder, wanted, previous };
  const { packages, data, copiedData, ...installed } = await installer.install(job, entry.setup, order);
  await listFiles(folder, copiedData);
  if (data && previous) {
    const { carried, setAside } = await carryData(previous, data, isRepair, job.signal);
    for (const file of setAside) job.onOutput?.(`[a file that may be damaged was made anew, and is kept as ${file}]`);
    if (carried.length > 0 && !isRepair)
      job.onOutput?.(`[the server's data was copied from ${data.from}, which keeps its own for the earlier settings]`);
  }
  return { ...installed, id: sha256([installed.version, ...packages.toSorted()]), folder: name, spec };
}

/** The folder of the install that has most recently started for a spec, under any settings. */
function lastUsedInstall(entry: ManagedEntry, spec: string): string | undefined {
  const withoutKey = (folder: string) => folder.slice(0, -entry.setup.key.length);
  const siblings = pathsIn(dirname(entry.packageFolder));
  const namesakes = siblings.filter((folder) => withoutKey(folder) === withoutKey(entry.packageFolder));
  const uses = namesakes.flatMap((packageFolder) => {
    const installs = readInstalls(packageFolder).list.filter((install) => (install.spec ?? spec) === spec);
    return [...readAllStarts(packageFolder)].flatMap(([file, { worked }]) => {
      const install = installs.find(({ id }) => id === worked[0]?.id);
      return install ? { folder: join(packageFolder, install.folder), at: statOf(file)?.mtimeMs ?? 0 } : [];
    });
  });
  return uses.sort((a, b) => b.at - a.at)[0]?.folder;
}
