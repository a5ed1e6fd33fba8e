// What another process uses, as the system counts it: all of its threads, none of its children.
import { execFileSync } from "node:child_process";
import { readdirSync, readFileSync } from "node:fs";

export const MB = 2 ** 20;
const MICROS_A_TICK = 10_000;
const hasProc = process.platform === "linux";

const ps = (pid, field) => execFileSync("ps", ["-o", `${field}=`, "-p", String(pid)], { encoding: "utf8" }).trim();

export function cpuMicros(pid) {
  if (!hasProc) {
    const parts = ps(pid, "time").split(":");
    return parts.reduce((seconds, part) => seconds * 60 + Number(part), 0) * 1e6;
  }
  const stat = readFileSync(`/proc/${pid}/stat`, "utf8");
  const [user, system] = stat
    .slice(stat.lastIndexOf(")") + 2)
    .split(" ")
    .slice(11, 13);
  return (Number(user) + Number(system)) * MICROS_A_TICK;
}

export function residentMb(pid) {
  const kilobytes = hasProc ? /VmRSS:\s+(\d+)/.exec(readFileSync(`/proc/${pid}/status`, "utf8"))[1] : ps(pid, "rss");
  return Number(kilobytes) / 1024;
}

/** A process may end while it is read. Linux only, as is all that follows. */
function readProc(pid, file) {
  try {
    return readFileSync(`/proc/${pid}/${file}`, "utf8");
  } catch {
    return "";
  }
}

export const commandLineOf = (pid) => readProc(pid, "cmdline").replaceAll("\0", " ");

/** Its PSS, in which a page that several processes share is divided between them. */
export const proportionalMb = (pid) => Number(/^Pss:\s+(\d+)/m.exec(readProc(pid, "smaps_rollup"))?.[1] ?? 0) / 1024;

/** The roots, the processes that have the variable `NAME=value`, such as a daemon, and the descendants of both. */
export function processesWith(variable, roots) {
  const all = readdirSync("/proc").map(Number).filter(Number.isInteger);
  const parents = new Map(all.map((pid) => [pid, Number(/^PPid:\s+(\d+)/m.exec(readProc(pid, "status"))?.[1])]));
  const found = new Set([...roots, ...all.filter((pid) => readProc(pid, "environ").split("\0").includes(variable))]);
  for (const parent of found) for (const pid of all) if (parents.get(pid) === parent) found.add(pid);
  return [...found];
}
