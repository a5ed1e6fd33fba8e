// Finds new processes on Linux. The kernel hands out ids in order and shows the latest in /proc/loadavg, so a reading
// looks only at the ids since the last one. Its cost does not grow with the number of servers.
import { closeSync, existsSync, openSync, readSync } from "node:fs";
import { idsIn, read } from "../../inspect/linux.ts";
import type { Reading, Sighting } from "./ownership.ts";

/** The variable that marks the environment of one run of one server. */
export const MARKER = "UPKEEP_RUN_ID";
/** For more ids than this, listing /proc is cheaper than trying each. */
const MAX_TRIED = 256;

/** Parses /proc/PID/stat, whose fields proc(5) numbers from 1. The name is field 2, and may hold anything. */
export function parseSighting(stat: string): (Sighting & { readonly isThread: boolean }) | undefined {
  const nameEnd = stat.lastIndexOf(")");
  const fields = stat.slice(nameEnd + 2).split(" ");
  const field = (number: number) => fields[number - 3];
  const start = field(22);
  if (start === undefined) return undefined;
  return {
    pid: Number.parseInt(stat, 10),
    start,
    parent: Number(field(4)),
    group: Number(field(5)),
    isZombie: field(3) === "Z" || field(3) === "X",
    name: stat.slice(stat.indexOf("(") + 1, nameEnd),
    // A thread sends no signal when it exits.
    isThread: field(38) === "-1",
  };
}

/** Most ids are of processes that have ended, and a check costs far less than a failed read. */
const look = (pid: number) => (existsSync(`/proc/${pid}`) ? parseSighting(read(`/proc/${pid}/stat`)) : undefined);

function sight(pid: number): Sighting | undefined {
  const found = look(pid);
  return found?.isThread ? undefined : found;
}

export class ProcReader {
  readonly #file: number;
  readonly #buffer = Buffer.alloc(128);
  #lastId: number;
  /** An id is handed out just before its process appears, so one that was missing is tried once more. */
  #missing: readonly number[] = [];

  /** Reads the processes after `firstId`. Returns undefined if the latest id is not shown, as in some sandboxes. */
  static open(firstId: number): ProcReader | undefined {
    try {
      const reader = new ProcReader(openSync("/proc/loadavg", "r"), firstId);
      if (reader.#latestId() > 0) return reader;
      reader.close();
    } catch {
      // The caller has a slower way.
    }
    return undefined;
  }

  private constructor(file: number, firstId: number) {
    this.#file = file;
    this.#lastId = firstId;
  }

  read(at: number): Reading {
    const from = this.#lastId;
    const to = this.#latestId() || from;
    this.#lastId = to;
    const started = this.#missing.flatMap((pid) => sight(pid) ?? []);
    const missing: number[] = [];
    const suspects: Sighting[] = [];
    const isComplete = to >= from && to - from <= MAX_TRIED;
    let hasAnyEnded = !isComplete;
    for (const pid of isComplete ? idsBetween(from, to) : listedBetween(from, to)) {
      const found = look(pid);
      if (!found) missing.push(pid);
      hasAnyEnded ||= !found || found.isZombie;
      if (!found || found.isThread) continue;
      started.push(found);
      // A process that came and went unseen may have been the parent of any later one.
      if (!hasAnyEnded) suspects.push(found);
    }
    this.#missing = missing;
    const orphans = suspects.filter(isOrphan).map((orphan) => ({ ...orphan, marker: markerOf(orphan) }));
    return { at, started, orphans, get: remembered(sight) };
  }

  close(): void {
    closeSync(this.#file);
  }

  /** Returns 0 if it can't be read. */
  #latestId(): number {
    try {
      const line = this.#buffer.toString("latin1", 0, readSync(this.#file, this.#buffer, 0, this.#buffer.length, 0));
      return Number(line.slice(line.lastIndexOf(" "))) || 0;
    } catch {
      return 0;
    }
  }
}

export const listProc = (): Sighting[] => idsIn("/proc").flatMap((pid) => sight(pid) ?? []);

const idsBetween = (from: number, to: number) => Array.from({ length: to - from }, (_, i) => from + 1 + i);

/** After the highest id, the kernel starts again from the lowest. */
const listedBetween = (from: number, to: number) =>
  idsIn("/proc").filter((pid) => (from < to ? pid > from && pid <= to : pid > from || pid <= to));

let ancestors: ReadonlySet<number> | undefined;

/** An orphan is given to process 1, or to an ancestor that has asked for orphans, as a user's systemd does. */
function isOrphan({ parent }: Sighting): boolean {
  if (!ancestors) {
    const line = new Set([process.ppid]);
    for (const pid of line) line.add(sight(pid)?.parent ?? 1);
    ancestors = line.add(1);
  }
  return ancestors.has(parent);
}

/** Only a group's leader was detached by its own parent. Any other process is left from a launcher's group. */
function markerOf({ pid, group }: Sighting): string | undefined {
  if (pid !== group) return undefined;
  const variables = read(`/proc/${pid}/environ`).split("\0");
  return variables.find((each) => each.startsWith(`${MARKER}=`))?.slice(MARKER.length + 1);
}

/** One reading must give one answer for each process. */
function remembered(get: Reading["get"]): Reading["get"] {
  let answers: Map<number, Sighting | undefined> | undefined;
  return (pid) => {
    answers ??= new Map();
    if (!answers.has(pid)) answers.set(pid, get(pid));
    return answers.get(pid);
  };
}
