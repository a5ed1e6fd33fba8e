import { expect, test } from "vitest";
import {
  afterStrikes,
  afterSurvival,
  allowedMethod,
  NO_PROBE_RECORDS,
  probesAllowedAt,
  silenceCounts,
  strikesFor,
} from "../../src/lifecycle/fatal-probes.ts";

const UNUSED = NO_PROBE_RECORDS.native;
const MINUTE = 60_000;

test.each([
  [{ kind: "exited" }, {}, 2],
  [{ kind: "stream-closed" }, {}, 2],
  [{ kind: "unreachable" }, { outcome: "cut-off" }, 2],
  [{ kind: "exited", signal: "SIGKILL" }, {}, 1],
  [{ kind: "exited" }, { otherSuspects: true }, 1],
  [{ kind: "exited" }, { outcome: "answered", ageMs: 1_000 }, 1],
  [{ kind: "session-expired" }, { outcome: "answered", ageMs: 15_000 }, 1],
  [{ kind: "session-expired" }, { prompted: true }, 0],
  [{ kind: "exited" }, { outcome: "answered", ageMs: 1_001 }, 0],
  [{ kind: "unreachable" }, {}, 0],
  [{ kind: "unresponsive" }, {}, 0],
])("%j after a probe with %j counts %i against it", (fault, probe, strikes) => {
  expect(strikesFor(fault, { outcome: "pending", ageMs: 0, ...probe }, UNUSED)).toBe(strikes);
});

test("a method that the server has survived is banned only after two deaths in a row", () => {
  const die = (record) =>
    afterStrikes(record, "native", strikesFor({ kind: "exited" }, { outcome: "pending" }, record), 0);
  const once = die(afterSurvival(UNUSED));
  expect(die(afterSurvival(once)).bannedUntil).toBe(-Infinity);
  expect(die(once).bannedUntil).toBe(Infinity);
});

test("the last method is banned for a time, which doubles", () => {
  const native = afterStrikes(UNUSED, "native", 2, 0);
  expect(allowedMethod("native", { native, listing: afterStrikes(UNUSED, "listing", 2, 0) }, 0)).toBe("listing");
  const listing = afterStrikes(UNUSED, "listing", 4, 0);
  expect(allowedMethod("native", { native, listing }, 15 * MINUTE - 1)).toBeUndefined();
  expect(probesAllowedAt({ native, listing })).toBe(15 * MINUTE);
  expect(afterStrikes(listing, "listing", 2, 0).bannedUntil).toBe(30 * MINUTE);
});

test("while the listing is banned, silence counts only against a server that is known to answer ping", () => {
  const records = { native: UNUSED, listing: { ...UNUSED, bannedUntil: 15 * MINUTE } };
  expect(silenceCounts({ method: "listing", proven: true }, records, 0)).toBe(false);
  expect(silenceCounts({ method: "native", proven: false }, records, 0)).toBe(false);
  expect(silenceCounts({ method: "native", proven: true }, records, 0)).toBe(true);
  expect(silenceCounts({ method: "listing", proven: true }, records, 15 * MINUTE)).toBe(true);
});

test("a lost session is not held against a probe that the server has survived before", () => {
  const probe = { prompted: false, outcome: "answered", ageMs: 15_000, otherSuspects: false };
  expect(strikesFor({ kind: "session-expired" }, probe, { survived: true })).toBe(0);
});
