import { expect, test } from "vitest";
import { admission, isBetter, isExplainedByCause, retryAt } from "../../src/lifecycle/admission.ts";
import { initialState } from "../../src/lifecycle/state.ts";

const stateOf = (stage, more = {}) => ({ ...initialState(true), stage, ...more });

test.each([
  [{ name: "idle" }, "wait"],
  [{ name: "starting" }, "wait"],
  [{ name: "ready" }, "send"],
  [{ name: "backoff", retryAt: 1_999 }, "wait"],
  [{ name: "backoff", retryAt: 2_000 }, "fail"],
  [{ name: "parked", retryAt: 1 }, "fail"],
  [{ name: "unauthorized", retryAt: 1 }, "fail"],
  [{ name: "stopping", next: "starting" }, "wait"],
  [{ name: "stopping", next: "stopped" }, "fail"],
  [{ name: "stopped" }, "fail"],
])("in %j, a call must %s", (stage, action) => {
  expect(admission(stateOf(stage), 0, 60_000)).toBe(action);
});

test.each([
  [0, 5_000, "wait", 5_000],
  [0, 4_999, "fail", 5_000],
  [5_000, 0, "send", undefined],
])("throttled until 5000, a call at %i with %i ms to spare must %s", (now, waitLeft, action, next) => {
  const throttled = stateOf({ name: "ready" }, { throttledUntil: 5_000 });
  expect([admission(throttled, now, waitLeft), retryAt(throttled, now)]).toEqual([action, next]);
});

test.each([
  ["parked", 1, true],
  ["starting", 1, true],
  ["starting", 0, false],
  ["ready", 1, false],
  ["stopped", 1, false],
])("in %s after %i failures, the retained cause explains a refusal: %s", (name, failures, explained) => {
  expect(isExplainedByCause(stateOf({ name }, { failures }), 0)).toBe(explained);
});

test("a server has the state of its best instance", () => {
  const states = ["stopped", "parked", "ready", "backoff", "starting"].map((name) => stateOf({ name }));
  const sorted = states.sort((a, b) => (isBetter(a, b) ? -1 : 1)).map(({ stage }) => stage.name);
  expect(sorted).toEqual(["ready", "starting", "backoff", "parked", "stopped"]);
});
