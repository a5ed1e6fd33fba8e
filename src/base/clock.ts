export interface Timer {
  cancel(): void;
}

export interface Clock {
  /** Monotonic time in milliseconds. Every deadline is measured on it. */
  now(): number;
  /** Milliseconds since 1970, for showing to people and for reading HTTP dates. */
  date(): number;
  /** The timer keeps the process alive, so whoever sets it must cancel it. */
  after(delayMs: number, action: () => void): Timer;
}

/** Node fires a timer with a longer delay immediately. */
const LONGEST_DELAY_MS = 2 ** 31 - 1;

export const systemClock: Clock = {
  now: () => performance.now(),
  date: () => Date.now(),
  after(delayMs, action) {
    const timeout = setTimeout(action, Math.min(Math.max(Math.ceil(delayMs), 0), LONGEST_DELAY_MS));
    return { cancel: () => clearTimeout(timeout) };
  },
};

/** A reading of `clock.now()`, as an ISO 8601 time. */
export function isoTime(clock: Clock, at = clock.now()): string {
  return new Date(clock.date() + at - clock.now()).toISOString();
}

/** Waits for `work`, and resolves to undefined if it has not settled within the limit. */
export function within<T>(clock: Clock, limitMs: number, work: Promise<T>): Promise<T | undefined> {
  return new Promise((resolve, reject) => {
    const timer = clock.after(limitMs, () => resolve(undefined));
    work.finally(() => timer.cancel()).then(resolve, reject);
  });
}
