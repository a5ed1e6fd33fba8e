import { type Clock, within } from "../../../base/clock.ts";
import type { ServerProcess } from "../launch/spawn.ts";

/** A server's process and its descendants. */
export interface ProcessTree {
  /** Told of each message from the server. */
  spoke?(): void;
  /** Lets processes that a signal has stopped run again. */
  resume(): void;
  terminate(): void;
  /** Kills the tree. No signal is sent after this call. */
  kill(): void;
  isRunning(): boolean;
}

/** The server's descendants that a signal to its tree does not reach. */
export interface DetachedProcesses {
  /** Sends TERM, and KILL after `graceMs`. Resolves once they have gone, or `reapMs` after that. */
  end(clock: Clock, graceMs: number, reapMs: number): Promise<void>;
}

/** Of `closeTimeout`, the wait after closing stdin and the wait after TERM each get this; reaping gets the rest. */
const WAIT_SHARE = 0.4;
const LONGEST_POLL_MS = 50;

export const graceOf = (closeTimeout: number): number => closeTimeout * WAIT_SHARE;

/** The system reports the exit only of a direct child, so the others are polled. Resolves to false on a timeout. */
export async function pollUntil(
  clock: Clock,
  limitMs: number,
  isDone: () => boolean | Promise<boolean>,
): Promise<boolean> {
  const deadline = clock.now() + limitMs;
  for (let pause = 1; !(await isDone()); pause = Math.min(2 * pause, LONGEST_POLL_MS)) {
    const left = deadline - clock.now();
    if (left <= 0) return false;
    await new Promise<void>((resolve) => clock.after(Math.min(pause, left), resolve));
  }
  return true;
}

/** Ends a process tree by escalating from closed stdin to TERM to KILL. */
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
        // The system may reuse an empty group's id from now on, so the group is released at once.
        if (!tree.isRunning()) tree.kill();
        resolve();
      });
    });
  }

  /** The caller has closed stdin. With `graceful`, the process first gets time to exit by itself. */
  async run(graceful: boolean, closeTimeout: number, detached?: DetachedProcesses): Promise<void> {
    const grace = graceOf(closeTimeout);
    if (graceful) {
      this.#tree.resume();
      await this.#awaitExit(grace);
    }
    this.#tree.terminate();
    const detachedEnd = detached?.end(this.#clock, grace, closeTimeout - 2 * grace);
    await this.#awaitTree(grace);
    // KILL is sent even if the tree seems gone, because the check is not atomic and a process may have forked
    // meanwhile.
    this.#tree.kill();
    await this.#awaitExit(closeTimeout - 2 * grace);
    await detachedEnd;
  }

  async #awaitExit(limitMs: number): Promise<void> {
    if (!this.#exited) await within(this.#clock, limitMs, this.#exit);
  }

  async #awaitTree(limitMs: number): Promise<void> {
    const deadline = this.#clock.now() + limitMs;
    await this.#awaitExit(limitMs);
    await pollUntil(this.#clock, deadline - this.#clock.now(), () => !this.#tree.isRunning());
  }
}
