import type { Clock } from "../../base/clock.ts";
import { DeadlineTimer } from "../../base/deadline-timer.ts";
import type { Call, CallLocation, WaitKind } from "./call.ts";

export interface QueueEvents {
  /** Looks at a waiting call again. Returns what to do with it once it is out of the queue, or how it waits on. */
  review(call: Call, now: number): (() => void) | WaitKind;
}

interface Waiting {
  kind: WaitKind;
  /** When the call's wait was last counted. */
  since: number;
}

/** The calls that wait for a connection or a slot, and how long each may still wait. */
export class Queue implements CallLocation {
  readonly #clock: Clock;
  readonly #events: QueueEvents;
  readonly #timer: DeadlineTimer;
  /** The first lane is for calls that have been sent before. */
  readonly #lanes = [new Map<Call, Waiting>(), new Map<Call, Waiting>()] as const;

  constructor(clock: Clock, events: QueueEvents) {
    this.#clock = clock;
    this.#events = events;
    this.#timer = new DeadlineTimer(clock, () => this.reviewAll());
  }

  get size(): number {
    return this.#lanes[0].size + this.#lanes[1].size;
  }

  add(call: Call, kind: WaitKind, now: number): void {
    call.location = this;
    this.#lanes[call.sentTo === undefined ? 1 : 0].set(call, { kind, since: now });
    this.#timer.scheduleBy(now + call.waitAllowed(kind, now));
  }

  withdraw(call: Call): void {
    for (const lane of this.#lanes) lane.delete(call);
    call.location = undefined;
    if (this.size === 0) this.#timer.clear();
  }

  /** Reviews the calls by that time, for a change that no event announces. */
  reviewBy(at: number): void {
    if (this.size > 0) this.#timer.scheduleBy(at);
  }

  reviewAll(): void {
    this.#review(false);
  }

  /** Called when a slot comes free. It stops at the first call that finds none, since later ones won't either. */
  reviewFirst(): void {
    if (this.size > 0) this.#review(true);
  }

  #review(stopAtFirst: boolean): void {
    for (const lane of this.#lanes) {
      for (const [call, waiting] of lane) {
        const now = this.#clock.now();
        call.waited(waiting.kind, now - waiting.since);
        waiting.since = now;
        const next = this.#events.review(call, now);
        if (typeof next === "function") {
          this.withdraw(call);
          next();
          continue;
        }
        waiting.kind = next;
        this.#timer.scheduleBy(now + call.waitAllowed(next, now));
        if (stopAtFirst && call.pinnedTo === undefined && !call.crash) return;
      }
    }
  }
}
