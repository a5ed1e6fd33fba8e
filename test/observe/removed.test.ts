import { expect, test } from "vitest";
import { readEntry } from "../../src/config/entry.ts";
import { applyEvent } from "../../src/daemon/dashboard/fleet-view.ts";
import { scriptedStdio } from "../support/scripted.ts";
import { observed } from "./support.ts";

const add = ({ fleet }, name, entry) => fleet.add(readEntry(name, entry, { env: process.env, folder: process.cwd() }));

test("a removed server stays in the totals and the history, and goes on from there when it is added again", async () => {
  const peer = scriptedStdio();
  const upkeep = await observed({ one: peer.entry });
  const stream = await upkeep.follow();
  const page = () =>
    stream.events.reduce((view, { event, data }) => applyEvent(view, { name: event, data }, Date.now()), undefined);
  process.kill(upkeep.status("one").pid, "SIGKILL");
  await stream.sees("incident", { outcome: "recovered" });
  await upkeep.call("one", "complain");
  const draining = upkeep.call("one", "write", { tag: "last", ms: 200 });
  await expect.poll(() => peer.runs("last")).toHaveLength(1);
  await Promise.all([upkeep.fleet.remove(upkeep.fleet.get("one")), draining]);

  const totals = { calls: 2, errors: 1, incidents: 1 };
  const removed = [{ status: { name: "one", state: "stopped" }, incident: { outcome: "recovered" } }];
  expect(await upkeep.json("/api/overview")).toMatchObject({ servers: [], removed, totals });
  await expect.poll(page).toMatchObject({ servers: [], removed, totals });
  expect((await upkeep.json("/api/servers/one/history")).incidents).toHaveLength(1);

  add(upkeep, "one", peer.entry);
  await upkeep.reaches("one", "ready");
  const segments = expect.arrayContaining([expect.objectContaining({ state: "backoff" })]);
  const resumed = { servers: [{ totals, segments, incident: { outcome: "recovered" } }], removed: [], totals };
  expect(await upkeep.json("/api/overview")).toMatchObject(resumed);
  await expect.poll(page).toMatchObject(resumed);
});

test("of many removed servers the latest are listed, and all are counted", async () => {
  const upkeep = await observed({});
  for (let count = 0; count < 55; count++) {
    const server = add(upkeep, `s${count}`, { args: 5 });
    await expect.poll(() => server.status.state, { interval: 1 }).toBe("parked");
    await upkeep.fleet.remove(server);
  }
  const { removed, totals } = await upkeep.json("/api/overview");
  expect([removed.length, removed[0].status.name, totals.incidents]).toEqual([50, "s5", 55]);
});
