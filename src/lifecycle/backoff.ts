import type { Cause } from "./cause.ts";
import type { Down, Rules, State } from "./state.ts";

const JITTER = 0.2;
/** Reasons not to spawn that pass by themselves. */
const SHORTAGES = new Set(["EAGAIN", "EMFILE", "ENFILE", "ENOMEM", "ETXTBSY"]);

/** The delay for every retry loop: `initialMs`, doubled for each of the `retries` already made, up to `maxMs`. */
export function exponentialDelay(initialMs: number, retries: number, maxMs: number): number {
  // The exponent is capped because zero times Infinity is NaN.
  return Math.min(initialMs * 2 ** Math.min(retries, 64), maxMs);
}

/** Failures in a row, for a server that was alive until then. A handshake alone forgives nothing. */
export function failuresAt({ stage, failures }: State, aliveUntil: number, rules: Rules): number {
  return hasLasted(stage, aliveUntil, rules) ? 0 : failures;
}

export function hasLasted(stage: State["stage"], aliveUntil: number, rules: Rules): boolean {
  return stage.name === "ready" && aliveUntil - stage.readyAt >= rules.stableAfter;
}

/** Which state a failure leads to, and how long it is until the next attempt, Retry-After aside. */
export function penalty(cause: Cause, failures: number, random: number, rules: Rules): [Down["name"], number] {
  if (cause.kind === "unauthorized") return ["unauthorized", rules.parkedInterval];
  if (failures >= rules.maxFailures || needsAPerson(cause)) return ["parked", rules.parkedInterval];
  if (failures === 1) return ["backoff", 0];
  const { initial, max } = rules.backoff;
  const delay = exponentialDelay(initial, failures - 2, max);
  return ["backoff", Math.min(delay * (1 + JITTER * (2 * random - 1)), max)];
}

function needsAPerson(cause: Cause): boolean {
  return (
    cause.kind === "config" || cause.kind === "tls" || (cause.kind === "spawn-failed" && !SHORTAGES.has(cause.code))
  );
}

/** The earliest time at which the server wants to hear from upkeep again. */
export function floorOf(cause: Cause, now: number): number {
  return cause.kind === "http" && cause.retryAfterMs !== undefined ? now + cause.retryAfterMs : -Infinity;
}
