import { expect, test } from "vitest";
import { failsForAll, hasFailed, isCallersOwn } from "../../src/lifecycle/health.ts";

const FAILED_START = { kind: "exited", phase: "initialize" };

test.each([
  [{ kind: "unauthorized", phase: "ready" }, [], true],
  [{ kind: "http", status: 429, phase: "ready" }, [], true],
  [{ kind: "http", status: 500, phase: "ready" }, ["ready"], false],
  [{ kind: "exited", phase: "ready" }, ["ready"], false],
  [FAILED_START, [], false],
  [FAILED_START, ["ready", "parked"], true],
  [FAILED_START, ["idle"], true],
  [FAILED_START, ["stopping"], true],
  [FAILED_START, ["starting"], false],
  [{ kind: "unreachable", phase: "initialize" }, ["idle"], false],
  [FAILED_START, ["idle", "backoff"], false],
])("%j, with the other callers %j, is the caller's own: %s", (cause, stages, isOwn) => {
  const others = stages.map((name) => ({ stage: { name }, epoch: 1 }));
  expect(isCallersOwn(cause, others, others.some(hasFailed))).toBe(isOwn);
});

test("a server is failing only if it fails for several callers, and for all", () => {
  expect([failsForAll(1, 1), failsForAll(2, 3), failsForAll(2, 2)]).toEqual([false, false, true]);
});
