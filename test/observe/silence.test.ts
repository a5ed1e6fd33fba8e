import { expect, test } from "vitest";
import { explain } from "../../src/cli/view/explain.ts";
import { Incidents } from "../../src/history/incidents.ts";
import { segmentsAfter } from "../../src/history/segments.ts";
import { labelOfServer, needsAttention } from "../../web/data/states.ts";
import { availability, uptimeCells } from "../../web/data/timeline.ts";
import { VirtualClock } from "../support/virtual-clock.ts";

const SECOND = 1_000;

/** Gives statuses to a server's incidents and uptime, as its recorder does. */
function recorded() {
  const clock = new VirtualClock();
  const time = () => new Date(clock.date()).toISOString();
  const server = { isHeard: false, segments: [], buckets: [], status: undefined };
  const context = { clock, stableAfter: () => 10 * SECOND, heardSince: () => server.isHeard, changed() {} };
  const incidents = new Incidents(context, { instances: [], restarts: 0 });
  const becomes = (state, fields = {}) => {
    const before = server.status;
    const instance = { state, since: state === before?.state ? before.since : time(), epoch: 1, ...fields };
    server.status = {
      name: "s",
      restarts: 0,
      catalog: { problems: [] },
      cause: before?.cause,
      ...instance,
      instances: [instance],
    };
    server.segments = segmentsAfter(server.segments, server.status, clock.date());
    incidents.update(server.status);
  };
  const uptime = () => availability(server.segments, { now: clock.date(), uptimeMs: 1_000 * SECOND });
  becomes("ready");
  return { clock, time, server, incidents, becomes, uptime };
}

test("a silent server does not read as plainly ready, and silence that ends by itself is no outage", async () => {
  const { clock, time, server, incidents, becomes, uptime } = recorded();
  const silentSince = time();
  await clock.advance(20 * SECOND);
  becomes("ready", { silentSince });
  expect(explain({ status: server.status, upkeep: { label: "serve" } })).toMatch(/but .*silent for.*Silent since/s);
  expect([labelOfServer(server), needsAttention(server)]).toEqual(["Silent", true]);
  expect(uptime(), "nothing shows that it is alive").toBe(0);
  await clock.advance(20 * SECOND);
  becomes("ready");
  expect([incidents.list(), uptime(), labelOfServer(server)]).toEqual([[], 1, "Ready"]);
});

test.for(["backoff", "starting"])(
  "silence that ends in unresponsive and %s is an outage from its start",
  async (next) => {
    const { clock, time, incidents, becomes, uptime } = recorded();
    await clock.advance(10 * SECOND);
    const silentSince = time();
    await clock.advance(20 * SECOND);
    becomes("ready", { silentSince, cause: { kind: "timeout", phase: "ready", at: time() } });
    await clock.advance(20 * SECOND);
    expect(incidents.list(), "time alone is no proof").toMatchObject([{ outcome: "open" }]);
    becomes(next, { cause: { kind: "unresponsive", phase: "ready", at: time(), silentSince } });
    becomes("ready");
    expect(incidents.list()).toMatchObject([{ outcome: "recovered", startedAt: silentSince, durationMs: 40 * SECOND }]);
    expect(uptime()).toBe(0.2);
  },
);

test("silence that a restart ends stays an outage, until the new process is ready", async () => {
  const { clock, time, incidents, becomes, uptime } = recorded();
  await clock.advance(10 * SECOND);
  const startedAt = time();
  becomes("ready", { silentSince: startedAt });
  for (const state of ["stopping", "starting", "ready"]) {
    await clock.advance(10 * SECOND);
    becomes(state);
  }
  expect(uptime()).toBe(0.25);
  const cause = { kind: "unresponsive" };
  expect(incidents.list()).toMatchObject([{ outcome: "recovered", startedAt, durationMs: 30 * SECOND, cause }]);
});

test.for([
  ["stopped", "stopped", 1],
  ["recovered", "ready", 2],
])("silence that ends with its connection is an incident that has %s", async ([outcome, state, epoch]) => {
  const { clock, time, incidents, becomes } = recorded();
  becomes("ready", { silentSince: time() });
  await clock.advance(20 * SECOND);
  becomes(state, { epoch });
  expect(incidents.list()).toMatchObject([{ outcome, durationMs: 20 * SECOND, faults: 1 }]);
});

test("a silent process that is killed was down from its last sign of life", async () => {
  const { clock, time, incidents, becomes, uptime } = recorded();
  await clock.advance(10 * SECOND);
  const silentSince = time();
  becomes("ready", { silentSince });
  await clock.advance(30 * SECOND);
  becomes("backoff", { cause: { kind: "exited", phase: "ready", epoch: 1, at: time() } });
  expect([incidents.latest.startedAt, uptime()]).toEqual([silentSince, 0.25]);
});

test("after a second timeout in a row, only a call that succeeds ends the incident", async () => {
  const { clock, time, server, incidents, becomes } = recorded();
  server.isHeard = true;
  for (const outcome of ["recovered", "open"]) {
    becomes("ready", { cause: { kind: "timeout", phase: "ready", at: time() } });
    await clock.advance(30 * SECOND);
    expect(incidents.latest.outcome).toBe(outcome);
  }
  incidents.answered(clock.now(), undefined, true);
  expect(incidents.latest.outcome).toBe("recovered");
});

test("no number of restarts changes the uptime, or takes an outage off the strip", async () => {
  const { clock, server, becomes, uptime } = recorded();
  const stays = async (state, ms) => {
    becomes(state);
    await clock.advance(ms);
  };
  await stays("ready", 20 * SECOND);
  await stays("backoff", 30);
  await stays("starting", 10);
  for (let round = 0; round < 400; round++) {
    await stays("ready", SECOND);
    await stays("stopping", 50);
    await stays("starting", 200);
  }
  expect(server.segments).toHaveLength(120);
  expect(uptime()).toBeCloseTo(420_000 / 420_040, 10);
  const cells = uptimeCells(server.segments, { now: clock.date(), uptimeMs: 600 * SECOND }, 60);
  expect(cells.flatMap((tone, at) => (tone === "retrying" ? at : []))).toEqual([9]);
});
