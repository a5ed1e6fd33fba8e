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
  function change(now: number, duringCall = false): boolean {
    const uptimeMs = now - state.startedAt;
    record = afterChange(record, { isSource, duringStart: uptimeMs <= START_MS, duringCall, uptimeMs, now });
    if (isOwnOutput(record)) return false;
    state.startedAt = now;
    state.restarts.push(now);
    return true;
  }
  return state;
}

test.each([3 * SECOND, 15 * SECOND, HOUR])("after quick saves, one that comes %d ms later restarts", (pauseMs) => {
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

test.each(WRITERS)("a server that writes the file itself comes to rest: %j", (habits) => {
  const { atStart, callEveryMs = Infinity, timer: [firstMs, everyMs] = [Infinity, 1], atRandom } = habits;
  for (const isSource of [false, true]) {
    const writer = server(isSource);
    for (let now = SECOND; now <= 24 * HOUR; now += SECOND) {
      const uptimeMs = now - writer.startedAt;
      const isTick = uptimeMs >= firstMs && (uptimeMs - firstMs) % everyMs === 0;
      if (now % callEveryMs === 0) writer.change(now, true);
      else if (isTick || (atStart && uptimeMs === SECOND) || (atRandom && Math.sin(now * now) > 0.99))
        writer.change(now);
    }
    expect(writer.restarts.length).toBeLessThanOrEqual(isSource ? 70 : 30);
    expect(writer.restarts.at(-1)).toBeLessThan(12 * HOUR);
  }
});
