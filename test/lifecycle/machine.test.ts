import fc from "fast-check";
import { expect, test } from "vitest";
import { dueAt, step } from "../../src/lifecycle/machine.ts";
import { initialState } from "../../src/lifecycle/state.ts";
import { CRASH, play, RULES, throttled, UNAUTHORIZED } from "./scenario.ts";

const at = (now, type, more = {}) => ({ type, now, ...more });
const failed = (cause, more = {}) => ({ type: "failed", cause, ...more });
const READY = [["start"], ["connected", "ready"]];
const PARKED = [["start"], [failed({ kind: "config" })], ["closed", "parked"]];
const CLEAN_EXIT = { ...CRASH, exitCode: 0 };

const SCENARIOS = {
  "a call starts an idle server, once": [
    ["call-arrived", { name: "starting", epoch: 1, effects: ["connect"] }],
    ["call-arrived", { epoch: 1, effects: [] }],
    ["connected", { name: "ready", restarts: 0 }],
  ],
  "the first retry is immediate, but only after the cleanup; the second waits": [
    ...READY,
    ["failed", { name: "backoff", retryAt: 0, failures: 1, cause: CRASH, effects: ["discard"] }],
    ["due", "backoff"],
    ["closed", { name: "starting", epoch: 2, restarts: 1, effects: ["connect"] }],
    ["failed", { retryAt: 250, failures: 2 }],
    ["closed", "backoff"],
    [at(249, "due"), "backoff"],
    [at(250, "due"), { name: "starting", epoch: 3 }],
    ["connected", { name: "ready", cause: CRASH }],
  ],
  "further failures of one connection cost nothing, and the first cause stays": [
    ...READY,
    ["failed"],
    [failed({ kind: "stream-closed" }), { failures: 1, cause: CRASH, effects: [] }],
    ["closed"],
    [failed({ kind: "stream-closed" }, { epoch: 1 }), { name: "starting", failures: 1, cause: CRASH }],
    [{ type: "connected", epoch: 1 }, "starting"],
  ],
  "stableAfter resets the count of failures, and a handshake does not": [
    ...READY,
    ["failed"],
    ["closed"],
    ["connected"],
    [at(9_999, "failed"), { failures: 2 }],
    [at(20_000, "closed")],
    ["connected"],
    [at(30_000, "failed"), { failures: 1 }],
  ],
  "time spent frozen is not uptime": [
    ...READY,
    ["failed"],
    ["closed"],
    ["connected"],
    [at(30_000, "failed", { aliveUntil: 1_000 }), { failures: 2 }],
  ],
  "a parked server is tried every parkedInterval": [
    ...PARKED,
    [at(119_999, "due"), "parked"],
    [at(120_000, "due"), "starting"],
  ],
  "a call brings an attempt forward after 5 s": [
    ...PARKED,
    [at(4_999, "call-arrived"), "parked"],
    [at(5_000, "call-arrived"), "starting"],
  ],
  "Retry-After is a floor for retries and for calls, but not for an explicit start": [
    ["start"],
    [failed(throttled(60_000)), { name: "backoff", retryAt: 60_000 }],
    ["closed"],
    [at(59_999, "call-arrived"), "backoff"],
    ["start", "starting"],
  ],
  "a 429 throttles calls on a connection that goes on": [
    ...READY,
    [
      at(5, "call-failed", { cause: throttled(1_000) }),
      { name: "ready", throttledUntil: 1_005, failures: 0, effects: [] },
    ],
  ],
  "credentials start an unauthorized server, and a call does not": [
    ["start"],
    [failed(UNAUTHORIZED), { name: "unauthorized", retryAt: 120_000 }],
    ["closed"],
    [at(10_000, "call-arrived"), "unauthorized"],
    ["credentials", "starting"],
  ],
  "a stop drains and closes, and a failure that races it costs nothing": [
    ...READY,
    ["stop", { name: "stopping", effects: ["drain"] }],
    ["failed", { name: "stopping", failures: 0, cause: undefined }],
    ["drained", { effects: ["close"] }],
    ["closed", "stopped"],
    ["call-arrived", "stopped"],
    ["start", "starting"],
  ],
  "a drain ends at drainTimeout": [
    ...READY,
    ["stop"],
    [at(9_999, "due"), { effects: [] }],
    [at(10_000, "due"), { effects: ["close"] }],
  ],
  "a restart clears the count and keeps the cause": [
    ...PARKED,
    ["restart", { name: "starting", failures: 0, cause: { kind: "config" } }],
  ],
  "a restart lets running calls finish first": [
    ...READY,
    ["restart", { name: "stopping", effects: ["drain"] }],
    ["drained"],
    ["closed", { name: "starting", epoch: 2, restarts: 1 }],
  ],
  "an unused server goes idle": [...READY, ["idle"], ["drained"], ["closed", { name: "idle", cause: undefined }]],
  "a call that meets a server as it goes idle starts it again": [
    ...READY,
    ["idle"],
    ["call-arrived"],
    ["drained"],
    ["closed", "starting"],
  ],
  "nothing starts a closed server": [
    ...PARKED,
    ["close"],
    ["drained"],
    ["closed", "stopped"],
    [at(120_000, "due"), "stopped"],
    ["start", "stopped"],
    ["restart", "stopped"],
  ],
  "a session is renewed without a failure, unless the previous renewal never worked": [
    ...READY,
    ["expired", { name: "starting", epoch: 2, failures: 0, cause: undefined, effects: ["discard", "connect"] }],
    ["connected"],
    [
      { type: "expired", served: true },
      { name: "starting", failures: 0 },
    ],
    ["connected"],
    ["expired", { name: "backoff", failures: 1 }],
  ],
  "an idle exit 0 after stableAfter is no fault": [
    ...READY,
    [failed(CLEAN_EXIT, { now: 10_000 }), { cause: undefined, failures: 0 }],
    ["closed", "starting"],
  ],
  "an early exit 0 is a fault": [...READY, [failed(CLEAN_EXIT), { cause: CLEAN_EXIT }]],
  "an exit 0 under a call is a fault": [
    ...READY,
    [failed(CLEAN_EXIT, { now: 10_000, busy: true }), { cause: CLEAN_EXIT }],
  ],
};

