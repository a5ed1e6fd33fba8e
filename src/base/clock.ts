export interface Timer {
  cancel(): void;
}

export interface Clock {
  /** Monotonic time in milliseconds, without the times when this process could not run. Every deadline is measured on it. */
  now(): number;
  /** Milliseconds since 1970, for showing to people and for reading HTTP dates. */
  date(): number;
  /** The timer keeps the process alive, so whoever sets it must cancel it. */
  after(delayMs: number, action: () => void): Timer;
}

/** Node fires a timer with a longer delay immediately. */
const LONGEST_DELAY_MS = 2 ** 31 - 1;
/** While a timer is set, the clock is read this often. A much longer gap between two readings is then a pause. */
const PULSE_MS = 1_000;
const PAUSE_MS = 1_500;
/** A pause counts as this much, so that deadlines still come in a process that is always busy. */
const PAUSE_COUNTS_AS_MS = 100;
/** A timer that is this late waits for as long again, up to a limit, so that input is read before it fires. */
const LATE_MS = { min: 50, max: 250 };

const realClock: Clock = {
  now: () => performance.now(),
  date: () => Date.now(),
  after(delayMs, action) {
    const timeout = setTimeout(action, Math.min(Math.max(Math.ceil(delayMs), 0), LONGEST_DELAY_MS));
    return { cancel: () => clearTimeout(timeout) };
  },
};

/** A clock that stands still while this process is paused or blocked, since that time is no server's fault. */
export function withoutPauses(real: Clock): Clock {
  let timers = 0;
  let pulse: Timer | undefined;
  let readAt = 0;
  let pausedMs = 0;

  function now(): number {
    const reading = real.now();
    if (pulse && reading - readAt > PAUSE_MS) pausedMs += reading - readAt - PAUSE_COUNTS_AS_MS;
    readAt = reading;
    return reading - pausedMs;
  }

  function beat(): void {
    now();
    pulse = real.after(PULSE_MS, beat);
  }

  function after(delayMs: number, action: () => void): Timer {
    const dueAt = now() + Math.max(delayMs, 0);
    let timer: Timer | undefined = real.after(delayMs, check);
    if (timers++ === 0) beat();

    function check(): void {
      const lateMs = now() - dueAt;
      // Node's timers may fire a millisecond early.
      if (lateMs < -1) timer = real.after(-lateMs, check);
      else if (lateMs >= LATE_MS.min) timer = real.after(Math.min(lateMs, LATE_MS.max), fire);
      else fire();
    }

    function fire(): void {
      cancel();
      action();
    }

    function cancel(): void {
      if (!timer) return;
      timer.cancel();
      timer = undefined;
      if (--timers > 0) return;
      pulse?.cancel();
      pulse = undefined;
    }

    return { cancel };
  }

  return { now, date: () => real.date(), after };
}

export const systemClock = withoutPauses(realClock);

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
