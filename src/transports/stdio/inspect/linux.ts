// Reads processes from /proc, as proc(5) describes it.
import { readdirSync, readFileSync } from "node:fs";
import type { ProcessInfo, ProcessTable } from "./process-table.ts";

/** Linux reports CPU time in hundredths of a second, whatever its own clock rate. */
const MS_PER_TICK = 10;

const STATES: Readonly<Record<string, ProcessInfo["state"]>> = {
  R: "runnable",
  D: "runnable",
  T: "stopped",
  t: "debugged",
  Z: "zombie",
};

/** Parses "PID (NAME) STATE PARENT GROUP ...", where the name may hold anything. */
export function parseStat(stat: string): (ProcessInfo & { readonly group: number }) | undefined {
  const fields = stat.slice(stat.lastIndexOf(")") + 2).split(" ", 15);
  const [state = "", parent, group] = fields;
  if (fields.length < 15) return undefined;
  return {
    pid: Number.parseInt(stat, 10),
    parent: Number(parent),
    group: Number(group),
    state: STATES[state] ?? "sleeping",
    cpuMs: fields.slice(11).reduce((sum, ticks) => sum + Number(ticks) * MS_PER_TICK, 0),
  };
}

export const readStat = (pid: number) => parseStat(read(`/proc/${pid}/stat`));

/** The numbered entries of a folder in /proc. */
export function idsIn(folder: string): number[] {
  try {
    return readdirSync(folder).map(Number).filter(Number.isInteger);
  } catch {
    return [];
  }
}

export const LINUX_PROCESSES: ProcessTable = {
  isCheap: true,
  get: readStat,
  // A child is listed under the thread that started it.
  childrenOf: (pid) =>
    idsIn(`/proc/${pid}/task`).flatMap((thread) =>
      read(`/proc/${pid}/task/${thread}/children`).split(" ").filter(Boolean).map(Number),
    ),
};

/** A process may end at any moment, and its files with it. */
export function read(path: string): string {
  try {
    return readFileSync(path, "utf8");
  } catch {
    return "";
  }
}
