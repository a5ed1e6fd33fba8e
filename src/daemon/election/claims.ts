/**
 * The election of the daemon, and that of the dashboard's process. A candidate first listens on a socket whose name is
 * never used again. It then creates the claim file numbered one above the highest, which only one candidate can do. So
 * a claim whose socket refuses connections is dead for good: nobody waits for a lock to go stale, and nobody removes a
 * socket that another has just made.
 */
import { existsSync } from "node:fs";
import { link, readdir, readFile, rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { accepts, removeSocket, runFolder } from "../../host/control/records.ts";
import { errorCode, makePrivateFolder, PRIVATE_FILE } from "../../store/home.ts";
import { isNewer } from "./versions.ts";

/** Every release reads these, so fields are only ever added. */
export interface Candidate {
  /** The id is also on the process's command line, which tells it from a later process with the same pid. */
  readonly id: string;
  readonly pid: number;
  readonly version: string;
  readonly socket: string;
}

/** Each role has its own election. It is also the command that the process runs. */
export type Role = "daemon" | "dashboard";

export interface Claim extends Candidate {
  readonly role: Role;
  readonly number: number;
}

/** Each lost round means that another candidate has won one. */
const MAX_ROUNDS = 20;

const claimsFolder = (home: string, role: Role) => join(runFolder(home), role);
const claimFile = (home: string, role: Role, number: number) => join(claimsFolder(home, role), `${number}.json`);
const draftFile = (home: string, role: Role, id: string) => join(claimsFolder(home, role), `${id}.draft`);

/** Returns the claim of the running daemon, if there is one. */
export async function liveClaim(home: string, role: Role = "daemon"): Promise<Claim | undefined> {
  const claim = await readClaim(home, role, await highestNumber(home, role));
  return claim && (await accepts(claim.socket)) ? claim : undefined;
}

/** Returns the system's error code if no claim could be written now, as on a full or read-only disk. */
export async function claimObstacle(home: string, id: string): Promise<string | undefined> {
  const draft = draftFile(home, "daemon", id);
  try {
    await makePrivateFolder(claimsFolder(home, "daemon"));
    await writeFile(draft, id, { mode: PRIVATE_FILE });
    return undefined;
  } catch (error) {
    return errorCode(error);
  } finally {
    await rm(draft, { force: true }).catch(() => {});
  }
}

/** Tries to win the election. Returns undefined if a daemon of this version or a newer one is running. */
export async function acquire(home: string, candidate: Candidate, role: Role = "daemon"): Promise<Claim | undefined> {
  await makePrivateFolder(claimsFolder(home, role));
  // The claim is written to a draft and then linked, so that it is never seen half written.
  const draft = draftFile(home, role, candidate.id);
  try {
    await writeFile(draft, JSON.stringify(candidate), { mode: PRIVATE_FILE });
    for (let round = 0; round < MAX_ROUNDS; round++) {
      const highest = await highestNumber(home, role);
      const holder = await readClaim(home, role, highest);
      if (holder && !isNewer(candidate.version, holder.version) && (await accepts(holder.socket))) return undefined;
      const claim = { ...candidate, role, number: highest + 1 };
      // A slow candidate may get a number that has been used and removed meanwhile.
      if ((await linked(draft, claimFile(home, role, claim.number))) && (await isCurrent(home, claim))) return claim;
    }
    return undefined;
  } finally {
    await rm(draft, { force: true });
  }
}

async function isCurrent(home: string, { role, number, id }: Claim): Promise<boolean> {
  return (await highestNumber(home, role)) === number && (await readClaim(home, role, number))?.id === id;
}

/** Whether the claim's holder can no longer be found, because a newer one has won or its files have been deleted. */
export async function isLost(home: string, claim: Claim): Promise<boolean> {
  if (process.platform !== "win32" && !existsSync(claim.socket)) return true;
  return !(await isCurrent(home, claim).catch(() => true));
}

/** Stops each earlier daemon, and removes its socket and claim. The highest claim is never removed. */
export async function stopEarlierDaemons(
  home: string,
  own: Claim,
  stopDaemon: (claim: Claim) => Promise<void>,
): Promise<void> {
  const { role } = own;
  for (const number of (await numbers(home, role)).filter((each) => each < own.number)) {
    const claim = await readClaim(home, role, number);
    if (claim && claim.id !== own.id) {
      await stopDaemon(claim);
      await removeSocket(claim);
    }
    await rm(claimFile(home, role, number), { force: true });
  }
}

async function linked(draft: string, file: string): Promise<boolean> {
  try {
    await link(draft, file);
    return true;
  } catch (error) {
    if (errorCode(error) === "EEXIST") return false;
    throw error;
  }
}

async function numbers(home: string, role: Role): Promise<number[]> {
  const names = await readdir(claimsFolder(home, role)).catch(unlessAbsent);
  return (names ?? []).filter((name) => /^[1-9]\d{0,14}\.json$/.test(name)).map((name) => Number.parseInt(name, 10));
}

const highestNumber = async (home: string, role: Role) => Math.max(0, ...(await numbers(home, role)));

/** Returns undefined for a claim that has just been removed, or that a power cut has damaged. */
async function readClaim(home: string, role: Role, number: number): Promise<Claim | undefined> {
  const text = await readFile(claimFile(home, role, number), "utf8").catch(unlessAbsent);
  try {
    const { id, pid, version, socket } = JSON.parse(text ?? "");
    const isValid = [id, version, socket].every((field) => typeof field === "string" && field !== "") && pid > 1;
    return isValid ? { id, pid, version, socket, role, number } : undefined;
  } catch {
    return undefined;
  }
}

/**
 * A file that can't be read for the moment, as when descriptors have run out, must not be mistaken for a dead daemon.
 */
function unlessAbsent(error: unknown): undefined {
  if (errorCode(error) === "ENOENT" || errorCode(error) === "ENOTDIR") return undefined;
  throw error;
}
