import { expect, test } from "vitest";
import { applyEvent } from "../../src/daemon/dashboard/fleet-view.ts";

const at = (second) => new Date(second * 1_000).toISOString();

test("an instance that has long been parked does not rewrite the time in which another was ready", () => {
  const apply = (view, state, since, now) =>
    applyEvent(view, { name: "status", data: { name: "s", state, since: at(since) } }, now * 1_000);
  const ready = apply({ servers: [] }, "ready", 20, 20);
  expect(apply(ready, "parked", 5, 60).servers[0].segments).toEqual([
    { state: "ready", from: at(20) },
    { state: "parked", from: at(60) },
  ]);
});

test.each([
  [1, "1 line came"],
  [2, "2 lines came"],
])("a gap of %i in a log says how much is missing", (skipped, text) => {
  const { logs } = applyEvent({ servers: [] }, { name: "logs", data: { server: "s", lines: [], skipped } }, 0);
  expect(logs.lines[0].text).toContain(text);
});
