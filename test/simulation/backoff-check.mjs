const DOWN = ["backoff", "parked", "unauthorized"];
/** A call may bring an attempt forward, but to no less than this after the last. */
const EARLY_RETRY_MS = 5_000;
const LEAST_JITTER = 0.8;

/** Counts one instance's failures independently, and checks that no attempt comes before its backoff allows. */
export class BackoffCheck {
  #world;
  #settings;
  #last = { state: "idle", epoch: 0 };
  #readyAt;
  #failures = 0;
  #earliestAttempt = 0;

  constructor(world, settings) {
    this.#world = world;
    this.#settings = settings;
  }

  /** Forgets the failures, as after an explicit start or a stable uptime. */
  reset() {
    this.#failures = this.#earliestAttempt = 0;
  }

  /** The process has died under a single call, or was replaced for an abandoned one, which need not count as more than a first failure. */
  forgive() {
    this.#failures = 0;
  }

  see(status) {
    const { now } = this.#world;
    const last = this.#last;
    this.#last = status;
    if (status.state === last.state && status.epoch === last.epoch) return;
    if (status.state === "stopping" || (last.state === "ready" && now - this.#readyAt >= this.#settings.stableAfter))
      this.reset();
    if (status.epoch > last.epoch) {
      const early = this.#earliestAttempt - now;
      this.#world.check(
        early <= 0,
        "backoff-rate",
        `an attempt came ${early} ms early, after ${this.#failures} failures`,
      );
    }
    if (status.state === "ready") this.#readyAt = now;
    if (DOWN.includes(status.state) && (last.state === "starting" || last.state === "ready"))
      this.#earliestAttempt = now + this.#leastDelay(++this.#failures);
  }

  #leastDelay(failures) {
    const { initial, max } = this.#settings.backoff;
    return failures === 1 ? 0 : Math.min(LEAST_JITTER * Math.min(initial * 2 ** (failures - 2), max), EARLY_RETRY_MS);
  }
}
