import type { Clock } from "../../base/clock.ts";
import { Bucket } from "../../base/rate.ts";
import type { AuditEntry } from "../../supervisor/audit.ts";

export const ANONYMOUS_RATE = { requests: 10_000, perMs: 3_600_000 };

/**
 * Limits the lines of requests with no valid token. Anyone who can reach the port can cause those, and could otherwise
 * rotate the whole log away in a minute. The next line that is let through counts the ones that were not.
 */
export class AnonymousLines {
  readonly #clock: Clock;
  readonly #bucket: Bucket;
  #held: AuditEntry | undefined;
  #count = 0;

  constructor(clock: Clock) {
    this.#clock = clock;
    this.#bucket = new Bucket(ANONYMOUS_RATE, clock.now());
  }

  /** Returns the entry to write now, if any. */
  admit(entry: AuditEntry): AuditEntry | undefined {
    this.#held = entry;
    this.#count++;
    return this.#bucket.take(1, this.#clock.now()) === 0 ? this.takeHeld() : undefined;
  }

  takeHeld(): AuditEntry | undefined {
    const entry = this.#held && this.#count > 1 ? { ...this.#held, count: this.#count } : this.#held;
    this.#held = undefined;
    this.#count = 0;
    return entry;
  }
}
