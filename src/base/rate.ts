export interface Rate {
  readonly requests: number;
  readonly perMs: number;
}

/** A token bucket: it starts full, holds `rate.requests`, and refills evenly. */
export class Bucket {
  readonly rate: Rate;
  #level: number;
  #at: number;

  constructor(rate: Rate, now: number) {
    this.rate = rate;
    this.#level = rate.requests;
    this.#at = now;
  }

  /**
   * Counts all the requests and returns 0, or counts none and returns how long to wait: Infinity if they can never fit.
   */
  take(requests: number, now: number): number {
    const { requests: capacity, perMs } = this.rate;
    if (requests > capacity) return Infinity;
    this.#level = Math.min(capacity, this.#level + ((now - this.#at) * capacity) / perMs);
    this.#at = now;
    if (requests > this.#level) return ((requests - this.#level) * perMs) / capacity;
    this.#level -= requests;
    return 0;
  }
}
