import { type Cause, isCallbackTimeout } from "./cause.ts";
import type { Down, Rules, State } from "./state.ts";

const JITTER = 0.2;
/** This is longer than calls wait for a retry, so those that are waiting fail with the cause. */
const AFTER_CALLBACK_TIMEOUT_MS = 3_000;
/** These spawn errors are temporary, so they are retried like any other failure. */
const TRANSIENT_SPAWN_ERRORS = new Set(["EAGAIN", "EMFILE", "ENFILE", "ENOMEM", "ETXTBSY"]);

/** The delay for every retry loop: `initialMs`, doubled for each of the `retries` already made, up to `maxMs`. */
export function exponentialDelay(initialMs: number, retries: number, maxMs: number): number {
  // The exponent is capped because zero times Infinity is NaN.
  return Math.min(initialMs * 2 ** Math.min(retries, 64), maxMs);
}

/** The count of failures in a row. It is reset by `stableAfter` of uptime, not by a successful handshake. */
export function failuresAt({ stage, failures }: State, aliveUntil: number, rules: Rules): number {
  return isStable(stage, aliveUntil, rules) ? 0 : failures;
}

export function isStable(stage: State["stage"], aliveUntil: number, rules: Rules): boolean {
  return stage.name === "ready" && aliveUntil - stage.readyAt >= rules.stableAfter;
}

/** Which state a failure leads to, and the delay before the next attempt, not counting Retry-After. */
export function backoffAfter(cause: Cause, failures: number, random: number, rules: Rules): [Down["name"], number] {
  if (cause.kind === "unauthorized") return ["unauthorized", rules.parkedInterval];
  if (failures >= rules.maxFailures || needsManualFix(cause)) return ["parked", rules.parkedInterval];
  const least = isCallbackTimeout(cause) ? AFTER_CALLBACK_TIMEOUT_MS : 0;
  if (failures === 1) return ["backoff", least];
  const { initial, max } = rules.backoff;
  const delay = exponentialDelay(initial, failures - 2, max);
  return ["backoff", Math.max(least, Math.min(delay * (1 + JITTER * (2 * random - 1)), max))];
}

/** Whether trying again is futile until a person has changed something. */
export function needsManualFix(cause: Cause): boolean {
  return (
    cause.kind === "unauthorized" ||
    cause.kind === "config" ||
    cause.kind === "tls" ||
    (cause.kind === "spawn-failed" && !TRANSIENT_SPAWN_ERRORS.has(cause.code))
  );
}

/** When the Retry-After in this cause ends, or -Infinity if it has none. */
export function retryAfterEnd(cause: Cause, now: number): number {
  return cause.kind === "http" && cause.retryAfterMs !== undefined ? now + cause.retryAfterMs : -Infinity;
}
