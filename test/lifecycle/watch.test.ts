import { expect, test } from "vitest";
import { afterChange, type FileRecord, isOwnOutput } from "../../src/lifecycle/watch.ts";

const SECOND = 1_000;
const MINUTE = 60 * SECOND;
const HOUR = 60 * MINUTE;
const START_MS = 2 * SECOND;

/** A server with one watched file, which is restarted by every change that is not ignored. */
function server(isSource = false) {
  let record: FileRecord | undefined;
  const state = { startedAt: 0, restarts: [] as number[], change };
  function change(now: number, sinceCallMs = Infinity): boolean {
    const uptimeMs = now - state.startedAt;
    const timing = { duringStart: uptimeMs <= START_MS, duringCall: sinceCallMs <= 0, sinceCallMs, uptimeMs, now };
    record = afterChange(record, { isSource, ...timing });
    if (isOwnOutput(record)) return false;
    state.startedAt = now;
    state.restarts.push(now);
    return true;
  }
  return state;
}

test.each([15 * SECOND, HOUR])("after quick saves, one that comes %d ms later restarts", (pauseMs) => {
  const { change } = server();
  for (let day = 1; day <= 20; day++) {
    const at = 24 * HOUR * day + day * day * MINUTE;
    expect([0, 1_500, 3_000].map((ms) => change(at + ms))).toEqual([true, true, false]);
    expect(change(at + 3_000 + pauseMs)).toBe(true);
  }
});

test("after saves that were as even as a timer, a pause ends the doubt", () => {
  const { change } = server();
  expect([1, 2, 3, 4, 5, 6].map((count) => change(count * 5 * SECOND)).at(-1)).toBe(false);
  expect(change(MINUTE)).toBe(true);
});

test("an ignored file that is saved soon after each call stays ignored", () => {
  const { change } = server();
  expect([SECOND, 2 * SECOND].map((now) => change(now))).toEqual([true, false]);
  expect([1, 5, 30].map((minutes) => change(minutes * MINUTE, 500))).toEqual([false, false, false]);
});

test("a source file that an editor saves in bursts is followed again after each pause", () => {
  const { change } = server(true);
  for (let burst = 1; burst <= 10; burst++) {
    const saves = Array.from({ length: 12 }, (_, index) => change(burst * 23 * SECOND + index * 900));
    expect(saves[0]).toBe(true);
  }
});

test("edits of source code that fall in calls count after each pause, even after a burst", () => {
  const { change } = server(true);
  const edits = (from) => Array.from({ length: 30 }, (_, index) => change(from + (15 + index) * index * SECOND, 0));
  expect(edits(MINUTE)).not.toContain(false);
  expect(Array.from({ length: 12 }, (_, index) => change(HOUR + index * 900)).at(-1)).toBe(false);
  expect(edits(HOUR + MINUTE)).not.toContain(false);
});

interface Habits {
  readonly atStart?: boolean;
  readonly callEveryMs?: number;
  /** The uptime of its first write on a timer, and the time to each later one. */
  readonly timer?: readonly [number, number];
  readonly atRandom?: boolean;
}

const WRITERS: Habits[] = [
  { atStart: true },
  { callEveryMs: 7 * SECOND },
  { callEveryMs: 10 * MINUTE },
  ...[SECOND, 5 * SECOND, 30 * SECOND, 10 * MINUTE].flatMap((ms): Habits[] => [
    { timer: [ms, ms] },
    { timer: [3 * SECOND, ms] },
    { timer: [ms, ms], atStart: true },
    { timer: [ms, ms], callEveryMs: 47 * SECOND },
  ]),
  { atStart: true, atRandom: true },
];

function restartsInADay(habits: Habits, isSource: boolean): number[] {
  const { atStart, callEveryMs = Infinity, timer: [firstMs, everyMs] = [Infinity, 1], atRandom } = habits;
  const writer = server(isSource);
  for (let now = SECOND; now <= 24 * HOUR; now += SECOND) {
    const uptimeMs = now - writer.startedAt;
    const isTick = uptimeMs >= firstMs && (uptimeMs - firstMs) % everyMs === 0;
    if (now % callEveryMs === 0) writer.change(now, 0);
    else if (isTick || (atStart && uptimeMs === SECOND) || (atRandom && Math.sin(now * now) > 0.99)) writer.change(now);
  }
  return writer.restarts;
}

test.each(WRITERS)("a server that writes a data file itself comes to rest: %j", (habits) => {
  const restarts = restartsInADay(habits, false);
  expect(restarts.length).toBeLessThanOrEqual(30);
  expect(restarts.at(-1)).toBeLessThan(12 * HOUR);
});

// Source code that is written at uneven times looks like a person's work, and goes on restarting the server.
test.each<Habits>([
  { atStart: true },
  { callEveryMs: 7 * SECOND },
  { callEveryMs: 10 * MINUTE },
  ...[SECOND, 30 * SECOND, 10 * MINUTE].map((ms): Habits => ({ timer: [ms, ms] })),
])("a server that generates source code as it starts, serves or ticks comes to rest: %j", (habits) => {
  expect(restartsInADay(habits, true).length).toBeLessThanOrEqual(11);
});
