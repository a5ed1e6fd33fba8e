import { expect, test } from "vitest";
import { createToken, revokeToken } from "../../src/auth/named-tokens.ts";
import { readEntry } from "../../src/config/entry.ts";
import { fileStore } from "../../src/store/files.ts";
import { scratchFolder } from "../support/scratch.ts";
import { scriptedStdio } from "../support/scripted.ts";
import { bearer, observed } from "./support.ts";

test("a stream opens with a snapshot, reports every change, and ends when upkeep stops", async () => {
  const peer = scriptedStdio({ stderr: "hello" });
  const upkeep = await observed({ one: peer });
  const stream = await upkeep.follow("?logs=one");
  await stream.sees("logs", { reset: true });
  expect(stream.events[0]).toMatchObject({ event: "snapshot", data: { servers: [{ status: { state: "ready" } }] } });

  process.kill(upkeep.status("one").pid, "SIGKILL");
  await stream.sees("incident", { outcome: "recovered" });
  await stream.sees("logs", {
    reset: false,
    lines: expect.arrayContaining([expect.objectContaining({ text: "hello" })]),
  });
  expect(stream.of("status").map(({ state }) => state)).toEqual(["backoff", "starting", "ready"]);

  await upkeep.call("one", "complain");
  upkeep.clock.skip(3_000);
  await stream.sees("heartbeat");
  const activity = { name: "one", totals: { calls: 1, errors: 1, incidents: 1 }, buckets: [{ calls: 1, errors: 1 }] };
  expect(stream.of("activity").at(-1).servers).toMatchObject([activity]);

  await upkeep.fleet.remove(upkeep.fleet.get("one"));
  upkeep.fleet.add(readEntry("one", { ...peer.entry, enabled: false }, { env: {}, folder: process.cwd() }));
  await upkeep.close();
  await stream.closed;
  expect(stream.events.slice(-5)).toMatchObject([
    { event: "removed", data: { name: "one" } },
    { event: "status", data: { state: "stopped" } },
    { event: "logs", data: { reset: true, lines: [] } },
    { event: "activity", data: { totals: { calls: 1 } } },
    { event: "end" },
  ]);
});

test("a flood of log lines is thinned out, and a reader that stalls is cut off", async () => {
  const upkeep = await observed({ one: scriptedStdio() });
  const stream = await upkeep.follow("?logs=one");
  const { log: journal } = upkeep.fleet.get("one").defaultPool.context;
  for (let line = 1; line <= 1_000; line++) journal.addOutput("stderr", `line ${line}`);
  await stream.sees("logs", { skipped: 800 });
  expect(stream.of("logs").at(-1).lines.at(-1).text).toBe("line 1000");

  stream.response.pause();
  const { statuses } = upkeep.history;
  const large = { ...upkeep.status("one"), name: "x".repeat(2 ** 18) };
  for (let count = 0; count < 100; count++) statuses.emit({ ...large, state: count % 2 ? "ready" : "starting" });
  expect(statuses.size).toBe(0);
  stream.response.resume();
  await stream.closed;
});

test("a monitor token gets no logs and no calls, and loses its stream when it is revoked", async () => {
  const store = fileStore(scratchFolder());
  const peer = scriptedStdio();
  const upkeep = await observed({ one: peer }, { store });
  const terms = { allow: [{ server: "one" }], monitor: false, readOnly: false, createdAt: "" };
  const caller = await createToken(store, { ...terms, name: "laptop" });
  const token = await createToken(store, { ...terms, name: "grafana", allow: [], monitor: true });
  await upkeep.call("one", "echo", {}, { headers: bearer(caller) });
  expect((await upkeep.json("/api/servers/one/history")).calls).toMatchObject([{ client: "laptop" }]);
  expect((await upkeep.json("/api/servers/one/history", { token })).calls).toEqual([]);
  const asked = [
    ["/metrics", token],
    ["/api/events?logs=one", token],
    ["/metrics", caller],
    ["/metrics", "wrong"],
    ["/api/events?logs=nope", undefined],
  ].map(async ([path, token]) => (await upkeep.ask(path, { token })).status);
  expect(await Promise.all(asked)).toEqual([200, 403, 403, 401, 404]);

  const stream = await upkeep.follow("", token);
  await stream.sees("snapshot");
  const lost = upkeep.call("one", "write", { tag: "lost", hang: true }, { headers: bearer(caller) });
  await expect.poll(() => peer.runs("lost")).toHaveLength(1);
  process.kill(upkeep.status("one").pid, "SIGKILL");
  await Promise.all([lost, stream.sees("incident", { callsFailed: 1 })]);
  expect((await upkeep.json("/api/servers/one/history")).incidents).toMatchObject([
    { failedCalls: [{ name: "write", client: "laptop" }] },
  ]);
  const seen = ["/api/servers/one/history?calls=all", "/api/overview"].map((path) => upkeep.text(path, { token }));
  expect(JSON.stringify([await Promise.all(seen), stream.events])).not.toContain("laptop");
  await revokeToken(store, "grafana");
  await stream.closed;
  await expect.poll(() => upkeep.history.statuses.size).toBe(0);
});

test("streams are capped, and a HEAD opens none", async () => {
  const upkeep = await observed({});
  expect((await upkeep.ask("/api/events", { method: "HEAD" })).status).toBe(200);
  const streams = await Promise.all(Array.from({ length: 64 }, () => upkeep.follow()));
  expect(streams.every(({ response }) => response.statusCode === 200)).toBe(true);
  expect((await upkeep.ask("/api/events")).status).toBe(503);
  streams[0].response.destroy();
  await expect.poll(async () => (await upkeep.ask("/api/events", { method: "HEAD" })).status).toBe(200);
});
