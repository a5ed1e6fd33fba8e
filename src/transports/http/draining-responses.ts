import type { Clock } from "../../base/clock.ts";
import { DeadlineTimer } from "../../base/deadline-timer.ts";

const GRACE_MS = 1_000;
/** Each one holds a socket, so under load the oldest is cut off early. */
const MAX_STRAGGLERS = 256;

interface Straggler {
  cutOff(): void;
}

/**
 * Responses that have said what matters but have not ended. One that ends by itself leaves a socket that can be used
 * again, so each gets a moment. Nearly every streamed answer passes through here, so they share one timer.
 */
export class DrainingResponses {
  readonly #clock: Clock;
  readonly #alarm: DeadlineTimer;
  /** In order of deadline, since all get the same time. */
  readonly #deadlines = new Map<Straggler, number>();
  #closed = false;

  constructor(clock: Clock) {
    this.#clock = clock;
    this.#alarm = new DeadlineTimer(clock, () => this.#cutOffDue());
  }

  add(straggler: Straggler): void {
    if (this.#closed || this.#deadlines.has(straggler)) return;
    const now = this.#clock.now();
    this.#deadlines.set(straggler, now + GRACE_MS);
    this.#alarm.scheduleBy(this.#deadlines.size > MAX_STRAGGLERS ? now : now + GRACE_MS);
  }

  delete(straggler: Straggler): void {
    this.#deadlines.delete(straggler);
  }

  close(): void {
    this.#closed = true;
    this.#deadlines.clear();
    this.#alarm.clear();
  }

  #cutOffDue(): void {
    for (const [straggler, deadline] of this.#deadlines) {
      if (deadline > this.#clock.now() && this.#deadlines.size <= MAX_STRAGGLERS) {
        this.#alarm.scheduleBy(deadline);
        return;
      }
      this.#deadlines.delete(straggler);
      straggler.cutOff();
    }
  }
}
