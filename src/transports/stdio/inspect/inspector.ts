import type { Clock } from "../../../base/clock.ts";
import type { ProcessState } from "../../../lifecycle/silence.ts";
import type { ProcessEvidence } from "../../transport.ts";
import { LINUX_PROCESSES } from "./linux.ts";
import { memoryReader } from "./memory.ts";
import { type ProcessTable, treeOf } from "./process-table.ts";
import { PsProcesses } from "./ps.ts";
import { windowsProcesses } from "./windows.ts";

/** Enough for a chain of launchers, such as `npx`, a shell and the server. */
const MAX_WATCHED = 6;
const MOST_TELLING_FIRST = ["debugged", "stopped", "runnable"] as const;

function processTable(clock: Clock, signal: AbortSignal): ProcessTable | undefined {
  if (process.platform === "win32") return windowsProcesses();
  return process.platform === "linux" ? LINUX_PROCESSES : new PsProcesses(clock, signal);
}

/** Gathers what the system reports of a server's process and its descendants. */
export class ProcessInspector implements ProcessEvidence {
  readonly startedAt = Date.now();
  stderrBytes = 0;
  readonly #pid: number;
  readonly #ended = new AbortController();
  readonly #table: ProcessTable | undefined;
  /** The processes that the server had as it became ready. A later child may be stopped for reasons of its own. */
  #watched: readonly number[] | undefined;
  /** The CPU time of the processes that were stopped at the last reading, if any were. */
  #stoppedCpuMs: number | undefined;

  constructor(pid: number, clock: Clock) {
    this.#pid = pid;
    this.#table = processTable(clock, this.#ended.signal);
  }

  get isCheap(): boolean {
    return this.#table?.isCheap ?? false;
  }

  state(): ProcessState {
    const table = this.#table;
    if (!table) return "sleeping";
    const watched = this.#watched ?? treeOf(table, this.#pid, MAX_WATCHED);
    // The id of a process that has ended may be given to a stranger.
    const processes = watched
      .flatMap((pid) => table.get(pid) ?? [])
      .filter(({ pid, parent }) => pid === this.#pid || watched.includes(parent));
    if (table.isCheap) this.#watched = processes.map(({ pid }) => pid);
    const found = MOST_TELLING_FIRST.find((state) => processes.some((each) => each.state === state)) ?? "sleeping";
    const before = this.#stoppedCpuMs;
    const stopped = processes.filter(({ state }) => state === "stopped");
    this.#stoppedCpuMs = found === "stopped" ? stopped.reduce((sum, { cpuMs }) => sum + cpuMs, 0) : undefined;
    // A tool that limits CPU use may keep a process stopped at every reading, and let it run in between.
    return (this.#stoppedCpuMs ?? 0) > (before ?? Infinity) ? "runnable" : found;
  }

  cpuMs(): number | undefined {
    const table = this.#table;
    if (!table?.get(this.#pid)) return undefined;
    return treeOf(table, this.#pid).reduce((sum, pid) => sum + (table.get(pid)?.cpuMs ?? 0), 0);
  }

  async memoryBytes(exactAbove = 0): Promise<number | undefined> {
    const { signal } = this.#ended;
    const bytes = await memoryReader()?.(this.#pid, exactAbove, signal);
    return (!signal.aborted && bytes) || undefined;
  }

  countStderr(bytes: number): void {
    this.stderrBytes += bytes;
  }

  close(): void {
    this.#ended.abort();
  }
}
