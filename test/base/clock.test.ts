import { expect, test, vi } from "vitest";
import { withoutPauses } from "../../src/base/clock.ts";
import { VirtualClock } from "../support/virtual-clock.ts";

function timerOf(delayMs) {
  const real = new VirtualClock();
  const clock = withoutPauses(real);
  const action = vi.fn();
  return { real, clock, action, timer: clock.after(delayMs, action) };
}

test("a timer fires on time, once, and leaves nothing behind", async () => {
  const { real, action } = timerOf(60_000);
  await real.advance(59_999);
  expect(action).not.toHaveBeenCalled();
  await real.advance(1);
  expect([action.mock.calls.length, real.pendingTimers]).toEqual([1, 0]);
});

test.each([
  ["passes the deadline", 120_000],
  ["ends just before it", 49_000],
])("a pause that %s does not count", async (_, pauseMs) => {
  const { real, clock, action } = timerOf(60_000);
  await real.advance(10_000);
  real.jump(pauseMs);
  await real.advance(49_000);
  expect([action.mock.calls.length, clock.now(), clock.date()]).toEqual([0, 59_100, real.date()]);
  await real.advance(1_000);
  expect(action).toHaveBeenCalledOnce();
});

test("after a short stall, input has a moment to be read before a deadline fires", async () => {
  const { real, action, timer } = timerOf(500);
  real.jump(1_000);
  await real.advance(200);
  timer.cancel();
  expect([action.mock.calls.length, real.pendingTimers]).toEqual([0, 0]);
});

test("deadlines still come in a process that is always blocked", async () => {
  const { real, action } = timerOf(1_000);
  for (let round = 0; round < 15; round++) {
    real.jump(2_000);
    await real.advance(0);
  }
  expect(action).toHaveBeenCalledOnce();
});
