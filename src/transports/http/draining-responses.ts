import type { Clock } from "../../base/clock.ts";
import { DeadlineTimer } from "../../base/deadline-timer.ts";

const GRACE_MS = 1_000;
/** Each draining response holds a socket, so under load the oldest is cut off early. */
const MAX_STRAGGLERS = 256;

interface Straggler {
  cutOff(): void;
}

/**
 * Responses whose useful part has been read, but which have not ended. A response that ends by itself leaves a reusable
 * socket, so each gets a grace period. Nearly every streamed answer passes through here, so they share one timer.
 */
export class DrainingResponses {
  readonly #clock: Clock;
  readonly #alarm: DeadlineTimer;
  /** The map is in order of deadline, since all responses get the same grace period. */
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
