import type { Clock } from "./clock.ts";

export class Listeners<Args extends unknown[] = []> {
  readonly #listeners = new Set<(...args: Args) => void>();

  get size(): number {
    return this.#listeners.size;
  }

  /** Returns a function that removes the listener. */
  add(listener: (...args: Args) => void): () => void {
    this.#listeners.add(listener);
    return () => void this.#listeners.delete(listener);
  }

  emit(...args: Args): void {
    for (const listener of [...this.#listeners]) listener(...args);
  }

  /** Checks `condition` now and at every event. Resolves to true once it holds, or to false after `limitMs`. */
  until(condition: () => boolean, clock: Clock, limitMs: number): Promise<boolean> {
    if (condition()) return Promise.resolve(true);
    return new Promise((resolve) => {
      const settle = (held: boolean) => {
        timer.cancel();
        remove();
        resolve(held);
      };
      const timer = clock.after(limitMs, () => settle(false));
      const remove = this.add(() => condition() && settle(true));
    });
  }
}
