import { idsIn, readStat } from "../inspect/linux.ts";
import { codeOf } from "../launch/spawn.ts";
import { guardian } from "./guardian.ts";
import type { ProcessTree } from "./tree-killer.ts";

/** A POSIX process group. Until it is released, the guardian kills it if upkeep dies. */
export class ProcessGroup implements ProcessTree {
  readonly #id: number;
  #released = false;
  /** The member last seen running. Checking it first avoids most scans of every process. */
  #lastRunningPid: number | undefined;

  /** Without `graceMs` the group is another process's, and is only looked at. */
  constructor(id: number, graceMs?: number) {
    this.#id = id;
    if (graceMs !== undefined) guardian.watch(id, graceMs);
  }

  resume(): void {
    this.#signal("SIGCONT");
  }

  terminate(): void {
    this.#signal("SIGTERM");
    // A stopped process does not act on SIGTERM until it is resumed.
    this.resume();
  }

  kill(): void {
    this.#signal("SIGKILL");
    this.#release();
  }

  isRunning(): boolean {
    return this.#signal(0) && !(process.platform === "linux" && this.#holdsOnlyZombies());
  }

  /** Returns whether the group exists. Once it doesn't, the system may reuse its id, so it is never signalled again. */
  #signal(signal: NodeJS.Signals | 0): boolean {
    if (this.#released) return false;
    try {
      process.kill(-this.#id, signal);
      return true;
    } catch (error) {
      // Otherwise it is EPERM: members that are out of reach, or on macOS zombies. Neither is worth waiting for.
      if (codeOf(error) === "ESRCH") this.#release();
      return false;
    }
  }

  #release(): void {
    if (!this.#released) guardian.release(this.#id);
    this.#released = true;
  }

  /** Signalling a zombie succeeds, and zombies stay forever in a container whose first process reaps no orphans. */
  #holdsOnlyZombies(): boolean {
    if (this.#lastRunningPid !== undefined && this.#stateOf(this.#lastRunningPid) === "running") return false;
    let sawZombie = false;
    for (const pid of newestProcessesFirst()) {
      const state = this.#stateOf(pid);
      if (state === "running") {
        this.#lastRunningPid = pid;
        return false;
      }
      sawZombie ||= state === "zombie";
    }
    return sawZombie;
  }

  /** Returns undefined for a process that is not in this group. */
  #stateOf(pid: number): "running" | "zombie" | undefined {
    const stat = readStat(pid);
    if (stat?.group !== this.#id) return undefined;
    return stat.state === "zombie" ? "zombie" : "running";
  }
}

const newestProcessesFirst = (): number[] => idsIn("/proc").sort((a, b) => b - a);
