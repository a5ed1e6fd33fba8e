// Measures the memory of a process and its descendants, in each system's own way.
import { readFile } from "node:fs/promises";
import { systemClock, within } from "../../../base/clock.ts";
import { LINUX_PROCESSES, read } from "./linux.ts";
import { treeOf } from "./process-table.ts";
import { runPs } from "./ps.ts";
import { windowsProcesses } from "./windows.ts";

/** Resolves to bytes, or to zero if it can't tell. An upper bound will do if it is no more than `exactAbove`. */
export type MemoryReader = (root: number, exactAbove: number, signal: AbortSignal) => Promise<number | undefined>;

/** A process that is stuck in the kernel blocks a read of its pages. */
const READ_LIMIT_MS = 2_000;
const LISTING_MAX_AGE_MS = 500;

export function memoryReader(): MemoryReader | undefined {
  if (process.platform === "win32") return windowsProcesses() && windowsMemory;
  return process.platform === "linux" ? linuxMemory : psMemory;
}

const sum = (numbers: readonly number[]) => numbers.reduce((total, each) => total + each, 0);
const bytesIn = (text: string, field: RegExp) => Number(field.exec(text)?.[1] ?? 0) * 1_024;
const residentBytes = (pid: number) => bytesIn(read(`/proc/${pid}/status`), /^VmRSS:\s*(\d+)/m);

let lastReading: Promise<unknown> = Promise.resolve();

/**
 * PSS divides a shared page among the processes that use it. The kernel walks every page for it, so it is read off the
 * event loop and for one server at a time, and not at all where the resident size settles the question.
 */
async function linuxMemory(root: number, exactAbove: number, signal: AbortSignal): Promise<number | undefined> {
  const upperBound = exactAbove > 0 ? sum(treeOf(LINUX_PROCESSES, root).map(residentBytes)) : Infinity;
  if (upperBound <= exactAbove) return upperBound;
  const reading = lastReading.then(() =>
    signal.aborted ? undefined : within(systemClock, READ_LIMIT_MS, proportionalBytes(root)),
  );
  lastReading = reading;
  return reading;
}

async function proportionalBytes(root: number): Promise<number> {
  let bytes = 0;
  for (const pid of treeOf(LINUX_PROCESSES, root)) {
    // Some sandboxes lack this file, and that of a setuid process can't be read.
    const rollup = await readFile(`/proc/${pid}/smaps_rollup`, "utf8").catch(() => "");
    bytes += bytesIn(rollup, /^Pss:\s*(\d+)/m) || residentBytes(pid);
  }
  return bytes;
}

/** Reads lines of "PID PARENT KILOBYTES", and returns the function that sums a tree of them. */
export function parsePsMemory(output: string): (root: number) => number {
  const sizes = new Map<number, number>();
  const children = new Map<number, number[]>();
  for (const [, pid, parent, kilobytes] of output.matchAll(/^ *(\d+) +(\d+) +(\d+) *$/gm)) {
    sizes.set(Number(pid), Number(kilobytes) * 1_024);
    const siblings = children.get(Number(parent)) ?? [];
    children.set(Number(parent), siblings);
    siblings.push(Number(pid));
  }
  const table = { childrenOf: (pid: number) => children.get(pid) ?? [] };
  return (root) => sum(treeOf(table, root).map((pid) => sizes.get(pid) ?? 0));
}

let listing: { until: number; readonly sizeOf: Promise<(root: number) => number> } | undefined;

/** `ps` knows only resident sizes. One run of it serves every server. */
async function psMemory(root: number): Promise<number> {
  if (!listing || systemClock.now() > listing.until) {
    const output = runPs(["-A", "-o", "pid=", "-o", "ppid=", "-o", "rss="], systemClock);
    const next = { until: Infinity, sizeOf: output.then(parsePsMemory) };
    void output.then(() => {
      next.until = systemClock.now() + LISTING_MAX_AGE_MS;
    });
    listing = next;
  }
  return (await listing.sizeOf)(root);
}

/** A working set is Windows' resident size. */
async function windowsMemory(root: number): Promise<number | undefined> {
  const table = windowsProcesses();
  return table && sum(treeOf(table, root).map((pid) => table.get(pid)?.memoryBytes ?? 0));
}
