// The processes and descriptors that exist, read from /proc.
import { readdirSync, readFileSync } from "node:fs";

function read(pid, file) {
  try {
    return readFileSync(`/proc/${pid}/${file}`, "utf8");
  } catch {
    return "";
  }
}

const allPids = () => readdirSync("/proc").map(Number).filter(Number.isInteger);

/** Servers and helpers carry the run's journal folder in their arguments, so a reused pid is never taken for one. */
export const belongsToRun = (pid, journals) => read(pid, "cmdline").split("\0").includes(journals);

export const processesOfRun = (journals) => allPids().filter((pid) => belongsToRun(pid, journals));

/** The list includes zombies. */
export const childrenOf = (parent) => allPids().filter((pid) => read(pid, "status").includes(`\nPPid:\t${parent}\n`));

export const isAlive = (pid) => read(pid, "cmdline") !== "";

export const descriptorsOf = (pid) => readdirSync(`/proc/${pid}/fd`).length;
