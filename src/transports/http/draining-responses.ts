import type { Clock } from "../../base/clock.ts";
import { DeadlineTimer } from "../../base/deadline-timer.ts";

const GRACE_MS = 1_000;
/** Each draining response holds a socket, so under load the oldest is cut off early. */
const MAX_DRAINING = 256;

interface DrainingResponse {
  cutOff(): void;
}

/**
 * Responses whose useful part has been read, but which have not ended. A response that ends by itself leaves a reusable
 * socket, so each gets a grace period. Nearly every streamed answer passes through here, so they share one timer.
 */
export class DrainingResponses {
  readonly #clock: Clock;
  readonly #timer: DeadlineTimer;
  /** The map is in order of deadline, since all responses get the same grace period. */
  readonly #deadlines = new Map<DrainingResponse, number>();
  #closed = false;

  constructor(clock: Clock) {
    this.#clock = clock;
    this.#timer = new DeadlineTimer(clock, () => this.#cutOffDue());
  }

  add(response: DrainingResponse): void {
    if (this.#closed || this.#deadlines.has(response)) return;
    const now = this.#clock.now();
    this.#deadlines.set(response, now + GRACE_MS);
    this.#timer.scheduleBy(this.#deadlines.size > MAX_DRAINING ? now : now + GRACE_MS);
  }

  delete(response: DrainingResponse): void {
    this.#deadlines.delete(response);
  }

  close(): void {
    this.#closed = true;
    this.#deadlines.clear();
    this.#timer.clear();
  }

  #cutOffDue(): void {
    for (const [response, deadline] of this.#deadlines) {
      if (deadline > this.#clock.now() && this.#deadlines.size <= MAX_DRAINING) {
        this.#timer.scheduleBy(deadline);
        return;
      }
      this.#deadlines.delete(response);
      response.cutOff();
    }
  }
}
