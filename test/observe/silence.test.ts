import { expect, test } from "vitest";
import { explain } from "../../src/cli/view/explain.ts";
import { Incidents } from "../../src/history/incidents.ts";
import { segmentsAfter } from "../../src/history/segments.ts";
import { labelOfServer, needsAttention } from "../../web/data/states.ts";
import { availability } from "../../web/data/timeline.ts";
import { VirtualClock } from "../support/virtual-clock.ts";

const SECOND = 1_000;

/** Gives statuses to a server's incidents and uptime, as its recorder does. */
function recorded() {
  const clock = new VirtualClock();
  const time = () => new Date(clock.date()).toISOString();
  const server = { isHeard: false, segments: [], status: undefined };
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
