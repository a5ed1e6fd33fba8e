import { expect, test } from "vitest";
import {
  cautiousMethod,
  endsUnderCalls,
  FIRST_STYLE,
  findingOf,
  isUnresponsive,
  judgeError,
  needsOtherMethod,
  probeDueAt,
  probeMethod,
  renewsUnproven,
  showsSilence,
} from "../../src/lifecycle/probes.ts";
import { RULES } from "./scenario.ts";

test.each([
  ["probeInterval after the last message", { lastHeardAt: 3_000 }, 18_000],
  ["probeInterval after a probe that was discarded", {}, 16_000],
  ["probeTimeout after one that was missed", { unanswered: 1 }, 6_000],
  ["probeInterval after one that a call excuses", { unanswered: 1, excused: true }, 16_000],
  ["never while such a one is in the pipe", { unanswered: 1, excused: true, overPipe: true }, Infinity],
  ["a second after the last one, when a soft fault asks", { wanted: true }, 2_000],
])("a probe is due %s", (_, timing, dueAt) => {
  expect(probeDueAt({ lastHeardAt: 0, lastProbeAt: 1_000, unanswered: 0, wanted: false, ...timing }, RULES)).toBe(
    dueAt,
  );
});

test.each([
  [2_000, false, true],
  [2_001, false, false],
  [0, true, false],
])(
  "an unanswered probe that is %i ms late, with another message heard: %s, shows silence: %s",
  (lateBy, heard, shows) => {
    expect(showsSilence(lateBy, heard)).toBe(shows);
  },
);

test.each([
  [FIRST_STYLE, "legacy", true, "listing"],
  [FIRST_STYLE, "legacy", false, "native"],
  [FIRST_STYLE, "modern", true, "native"],
  [{ method: "native", proven: true }, "legacy", true, "native"],
  [{ method: "listing", proven: true }, "legacy", true, "listing"],
])("with %j, a %s server that has calls (and has listed: %s) is probed by %s", (style, era, hasListed, method) => {
  expect(cautiousMethod(style, era, hasListed)).toBe(method);
});

test.each([
  ["expired", false, true, false],
  ["gone", false, false, false],
  ["gone", false, true, true],
  ["expired", true, false, true],
])(
  "a finding of %s, prompted: %s, under calls that can linger: %s, ends the connection: %s",
  (kind, prompted, lingers, ends) => {
    expect(endsUnderCalls({ kind }, prompted, lingers)).toBe(ends);
  },
);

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
  ["unreachable", { lacksHeaders: true }, "gone"],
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
  [[-32600, -32600], false, true],
  [[-32600, -32600], true, false],
  [[-32600, -32603], false, false],
])("errors %j from unproven probes, with a renewal tried: %s, renew the session: %s", (codes, wasTried, renews) => {
  expect(renewsUnproven(codes, wasTried)).toBe(renews);
});

test.each([
  [{ workedBefore: true, isUsual: true }, "expired"],
  [{}, "try-other"],
  [{ isUsual: true }, "alive"],
  [{ isUsual: true, callErred: true }, "try-other"],
])("an error for a probe with %j means %s", (facts, verdict) => {
  expect(judgeError(facts)).toBe(verdict);
});
