import { Random } from "./random.mjs";

const START_DATE = Date.UTC(2030, 0, 1);
/** This is far more steps than any correct run takes. */
const MAX_STEPS = 50_000;
const MAX_READS_A_STEP = 1_000_000;

/** A tick that is asked for from a promise job runs only once no other job is left. */
const promisesSettled = () => new Promise((resolve) => process.nextTick(resolve));

/** The clock, random generator and result of one run. A step is one timer and the promise jobs that follow it. */
export class World {
  now = 0;
  /** Time that the machine has not slept through. */
  awake = 0;
  /** How far the wall clock has been set forward or back. */
  skew = 0;
  steps = 0;
  /** Counts the driver's actions, to tell their effects from those of a connection's event. */
  actions = 0;
  /** The first broken invariant, which ends the run. */
  violation;
  /** Called after each step, with the connection whose event it was, if any. */
  afterStep = () => {};
  #timers = new Set();
  #seed;
  #trace;
  #reads = 0;

  /** The supervisor's clock. */
  clock = {
    now: () => this.#read(),
    date: () => START_DATE + this.now + this.skew,
    after: (delayMs, action) => this.#set(delayMs, action, { isSupervisors: true }),
  };

  constructor(seed, trace) {
    this.random = new Random(seed);
    this.#seed = seed;
    this.#trace = trace;
  }

  get supervisorTimers() {
    return [...this.#timers].filter(({ isSupervisors }) => isSupervisors).length;
  }

  /** Something that happens outside the supervisor. */
  after(delayMs, action, source) {
    return this.#set(delayMs, action, { isSupervisors: false, source });
  }

  /** The machine sleeps: the supervisor's timers are overdue on waking, and nothing else has moved. */
  sleep(ms) {
    this.now += ms;
    for (const timer of this.#timers) if (!timer.isSupervisors) timer.at += ms;
  }

  log(text) {
    if (this.violation) return;
    this.#trace?.(`${(this.now / 1_000).toFixed(3).padStart(9)}  ${text}`);
  }

  check(holds, invariant, detail) {
    if (holds || this.violation) return;
    this.log(`BROKEN ${invariant}: ${detail}`);
    this.violation = { invariant, detail };
  }

  /** Steps until `done`, and resolves to whether that came within the limit of waking time. */
  async runUntil(done, limitMs) {
    const deadline = this.awake + limitMs;
    await promisesSettled();
    while (!this.violation && !done()) {
      let next;
      for (const timer of this.#timers) if (!next || timer.at < next.at) next = timer;
      const waitMs = Math.max((next?.at ?? Infinity) - this.now, 0);
      if (this.awake + waitMs > deadline) {
        this.#pass(deadline - this.awake);
        return done();
      }
      this.#pass(waitMs);
      this.#timers.delete(next);
      this.#reads = 0;
      next.action();
      await promisesSettled();
      this.afterStep(next.source);
      this.check(++this.steps < MAX_STEPS, "no-spin", `${MAX_STEPS} steps`);
    }
    return !this.violation;
  }

  /** A loop within one step would never let the run end. Nearly all of the supervisor's work reads the clock. */
  #read() {
    if (++this.#reads > MAX_READS_A_STEP) throw new Error(`Seed ${this.#seed} loops at ${this.now} ms`);
    return this.now;
  }

  #pass(ms) {
    this.now += ms;
    this.awake += ms;
  }

  #set(delayMs, action, { isSupervisors, source }) {
    const timer = { at: this.now + Math.max(Math.ceil(delayMs), 0), action, isSupervisors, source };
    this.#timers.add(timer);
    return { cancel: () => this.#timers.delete(timer) };
  }
}
