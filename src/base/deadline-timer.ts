import type { Clock, Timer } from "./clock.ts";

/**
 * One timer for many deadlines. It rings at the earliest time asked for; its owner then looks at what is due and asks
 * again. A deadline that is met or moved later costs nothing: the alarm just rings once in vain.
 */
export class DeadlineTimer {
  readonly #clock: Clock;
  readonly #ring: () => void;
  #timer: Timer | undefined;
  #at = Infinity;

  constructor(clock: Clock, ring: () => void) {
    this.#clock = clock;
    this.#ring = ring;
  }

  scheduleBy(at: number): void {
    if (at >= this.#at) return;
    this.#timer?.cancel();
    this.#at = at;
    this.#timer = this.#clock.after(at - this.#clock.now(), () => {
      this.clear();
      // Node's timers can fire a little early, and a very long one fires long before its time.
      if (this.#clock.now() < at) this.scheduleBy(at);
      else this.#ring();
    });
  }

  clear(): void {
    this.#timer?.cancel();
    this.#timer = undefined;
    this.#at = Infinity;
  }
}
