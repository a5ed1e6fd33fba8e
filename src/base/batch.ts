/**
 * Runs tasks back to back, at the next moment that `schedule` gives. Between two system calls, code falls
 * out of the processor's caches; run in a row, the same work costs about a sixth less.
 */
export class Batch {
  readonly #schedule: (run: () => void) => unknown;
  #tasks: (() => void)[] = [];
  #lastTasks: (() => void)[] = [];
  #isDue = false;

  constructor(schedule: (run: () => void) => unknown) {
    this.#schedule = schedule;
  }

  add(task: () => void): void {
    this.#tasks.push(task);
    this.#runSoon();
  }

  /** The task runs after those that `add` is given, even if they are added later or one of them has added it. */
  addLast(task: () => void): void {
    this.#lastTasks.push(task);
    this.#runSoon();
  }

  #runSoon(): void {
    if (this.#isDue) return;
    this.#isDue = true;
    this.#schedule(this.#run);
  }

  readonly #run = (): void => {
    const tasks = this.#tasks;
    this.#tasks = [];
    try {
      for (const task of tasks) task();
    } finally {
      // A program that embeds upkeep may outlive an exception, and a lost task would stall a server for good.
      this.#runLastTasks();
    }
  };

  #runLastTasks(): void {
    const lastTasks = this.#lastTasks;
    this.#lastTasks = [];
    this.#isDue = false;
    if (this.#tasks.length > 0) this.#runSoon();
    for (const task of lastTasks) task();
  }
}

/** The requests of a turn of the event loop are handled before the writes that are due, so that they can join those. */
export const endOfTurn = new Batch(setImmediate);
