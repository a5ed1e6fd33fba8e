// What another process uses, as the system counts it: all of its threads, none of its children.
import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";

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
