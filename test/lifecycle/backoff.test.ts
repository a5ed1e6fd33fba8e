import { expect, test } from "vitest";
import { backoffAfter, exponentialDelay, retryAfterEnd } from "../../src/lifecycle/backoff.ts";
import { CRASH, RULES, throttled, UNAUTHORIZED } from "./scenario.ts";

test.each([
  [250, 0, 250],
  [250, 3, 2_000],
  [250, 7, 30_000],
  [250, 5_000, 30_000],
  [0, 5_000, 0],
])("a delay of %i ms, after %i retries, is %i ms", (initial, retries, delay) => {
  expect(exponentialDelay(initial, retries, 30_000)).toBe(delay);
});

test("delays begin at none, double up to the maximum, and end in parking", () => {
  const backoffs = Array.from({ length: 10 }, (_, index) => backoffAfter(CRASH, index + 1, 0.5, RULES));
  const delays = [0, 250, 500, 1_000, 2_000, 4_000, 8_000, 16_000, 30_000];
  expect(backoffs).toEqual([...delays.map((delay) => ["backoff", delay]), ["parked", 120_000]]);
});

test.each([
  [4, 0, 800],
  [4, 1, 1_200],
  [5_000, 0, 24_000],
  [5_000, 1, 30_000],
])("after %i failures, jitter of %i gives %i ms", (failures, random, delay) => {
  expect(backoffAfter(CRASH, failures, random, { ...RULES, maxFailures: Infinity })).toEqual(["backoff", delay]);
});

test.each([
  [UNAUTHORIZED, "unauthorized"],
  [{ kind: "config" }, "parked"],
  [{ kind: "tls", code: "CERT_HAS_EXPIRED" }, "parked"],
  [{ kind: "spawn-failed", code: "ENOENT" }, "parked"],
  [{ kind: "spawn-failed", code: "EAGAIN" }, "backoff"],
  [{ kind: "unreachable", code: "ENOTFOUND" }, "backoff"],
])("a first failure of %j leads to %s", (cause, name) => {
  expect(backoffAfter(cause, 1, 0.5, RULES)[0]).toBe(name);
});

test("only a Retry-After sets a floor", () => {
  expect([throttled(5_000), throttled(undefined), CRASH].map((cause) => retryAfterEnd(cause, 7))).toEqual([
    5_007,
    -Infinity,
    -Infinity,
  ]);
});
