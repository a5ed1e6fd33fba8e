// Every running upkeep process keeps a record in UPKEEP_HOME/run that says where its control socket is.
import { readdir, readFile, rename, rm, rmdir } from "node:fs/promises";
import { connect } from "node:net";
import { basename, dirname, join } from "node:path";
import { writeDraft } from "../../store/draft.ts";
import { errorCode } from "../../store/home.ts";

const FORMAT = 1;

export interface ControlRecord {
  /** The id is unique even where pids are not, as between containers that share a home. */
  readonly id: string;
  readonly pid: number;
  /** The command that the process runs, such as "wrap". */
  readonly command: string;
  readonly socket: string;
  /** The names of its servers, for when it can't be asked. An earlier release records none. */
  readonly servers?: readonly string[];
}

export const freshId = (): string => `${process.pid}-${Math.random().toString(36).slice(2, 10)}`;
export const runFolder = (home: string): string => join(home, "run");
const recordFile = (home: string, id: string) => join(runFolder(home), `${id}.json`);

/** A reader finds the old record or the new, and never half of one. */
export async function writeRecord(home: string, record: ControlRecord): Promise<void> {
  const draft = join(runFolder(home), `${record.id}.draft`);
  await writeDraft(draft, JSON.stringify({ version: FORMAT, ...record }));
  await rename(draft, recordFile(home, record.id));
}

/** Failures are ignored, because the next reader tries again. */
export async function removeRecord(home: string, record: ControlRecord): Promise<void> {
  await removeSocket(record);
  await rm(recordFile(home, record.id), { force: true }).catch(() => {});
}

/** Also removes the temporary folder that held the socket, if the home's path was too long for it. */
export async function removeSocket({ id, socket }: Pick<ControlRecord, "id" | "socket">): Promise<void> {
  try {
    if (basename(socket) === `${id}.sock`) await rm(socket, { force: true });
    if (basename(dirname(socket)).startsWith("upkeep-")) await rmdir(dirname(socket));
  } catch {}
}

/**
 * Lists the running upkeep processes by pid. With `tidy`, it removes what killed ones left behind. Only the socket
 * shows that a process is alive, because its pid may have been reused, as after a reboot.
 */
export async function liveRecords(home: string, { tidy = true } = {}): Promise<ControlRecord[]> {
  const live: ControlRecord[] = [];
  for (const record of await readRecords(home)) {
    if (await accepts(record.socket)) live.push(record);
    else if (tidy) await removeRecord(home, record);
  }
  return live.sort((a, b) => a.pid - b.pid);
}

/** Skips records whose pid exists, since connecting to them would make every idle process load node:http. */
export async function clearDeadRecords(home: string): Promise<void> {
  for (const record of await readRecords(home)) {
    if (!exists(record.pid) && !(await accepts(record.socket))) await removeRecord(home, record);
  }
}

/** Lists the records without connecting to anything, so those of killed processes are among them. */
export async function readRecords(home: string): Promise<ControlRecord[]> {
  const names = (await readdir(runFolder(home)).catch(() => [])).filter((name) => name.endsWith(".json"));
  const records = await Promise.all(names.map((name) => readRecord(home, basename(name, ".json"))));
  return records.filter((record) => record !== undefined);
}

/** Returns undefined for a record that is half written, just removed, or in another release's format. */
async function readRecord(home: string, id: string): Promise<ControlRecord | undefined> {
  try {
    const { version, pid, command, socket, servers } = JSON.parse(await readFile(recordFile(home, id), "utf8"));
    const isValid = version === FORMAT && pid > 0 && typeof command === "string" && typeof socket === "string";
    const names = Array.isArray(servers) ? servers.filter((name) => typeof name === "string") : undefined;
    return isValid ? { id, pid, command, socket, servers: names } : undefined;
  } catch {
    return undefined;
  }
}

function exists(pid: number): boolean {
  try {
    return process.kill(pid, 0);
  } catch (error) {
    return errorCode(error) === "EPERM";
  }
}

/** A local connect is accepted or refused at once, so it needs no deadline. */
export function accepts(path: string): Promise<boolean> {
  return new Promise((resolve) => {
    const socket = connect(path, () => {
      socket.destroy();
      resolve(true);
    });
    socket.on("error", (error) => resolve(!isNotListening(error)));
  });
}

export function isNotListening(error: unknown): boolean {
  return errorCode(error) === "ECONNREFUSED" || errorCode(error) === "ENOENT";
}
