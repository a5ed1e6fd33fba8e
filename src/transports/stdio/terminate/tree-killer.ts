import { type Clock, within } from "../../../base/clock.ts";
import type { ServerProcess } from "../launch/spawn.ts";

/** A server's process and its descendants. */
export interface ProcessTree {
  /** Lets processes that a signal has stopped run again. */
  wake(): void;
  terminate(): void;
  /** The last word: nothing is signalled after it. */
  kill(): void;
  isRunning(): boolean;
}

/** Of `closeTimeout`, the wait after closing stdin and the wait after TERM each get this; reaping gets the rest. */
const WAIT_SHARE = 0.4;
const LONGEST_POLL_MS = 50;

export const graceOf = (closeTimeout: number): number => closeTimeout * WAIT_SHARE;

/** Ends a process tree in steps, and takes each next step only if the last did not do. */
export class ProcessTreeKiller {
  readonly #tree: ProcessTree;
  readonly #clock: Clock;
  readonly #exit: Promise<void>;
  #exited = false;

  constructor(child: ServerProcess, tree: ProcessTree, clock: Clock) {
    this.#tree = tree;
    this.#clock = clock;
    this.#exit = new Promise((resolve) => {
      child.once("exit", () => {
        this.#exited = true;
        // An empty group's id is free for reuse from now on, so it can't wait for the sweep.
        if (!tree.isRunning()) tree.kill();
        resolve();
      });
    });
  }

  /** The caller has closed stdin. `graceful` gives the process time to leave on that. */
  async run(graceful: boolean, closeTimeout: number): Promise<void> {
    const grace = graceOf(closeTimeout);
    if (graceful) {
      this.#tree.wake();
      await this.#awaitExit(grace);
    }
    this.#tree.terminate();
    await this.#awaitTree(grace);
    // Even if the tree seems gone: looking is not atomic, and a process can have forked meanwhile.
    this.#tree.kill();
    await this.#awaitExit(closeTimeout - 2 * grace);
  }

  async #awaitExit(limitMs: number): Promise<void> {
    if (!this.#exited) await within(this.#clock, limitMs, this.#exit);
  }

  /** The system reports the exit only of a direct child, so the others are polled. */
  async #awaitTree(limitMs: number): Promise<void> {
    const deadline = this.#clock.now() + limitMs;
    await this.#awaitExit(limitMs);
    for (let pause = 1; this.#tree.isRunning(); pause = Math.min(2 * pause, LONGEST_POLL_MS)) {
      const left = deadline - this.#clock.now();
      if (left <= 0) return;
      await new Promise<void>((resolve) => this.#clock.after(Math.min(pause, left), resolve));
    }
  }
}
