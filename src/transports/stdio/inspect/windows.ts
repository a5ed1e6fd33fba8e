import { systemClock } from "../../../base/clock.ts";
import { type Kernel, type ListedProcess, windowsKernel } from "../terminate/windows/kernel.ts";
import type { ProcessInfo, ProcessTable } from "./process-table.ts";

/** One listing serves every server for this long. */
const MAX_AGE_MS = 100;

let table: WindowsProcesses | undefined;

/** Returns undefined without Koffi. */
export function windowsProcesses(): WindowsProcesses | undefined {
  const kernel = windowsKernel();
  table ??= kernel && new WindowsProcesses(kernel);
  return table;
}

/** Windows lists all processes at once. It has no signal that stops one, so each counts as sleeping. */
class WindowsProcesses implements ProcessTable {
  readonly isCheap = false;
  readonly #kernel: Kernel;
  #listing: readonly ListedProcess[] = [];
  #listedAt = -Infinity;

  constructor(kernel: Kernel) {
    this.#kernel = kernel;
  }

  get(pid: number): (ProcessInfo & ListedProcess) | undefined {
    const found = this.#list().find((each) => each.pid === pid);
    return found && { ...found, state: "sleeping" };
  }

  /** A process that is older than its parent was started by an earlier owner of that pid. */
  childrenOf(pid: number): number[] {
    const since = this.get(pid)?.startedAt ?? Infinity;
    return this.#list().flatMap((each) => (each.parent === pid && each.startedAt >= since ? each.pid : []));
  }

  #list(): readonly ListedProcess[] {
    if (systemClock.now() - this.#listedAt > MAX_AGE_MS) {
      this.#listing = this.#kernel.list();
      this.#listedAt = systemClock.now();
    }
    return this.#listing;
  }
}
