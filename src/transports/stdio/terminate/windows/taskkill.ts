import { type ChildProcess, execFile } from "node:child_process";
import { join } from "node:path";
import type { ProcessTree } from "../tree-killer.ts";

/** The fallback without Koffi. `taskkill` finds descendants through their parents, and only while those live. */
export class TaskkillTree implements ProcessTree {
  readonly #child: ChildProcess;
  readonly #limitMs: number;
  readonly #keepDetached: boolean;

  constructor(child: ChildProcess, limitMs: number, keepDetached: boolean) {
    this.#child = child;
    this.#limitMs = limitMs;
    this.#keepDetached = keepDetached;
  }

  resume(): void {
    // No signal stops a process here, so there is nothing to undo.
  }

  terminate(): void {
    if (!this.isRunning()) return;
    // The full path is used, since Windows looks in the working directory first.
    const taskkill = join(process.env.SystemRoot ?? "C:\\Windows", "System32", "taskkill.exe");
    const options = { windowsHide: true, timeout: Math.max(Math.ceil(this.#limitMs), 1) };
    const args = ["/pid", String(this.#child.pid), "/F", ...(this.#keepDetached ? [] : ["/T"])];
    try {
      execFile(taskkill, args, options, () => this.kill());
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
