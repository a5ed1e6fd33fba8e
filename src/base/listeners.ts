import type { Clock } from "./clock.ts";

export class Listeners<Args extends unknown[] = []> {
  readonly #listeners = new Set<(...args: Args) => void>();

  get size(): number {
    return this.#listeners.size;
  }

  /** Returns the function that removes it again. */
  add(listener: (...args: Args) => void): () => void {
    this.#listeners.add(listener);
    return () => void this.#listeners.delete(listener);
  }

  emit(...args: Args): void {
    for (const listener of [...this.#listeners]) listener(...args);
  }

  /** Resolves to true once `holds`, which is checked now and at every event, or to false at the limit. */
  until(holds: () => boolean, clock: Clock, limitMs: number): Promise<boolean> {
    if (holds()) return Promise.resolve(true);
    return new Promise((resolve) => {
      const settle = (held: boolean) => {
        timer.cancel();
        remove();
        resolve(held);
      };
      const timer = clock.after(limitMs, () => settle(false));
      const remove = this.add(() => holds() && settle(true));
    });
  }
}
