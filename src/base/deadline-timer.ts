import type { Clock, Timer } from "./clock.ts";

/**
 * One timer for many deadlines. It fires at the earliest time scheduled; its owner then handles what is due and
 * schedules again. A deadline that is met or postponed needs no cancelling: the timer just fires once with nothing due.
 */
export class DeadlineTimer {
  readonly #clock: Clock;
  readonly #onDue: () => void;
  #timer: Timer | undefined;
  #at = Infinity;

  constructor(clock: Clock, onDue: () => void) {
    this.#clock = clock;
    this.#onDue = onDue;
  }

  scheduleBy(at: number): void {
    if (at >= this.#at) return;
    this.#timer?.cancel();
    this.#at = at;
    this.#timer = this.#clock.after(at - this.#clock.now(), () => {
      this.clear();
      // Node's timers can fire a little early, and a very long one fires long before its time.
      if (this.#clock.now() < at) this.scheduleBy(at);
      else this.#onDue();
    });
  }

  clear(): void {
    this.#timer?.cancel();
    this.#timer = undefined;
    this.#at = Infinity;
  }
}