test.each(Object.entries(SCENARIOS))("%s", (_, rows) => {
  play(rows);
});

test("a lazy server that exits cleanly stays idle", () => {
  play([...READY, [failed(CLEAN_EXIT, { now: 10_000 })], ["closed", "idle"]], { lazy: true });
});

test("whatever happens: stale events change nothing, causes are kept, and each attempt has a new epoch", () => {
  const command = fc.record({
    type: fc.constantFrom("start", "stop", "restart", "call-arrived", "idle", "evict", "credentials", "close"),
  });
  const connectionEvent = fc.record({
    type: fc.constantFrom("connected", "drained", "closed", "due", "call-failed", "failed", "expired"),
    cause: fc.constantFrom(CRASH, CLEAN_EXIT, UNAUTHORIZED, throttled(5_000)),
    age: fc.constantFrom(0, 0, 0, 1),
  });
  const events = fc.array(fc.tuple(fc.oneof(command, connectionEvent, connectionEvent), fc.nat(20_000)), {
    maxLength: 60,
    size: "max",
  });
  const holds = (timeline) => {
    let state = initialState(true);
    let now = 0;
    for (const [event, pause] of timeline) {
      now += pause;
      const origin = "age" in event && { epoch: state.epoch - event.age, aliveUntil: now, random: 0.5 };
      const { state: next, effects } = step(state, { ...event, ...origin, now }, RULES);
      if (event.age) expect(next).toBe(state);
      if (state.cause) expect(next.cause).toBeDefined();
      if (state.closed) expect(effects).not.toContain("connect");
      if (next.stage.name === "stopped") expect(dueAt(next)).toBe(Infinity);
      expect(next.epoch - state.epoch).toBe(effects.includes("connect") ? 1 : 0);
      state = next;
    }
  };
  fc.assert(fc.property(events, holds));
});
