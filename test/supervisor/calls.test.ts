import { describe, expect, test } from "vitest";
import { needsPosix } from "../support/posix.ts";
import { scriptedStdio } from "../support/scripted.ts";
import { MINUTE, readyStdio, SECOND, startFleet, supervise } from "./harness.ts";

describe("delivery", () => {
  test.each([
    ["safe", ["read"]],
    ["idempotent", ["read", "put"]],
    ["always", ["read", "put", "write"]],
    ["never", []],
  ])('replay: "%s" sends again only %j', async (replay, repeated) => {
    const { peer, server, call, signal, receives } = await readyStdio({}, { replay });
    const calls = ["read", "put", "write"].map((tag) => [tag, call(tag, { tag, hangOn: server.status.pid })]);
    await receives("tools/call", 3);
    signal("SIGKILL");
    for (const [tag, outcome] of calls) {
      const again = repeated.includes(tag);
      expect(await outcome).toMatchObject(again ? { text: tag } : { failure: { delivery: "unknown" } });
      expect(peer.runs(tag)).toHaveLength(again ? 2 : 1);
    }
  });

  test("a call that kills its server is replayed only once", async () => {
    const { peer, call } = await readyStdio({ exitOn: ["tools/call"] });
    expect(await call("read", { tag: "r" })).toMatchObject({ failure: { delivery: "unknown", cause: { epoch: 2 } } });
    expect(peer.runs("r")).toHaveLength(2);
  });

  test("it is the worst over all sends", async () => {
    const { peer, call, signal, begins } = await readyStdio({}, { maxFailures: 2 });
    const reading = call("read", { tag: "r", hang: true });
    await begins("r");
    peer.rescript({ exitCode: 3 });
    signal("SIGKILL");
    expect(await reading).toMatchObject({ failure: { delivery: "unknown", cause: { exitCode: 3 } } });
  });

  test("a call that timed out is cancelled upstream and never replayed", async () => {
    const { peer, server, clock, call, begins, receives } = await readyStdio({}, { replay: "always" });
    const reading = call("read", { tag: "r", hang: true });
    await begins("r");
    await clock.advance(5 * MINUTE);
    expect(await reading).toMatchObject({ failure: { delivery: "unknown", cause: { budget: "callTimeout" } } });
    await receives("notifications/cancelled");
    expect(peer.received("notifications/cancelled")).toMatchObject([{ params: { requestId: peer.runs("r")[0].id } }]);
    expect(peer.runs("r")).toHaveLength(1);
    expect(server.status).toMatchObject({ state: "ready", epoch: 1 });
  });

  test("a late reply to a cancelled call reaches nobody and harms nothing", async () => {
    const { server, call, begins } = await readyStdio({ holdUntil: { "tools/call": "notifications/cancelled" } });
    const [cancelled, other] = ["cancelled", "other"].map((tag) => call("write", { tag }));
    await begins("other");
    cancelled.cancel();
    expect(await Promise.race([cancelled, other])).toEqual({ text: "other" });
    expect(server.status).toMatchObject({ state: "ready", epoch: 1, inFlight: 0 });
  });

  test("a tool is given a progress token even if its caller wants no progress", async () => {
    const { peer, call } = await readyStdio();
    const counting = call("count", { to: 2 });
    expect(await counting).toEqual({ text: "2" });
    expect(peer.received("tools/call")[0].params._meta).toHaveProperty("progressToken");
    expect(counting.notifications).toEqual([]);
  });
});

describe("limits", () => {
  const overloaded = (key) => ({
    failure: { delivery: "not-sent", cause: { kind: "overloaded", message: expect.stringContaining(key) } },
  });

  test("past maxConcurrent calls wait, for waitTimeout at most; past maxQueue they are refused", async () => {
    const { server, clock, call } = await readyStdio({}, { maxConcurrent: 1, maxQueue: 2, probeInterval: "1h" });
    const [running, next, last, refused] = [1, 2, 3, 4].map(() => call("write", { hang: true }));
    expect(await refused).toMatchObject(overloaded("maxQueue"));
    expect(server.status).toMatchObject({ inFlight: 1, queued: 2 });
    running.cancel();
    expect(server.status).toMatchObject({ inFlight: 1, queued: 1 });
    await clock.advance(MINUTE);
    expect(await last).toMatchObject({ failure: { delivery: "not-sent", cause: { budget: "waitTimeout" } } });
    next.cancel();
    expect(server.status.cause).toBeUndefined();
  });

  test("maxBufferedSize holds over all servers, and is given back", async () => {
    const entries = { a: scriptedStdio().entry, b: scriptedStdio().entry };
    const { servers } = await startFleet(entries, { maxBufferedSize: "1MB" });
    const padding = "x".repeat(600_000);
    const first = servers.a.call("write", { padding, hang: true });
    expect(await servers.b.call("write", { padding })).toMatchObject(overloaded("maxBufferedSize"));
    first.cancel();
    expect(await servers.b.call("write", { padding })).toEqual({ text: "done" });
  });

  test("a stop lets running calls finish, within drainTimeout", async () => {
    needsPosix("signals");
    const { server, clock, call, signal } = await readyStdio();
    signal("SIGSTOP");
    const [quick, stuck] = [call("write"), call("write", { hang: true })];
    const stopping = server.stop();
    signal("SIGCONT");
    expect(await quick).toEqual({ text: "done" });
    await clock.advance(10 * SECOND);
    expect(await stuck).toMatchObject({ failure: { delivery: "unknown", cause: { budget: "drainTimeout" } } });
    expect(await stopping).toMatchObject({ state: "stopped" });
  });
});

test("a secret is in no cause, status or log", async () => {
  const secret = "hunter2-hunter2";
  const peer = scriptedStdio({ stderr: `bad key ${secret}`, exitCode: 1 });
  const { server, call, log } = await supervise(peer, { env: { API_KEY: secret }, maxFailures: 1 });
  const { failure, status } = await call("pid");
  expect(failure.cause).toMatchObject({ stderr: "bad key [redacted]", previous: { stderr: "bad key [redacted]" } });
  expect(JSON.stringify([failure, status, log, server.logs()])).not.toContain(secret);
});
