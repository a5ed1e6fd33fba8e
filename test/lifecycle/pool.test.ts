import { expect, test } from "vitest";
import {
  blockingReplica,
  checkIdle,
  commandAfterReload,
  continuesRestart,
  hasFailedTurn,
  isSettled,
  restartOrder,
} from "../../src/lifecycle/pool.ts";
import { initialState } from "../../src/lifecycle/state.ts";

const inStage = (stage) => ({ ...initialState(true), stage });
const instance = (id, name) => ({ id, state: inStage({ name }) });

test.each([
  ["without idleTimeout", {}, undefined, Infinity],
  ["used too recently", { lastUsedAt: 950 }, 100, 1_050],
  ["unused for idleTimeout", { lastUsedAt: 900 }, 100, "stop"],
  ["with a long call", { inUse: true }, 100, 1_100],
  ["started only to list", { lastUsedAt: 1_000, onlyToList: true }, undefined, "stop"],
  ["started to list, with a subscription", { onlyToList: true, inUse: true }, undefined, Infinity],
])("the idle check of a pool %s", (_, usage, idleTimeout, expected) => {
  const unused = { lastUsedAt: 0, inUse: false, onlyToList: false, mayBeWriting: () => false };
  expect(checkIdle({ ...unused, ...usage }, idleTimeout, 1_000)).toBe(expected);
});

test.each([
  [{ name: "starting" }, false],
  [{ name: "stopping" }, false],
  [{ name: "backoff", retryAt: 1_000, cleanedUp: false }, false],
  [{ name: "backoff", retryAt: 2_000, cleanedUp: false }, true],
  [{ name: "parked", retryAt: 0, cleanedUp: false }, true],
  [{ name: "ready" }, true],
  [{ name: "stopped" }, true],
])("an instance in %j has settled: %s", (stage, expected) => {
  expect(isSettled(inStage(stage), 1_000)).toBe(expected);
});

test("a rolling restart begins with all that serve nobody, then takes the others one at a time", () => {
  const ids = (instances) => restartOrder(instances).map((group) => group.map(({ id }) => id));
  expect(ids([instance(0, "ready"), instance(1, "parked"), instance(2, "ready"), instance(3, "idle")])).toEqual([
    [1, 3],
    [0],
    [2],
  ]);
  expect(ids([instance(0, "ready"), instance(1, "ready")])).toEqual([[0], [1]]);
});

test.each([
  [["ready", "ready"], false, true],
  [["ready", "backoff"], false, false],
  [["ready"], true, false],
])(
  "after a step that ends in %j, stopped meanwhile: %s, a rolling restart goes on: %s",
  (states, stopped, expected) => {
    expect(
      continuesRestart(
        states.map((name, id) => instance(id, name)),
        stopped,
      ),
    ).toBe(expected);
  },
);

test.each([
  ["only a timeout changes", {}, undefined],
  ["the command changes", { launchChanged: true }, "restart"],
  ["the command of a stopped server changes", { launchChanged: true, stopped: true }, undefined],
  ["the command of an idle pool changes", { launchChanged: true, idle: true }, "restart"],
  ["an idle pool needs no catalog yet", { launchChanged: true, idle: true, needsCatalog: false }, undefined],
  ["the entry is disabled", { enabled: false, launchChanged: true }, "stop"],
  ["the entry is enabled", { wasEnabled: false, stopped: true }, "restart"],
])("the command after a reload in which %s", (_, facts, expected) => {
  const usual = {
    wasEnabled: true,
    enabled: true,
    launchChanged: false,
    stopped: false,
    idle: false,
    needsCatalog: true,
  };
  expect(commandAfterReload({ ...usual, ...facts })).toBe(expected);
});

test.each([
  [[], undefined],
  [["ready"], undefined],
  [["idle"], undefined],
  [["stopped"], undefined],
  [["starting"], "starting"],
  [["parked", "backoff"], "parked"],
  [["parked", "ready"], undefined],
  [["ready", "failed"], "failed"],
])("beside replicas where the server is %j, a restart waits for %s", (states, blocker) => {
  const others = states.map((name) => ({
    name,
    state: name === "failed" ? "backoff" : name,
    hasFailed: name === "failed",
  }));
  expect(blockingReplica(others, [])?.name).toBe(blocker);
});

test("one caller's bad key on another replica holds up no restart, unless the restart is what broke it", () => {
  const downFor = (...names) => ({ state: "backoff", perCaller: { downFor: names } });
  const blocks = (report) => blockingReplica([{ state: "backoff", ...report }], ["served"]) !== undefined;
  expect(blocks({ downFor: ["typo"] })).toBe(false);
  expect(blocks({ downFor: ["typo"], hasFailed: true })).toBe(true);
  expect(blocks({ downFor: ["typo", "other"] })).toBe(true);
  expect(blocks({ downFor: ["served"] })).toBe(true);
  expect(hasFailedTurn(downFor("typo"), downFor("typo"), [])).toBe(false);
  expect(hasFailedTurn(downFor("typo"), downFor("typo", "good"), [])).toBe(true);
  expect(hasFailedTurn({ state: "backoff" }, { state: "backoff" }, [])).toBe(true);
});
