import type { ProcessState } from "../../../lifecycle/silence.ts";

/** What the system reports of one process. */
export interface ProcessInfo {
  readonly pid: number;
  readonly parent: number;
  readonly state: ProcessState | "zombie";
  /** Its own CPU time, and on Linux that of the children that it has waited for. */
  readonly cpuMs: number;
}

/** One system's way to look at processes. No method throws or waits. */
export interface ProcessTable {
  /** Whether `get` is cheap enough to call every few seconds for every server. */
  readonly isCheap: boolean;
  get(pid: number): ProcessInfo | undefined;
  childrenOf(pid: number): number[];
}

/** A server with more processes than this shows its work among the first of them. */
const MAX_TREE_SIZE = 512;

/** A process and its descendants, the nearest first. */
export function treeOf(table: Pick<ProcessTable, "childrenOf">, root: number, limit = MAX_TREE_SIZE): number[] {
  const tree = new Set([root]);
  for (const pid of tree) {
    if (tree.size >= limit) break;
    for (const child of table.childrenOf(pid)) tree.add(child);
  }
  return [...tree].slice(0, limit);
}
