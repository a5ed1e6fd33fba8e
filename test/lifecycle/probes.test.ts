import { expect, test } from "vitest";
import {
  defersProbes,
  FIRST_STYLE,
  findingOf,
  isMiss,
  isUnresponsive,
  judgeError,
  judgeSilence,
  needsOtherMethod,
  probeDueAt,
  probeMethod,
  renewsUnproven,
  silenceAfter,
} from "../../src/lifecycle/probes.ts";
import { RULES } from "./scenario.ts";

test.each([
  ["probeInterval after the last message", { lastHeardAt: 3_000 }, 18_000],
  ["probeInterval after a probe that was discarded", {}, 16_000],
  ["probeTimeout after one that was missed", { misses: 1 }, 6_000],
  ["a second after the last one, when a soft fault asks", { wanted: true }, 2_000],
])("a probe is due %s", (_, timing, dueAt) => {
  expect(probeDueAt({ lastHeardAt: 0, lastProbeAt: 1_000, misses: 0, wanted: false, ...timing }, RULES)).toBe(dueAt);
});

test.each([
  [{ lateBy: 2_000 }, true],
  [{ lateBy: 2_001 }, false],
  [{ heard: true }, false],
  [{ deferred: true }, false],
])("an unanswered probe with %j is a miss: %s", (probe, miss) => {
  expect(isMiss({ lateBy: 0, heard: false, deferred: false, ...probe })).toBe(miss);
});

test.each([
  [FIRST_STYLE, ["native", "listing", "native"]],
  [{ method: "native", proven: true }, ["native", "listing", "native"]],
  [{ method: "listing", proven: true }, ["listing", "native", "listing"]],
])("with %j, misses are followed by %j", (style, methods) => {
  expect([0, 1, 2].map((misses) => probeMethod(style, misses))).toEqual(methods);
});

test.each([
  [2, 3, true, false],
  [3, 3, false, true],
  [1, 1, true, true],
  [1, 1, false, false],
])("%i of %i misses, with a proven method: %s, mean unresponsive: %s", (misses, probeMisses, proven, unresponsive) => {
  expect(isUnresponsive(misses, { method: "native", proven }, { ...RULES, probeMisses })).toBe(unresponsive);
});

test.each([
  ["exited", { final: true }, "gone"],
  ["unreachable", {}, "gone"],
  ["unauthorized", { status: 401, lockedOut: true }, "gone"],
  ["timeout", {}, "silent"],
  ["http", { status: 503 }, "silent"],
  ["http", { status: 429 }, "throttled"],
  ["http", { status: 403 }, "alive"],
  ["too-large", {}, "alive"],
  ["http", { status: 404 }, "expired"],
  ["http", { status: 400 }, "expired"],
])("a probe that fails as %s with %j finds the server %s", (kind, details, found) => {
  expect(findingOf({ fault: { kind }, ...details }, true, 0).kind).toBe(found);
});

test.each([
  ["expired", "native", false, true],
  ["expired", "native", true, false],
  ["expired", "listing", true, true],
  ["silent", "native", false, false],
])("%s by a %s probe, with native proven: %s, needs the other method: %s", (kind, method, proven, needed) => {
  expect(needsOtherMethod({ kind }, method, { method: "native", proven })).toBe(needed);
});

test.each([
  [{}, 1, { misses: 2, unresponsive: false }],
  [{}, 2, { misses: 3, unresponsive: true }],
  [{ deferred: true }, 2, { misses: 2, unresponsive: false }],
])("a silent probe with %j, after %i of 3 misses, gives %j", (details, misses, judgement) => {
  const probe = { lateBy: 0, heard: false, deferred: false, ...details };
  expect(judgeSilence(probe, misses, FIRST_STYLE, { ...RULES, probeMisses: 3 })).toEqual(judgement);
});

test.each([
  ["a running call", { id: 5 }, undefined, true],
  ["a cancelled call", { id: 5, heardAtCancel: 9 }, undefined, true],
  ["a cancelled call, once the server has spoken", { id: 5, heardAtCancel: 8 }, undefined, false],
  ["a call older than one that ran out in silence", { id: 5 }, { id: 6, heard: 9 }, true],
  ["a call newer than that", { id: 7 }, { id: 6, heard: 9 }, false],
  ["a newer call, once the server has spoken", { id: 7 }, { id: 6, heard: 8 }, true],
])("%s", (_, call, silence, defers) => {
  expect(defersProbes(call, silence, 9)).toBe(defers);
});

test.each([
  [[-32600, -32600], false, true],
  [[-32600, -32600], true, false],
  [[-32600, -32603], false, false],
])("errors %j from unproven probes, with a renewal tried: %s, renew the session: %s", (codes, wasTried, renews) => {
  expect(renewsUnproven(codes, wasTried)).toBe(renews);
});

test("a silence keeps its oldest call until the server speaks", () => {
  expect(silenceAfter({ id: 3, heard: 9 }, 4, 9)).toEqual({ id: 3, heard: 9 });
  expect(silenceAfter({ id: 3, heard: 9 }, 2, 9)).toEqual({ id: 2, heard: 9 });
  expect(silenceAfter({ id: 3, heard: 9 }, 4, 10)).toEqual({ id: 4, heard: 10 });
});

test.each([
  [{ workedBefore: true, isUsual: true }, "expired"],
  [{}, "try-other"],
  [{ isUsual: true }, "alive"],
  [{ isUsual: true, callErred: true }, "try-other"],
])("an error for a probe with %j means %s", (facts, verdict) => {
  expect(judgeError(facts)).toBe(verdict);
});
