import { execFile } from "node:child_process";
import { join } from "node:path";
import type { ServerProcess } from "../launch/spawn.ts";
import type { ProcessTree } from "./tree-killer.ts";

/** Windows has no process groups and no TERM. `taskkill` finds descendants through their parents, while those live. */
export class WindowsTree implements ProcessTree {
  readonly #child: ServerProcess;
  readonly #limitMs: number;

  constructor(child: ServerProcess, limitMs: number) {
    this.#child = child;
    this.#limitMs = limitMs;
  }

  resume(): void {
    // No signal stops a process here, so there is nothing to undo.
  }

  terminate(): void {
    if (!this.isRunning()) return;
    // The full path is used, since Windows looks in the working directory first.
    const taskkill = join(process.env.SystemRoot ?? "C:\\Windows", "System32", "taskkill.exe");
    const options = { windowsHide: true, timeout: Math.max(Math.ceil(this.#limitMs), 1) };
    try {
      execFile(taskkill, ["/pid", String(this.#child.pid), "/T", "/F"], options, () => this.kill());
    } catch {
      this.kill();
    }
  }

  kill(): void {
    this.#child.kill();
  }

  isRunning(): boolean {
    return this.#child.exitCode === null && this.#child.signalCode === null;
  }
}
