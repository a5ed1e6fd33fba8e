const START_DATE = Date.UTC(2030, 0, 1);

/** Lets every promise that can settle do so. */
export const settle = () => new Promise((resolve) => setImmediate(resolve));

/** A clock that moves only when told to. */
export class VirtualClock {
  #now = 0;
  #timers = new Set();
  /** How far the wall clock has been set forward or back. */
  skew = 0;

  now() {
    return this.#now;
  }

  date() {
    return START_DATE + this.#now + this.skew;
  }

  after(delayMs, action) {
    const timer = { at: this.#now + Math.max(Math.ceil(delayMs), 0), action };
    this.#timers.add(timer);
    return { cancel: () => this.#timers.delete(timer) };
  }

  get pendingTimers() {
    return this.#timers.size;
  }

  /** Fires the earliest timer that is due by `limit`. Returns false if there is none. */
  fireNext(limit = Infinity) {
    let next = { at: Infinity };
    for (const timer of this.#timers) if (timer.at < next.at) next = timer;
    if (next.at > limit || !this.#timers.delete(next)) return false;
    this.#now = Math.max(this.#now, next.at);
    next.action();
    return true;
  }

  /** Moves on, firing each timer at its time. */
  async advance(ms) {
    const until = this.#now + ms;
    do await settle();
    while (this.fireNext(until));
    this.#now = until;
  }

  /** Moves on with no timer firing, as when the machine sleeps. */
  jump(ms) {
    this.#now += ms;
  }
}
