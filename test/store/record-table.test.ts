import { expect, test } from "vitest";
import { MAX_DELETIONS, RecordTable } from "../../src/store/redis/table.ts";
import { VirtualClock } from "../support/virtual-clock.ts";

test("deletions are capped, and those that would expire first go first", () => {
  const clock = new VirtualClock();
  const forgotten = [];
  const table = new RecordTable(clock, (deletions) => forgotten.push(deletions.map(({ key }) => key)));
  const take = (key, lifetimeMs, value?) =>
    table.setIfNewer({ stamp: "1", space: "a", key, value, expiresAt: clock.date() + lifetimeMs });
  take("login", 1e9);
  take("live", 1, "value");
  for (let count = 0; count < 2 * MAX_DELETIONS; count++) take(`session ${count}`, 1_000 + count);
  expect(forgotten.flat()).toHaveLength(MAX_DELETIONS);
  const isKept = (key) => table.get("a", key) !== undefined;
  expect(["login", "live", "session 0", `session ${MAX_DELETIONS}`].map(isKept)).toEqual([true, true, false, true]);
});
