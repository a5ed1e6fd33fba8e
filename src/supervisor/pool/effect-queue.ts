/**
 * Makes callbacks safe. A caller or a listener may submit, cancel, stop or close from inside one: the machines step at
 * once, so their state is always true, but what follows from a step waits here until the work before it is done.
 */
export class EffectQueue {
  readonly #tasks: (() => void)[] = [];
  #busy = false;

  /** Runs the task in its turn, which is now unless another one is running. */
  add(task: () => void): void {
    this.#tasks.push(task);
    if (!this.#busy) this.#drain();
  }

  /** Runs `steps` now, and the tasks that they add only afterwards, so that no callback comes between them. */
  atomically(steps: () => void): void {
    if (this.#busy) steps();
    else this.add(steps);
  }

  #drain(): void {
    this.#busy = true;
    try {
      while (this.#tasks.length > 0) this.#tasks.shift()?.();
    } finally {
      // A callback that throws must not keep the tasks behind it from running.
      this.#busy = false;
      if (this.#tasks.length > 0) this.#drain();
    }
  }
}
