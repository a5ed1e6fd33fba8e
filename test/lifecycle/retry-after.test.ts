import { expect, test } from "vitest";
import { learnedThrottle } from "../../src/lifecycle/machine.ts";
import { parseRetryAfter } from "../../src/lifecycle/retry-after.ts";
import { initialState } from "../../src/lifecycle/state.ts";

const NOW = Date.UTC(2030, 0, 1);

test.each([
  ["0", 0],
  [" 120 ", 120_000],
  ["1.5", 1_500],
  ["9".repeat(400), 3_600_000],
  ["Tue, 01 Jan 2030 00:00:30 GMT", 30_000],
  ["Tuesday, 01-Jan-30 00:00:30 GMT", 30_000],
  ["Tue Jan  1 00:00:30 2030", 30_000],
  ["Mon, 31 Dec 2029 00:00:00 GMT", 0],
  ["Wed, 02 Jan 2030 00:00:00 GMT", 3_600_000],
])("Retry-After is read as seconds or a date, up to an hour (%#)", (header, delayMs) => {
  expect(parseRetryAfter(header, NOW)).toBe(delayMs);
});

test.each([undefined, "", "-5", "soon", "1e3", "in 2031", "Tue, 99 Foo 2030 00:00:30 GMT"])(
  "%j is no delay",
  (header) => {
    expect(parseRetryAfter(header, NOW)).toBeUndefined();
  },
);

test("a Retry-After is shared with other instances even if this one was waiting longer already", () => {
  const before = { ...initialState(true), throttledUntil: 12_000 };
  const cause = { kind: "http", status: 429, retryAfterMs: 300 };
  expect(learnedThrottle(before, { ...before, cause }, 1_000)).toEqual({ type: "throttle", until: 1_300, cause });
  expect(learnedThrottle({ ...before, cause }, { ...before, cause }, 1_000)).toBeUndefined();
});
