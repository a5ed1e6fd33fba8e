import type { Clock } from "../../base/clock.ts";
import { DeadlineTimer } from "../../base/deadline-timer.ts";
import type { Call, CallLocation } from "./call.ts";

export interface QueueEvents {
  /** Looks at a waiting call again. Returns what to do with it once it is out of the queue, or undefined to keep it. */
  review(call: Call, waitLeft: number, now: number): (() => void) | undefined;
}

/** The calls that wait for a connection or a slot, and how long each may still wait. */
export class Queue implements CallLocation {
  readonly #clock: Clock;
  readonly #events: QueueEvents;
  readonly #alarm: DeadlineTimer;
  /** Since when each call has waited here. Those that have been sent before go first. */
  readonly #lines = [new Map<Call, number>(), new Map<Call, number>()] as const;

  constructor(clock: Clock, events: QueueEvents) {
    this.#clock = clock;
    this.#events = events;
    this.#alarm = new DeadlineTimer(clock, () => this.reviewAll());
  }

  get size(): number {
    return this.#lines[0].size + this.#lines[1].size;
  }

  add(call: Call, now: number): void {
    call.location = this;
    this.#lines[call.sentTo === undefined ? 1 : 0].set(call, now);
    this.#alarm.scheduleBy(now + call.waitAllowed(now));
  }

  withdraw(call: Call): void {
    for (const line of this.#lines) line.delete(call);
    call.location = undefined;
    if (this.size === 0) this.#alarm.clear();
  }

  /** Something will change by then that no event announces. */
  reviewBy(at: number): void {
    if (this.size > 0) this.#alarm.scheduleBy(at);
  }

  reviewAll(): void {
    this.#review(false);
  }

  /** For when a slot is free: once one call finds none, those behind it won't either. */
  reviewFirst(): void {
    if (this.size > 0) this.#review(true);
  }

  #review(stopAtFirst: boolean): void {
    for (const line of this.#lines) {
      for (const [call, since] of line) {
        const deadline = since + call.waitAllowed(since);
        const now = this.#clock.now();
        const proceed = this.#events.review(call, deadline - now, now);
        if (proceed) {
          this.withdraw(call);
          call.waitLeft -= now - since;
          proceed();
        } else if (stopAtFirst && call.pinnedTo === undefined) {
          return;
        } else {
          this.#alarm.scheduleBy(deadline);
        }
      }
    }
  }
}
