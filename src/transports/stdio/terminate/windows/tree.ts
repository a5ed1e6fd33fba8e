import type { ChildProcess } from "node:child_process";
import { win32 } from "node:path";
import type { ProcessTree } from "../tree-killer.ts";
import { Family } from "./family.ts";
import { type WindowsGuardian, windowsGuardian } from "./guardian.ts";
import { windowsKernel } from "./kernel.ts";
import { TaskkillTree } from "./taskkill.ts";

export function windowsTree(child: ChildProcess, limitMs: number, keepDetached = false): ProcessTree {
  const [kernel, guardian] = [windowsKernel(), windowsGuardian()];
  const { pid = 0, spawnfile } = child;
  // Node still holds the process, so the pid is its own even if it has exited.
  const handle = kernel?.open(pid);
  if (!kernel || !guardian || handle === undefined) return new TaskkillTree(child, limitMs, keepDetached);
  const name = `${win32.parse(spawnfile).name.toLowerCase()}.exe`;
  const root = { pid, handle, name, startedAt: kernel.startOf(handle), isEarly: true };
  return new WindowsTree(new Family(kernel, { members: [root], keepDetached }), guardian);
}

/** Windows has no TERM, so a process that outlasts the end of its stdin is killed. */
class WindowsTree implements ProcessTree {
  readonly #family: Family;
  readonly #guardian: WindowsGuardian;
  #hasSpoken = false;

  constructor(family: Family, guardian: WindowsGuardian) {
    this.#family = family;
    this.#guardian = guardian;
    guardian.watch(family);
  }

  spoke(): void {
    if (this.#hasSpoken) return;
    this.#hasSpoken = true;
    this.#family.spoke();
    this.#guardian.report();
  }

  /** No signal stops a process here, but this is where a graceful stop begins. */
  resume(): void {
    this.#family.stop();
    this.#family.update();
    this.#guardian.report();
  }

  terminate(): void {
    this.#family.kill();
  }

  kill(): void {
    this.#family.kill();
    this.#guardian.release(this.#family);
    this.#family.release();
  }

  isRunning(): boolean {
    this.#family.update();
    return this.#family.running().length > 0;
  }
}
