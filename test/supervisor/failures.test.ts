// Failures seen in other MCP software. Closed pipes in foreign errors are in ../lifecycle/classify-error.test.ts.
import { readFileSync, writeFileSync } from "node:fs";
import { createServer as createTlsServer } from "node:https";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { listen, SSE } from "../support/http-peer.ts";
import { needsPosix } from "../support/posix.ts";
import { scratchFolder } from "../support/scratch.ts";
import { scriptedHttp, scriptedStdio } from "../support/scripted.ts";
import {
  eventually,
  isAlive,
  MINUTE,
  readyHttp,
  readyStdio,
  refusing,
  runUntil,
  SECOND,
  startFleet,
  supervise,
} from "./harness.ts";

test("a killed child is reported with its signal and stderr, and replaced with nobody's help", async () => {
  needsPosix("signals");
  const { peer, call, signal, reaches, begins } = await readyStdio({ stderr: "low on memory" });
  const writing = call("write", { tag: "w", hang: true });
  await begins("w");
  signal("SIGKILL");
  const cause = {
    kind: "exited",
    signal: "SIGKILL",
    exitCode: null,
    stderr: "low on memory",
    phase: "ready",
    epoch: 1,
  };
  const status = await reaches({ state: "ready", epoch: 2, restarts: 1, cause });
  expect(await writing).toMatchObject({ failure: { delivery: "unknown", cause } });
  expect(peer.pids()).toEqual([expect.any(Number), status.pid]);
  expect(await call("pid")).toEqual({ text: String(status.pid) });
});

describe("a live server is not evicted", () => {
  test("for what its errors say", async () => {
    const { server, call } = await readyStdio({}, { maxFailures: 1 });
    for (const message of ["transport closed", "Connection closed", "ECONNRESET", "Session not found"]) {
      expect(await call("refuse", { message, code: -32000 })).toEqual({ error: { code: -32000, message } });
      expect(await call("complain", { text: message })).toEqual({ text: message });
    }
    expect(server.status).toMatchObject({ state: "ready", epoch: 1, failures: 0 });
    expect(server.status.cause).toBeUndefined();
  });

  test("for one response that is cut short", async () => {
    const { peer, server, call, receives } = await readyHttp();
    peer.script.intercept = ({ params }, response) =>
      params?.name === "write" && response.writeHead(200, SSE).write("data: {", () => response.destroy());
    expect(await call("write")).toMatchObject({ failure: { delivery: "unknown", cause: { kind: "stream-closed" } } });
    expect(server.status).toMatchObject({ state: "ready", epoch: 1 });
    await receives("ping");
    expect(await call("read")).toEqual({ text: "done" });
    expect(server.status).toMatchObject({ state: "ready", epoch: 1, failures: 0 });
  });
});

describe("a failure is counted once, against the connection that had it", () => {
  test("fifty failures on one dead connection cost one restart", async () => {
    const { call, signal, reaches, begins, logged } = await readyStdio();
    const calls = Array.from({ length: 50 }, () => call("write", { tag: "w", hang: true }));
    await begins("w", 50);
    signal("SIGKILL");
    for (const { failure } of await Promise.all(calls))
      expect(failure.cause).toMatchObject({ kind: "exited", epoch: 1 });
    expect(await reaches("ready")).toMatchObject({ epoch: 2, failures: 1, restarts: 1 });
    expect(logged("warn")).toHaveLength(1);
  });

  test("a late failure of an old connection is not held against the new one", async () => {
    const { peer, server, call, begins } = await readyHttp();
    const held = [];
    peer.script.intercept = ({ params }, response) => params?.name === "write" && held.push(response);
    const writing = call("write");
    await eventually(() => held).toHaveLength(1);
    peer.sessions.clear();
    await call("read", { tag: "r" });
    await begins("r");
    held[0].writeHead(429, { "retry-after": "60" }).end();
    expect(await writing).toMatchObject({ failure: { cause: { status: 429, epoch: 1 } } });
    expect(server.status).toMatchObject({ state: "ready", epoch: 2, failures: 0 });
    expect(server.status.cause).toBeUndefined();
  });

  test("a probe or a listing that races a stop marks no fault", async () => {
    const probed = await readyStdio({ ignore: ["ping"] });
    await probed.clock.advance(15 * SECOND);
    await probed.receives("ping");
    const listed = await supervise(scriptedStdio({ ignore: ["tools/list"] }));
    await listed.receives("tools/list");
    for (const { server, logged } of [probed, listed]) {
      expect(await server.stop()).toMatchObject({ state: "stopped", failures: 0 });
      expect(server.status.cause).toBeUndefined();
      expect(logged("warn")).toEqual([]);
    }
  });

  test("a death that races a stop costs nothing", async () => {
    const { server, call, signal, begins } = await readyStdio();
    const writing = call("write", { tag: "w", hang: true });
    await begins("w");
    const stopping = server.stop();
    signal("SIGKILL");
    expect(await writing).toMatchObject({ failure: { cause: { kind: "exited" } } });
    expect(server.status.cause).toBeUndefined();
    expect(await stopping).toMatchObject({ state: "stopped", failures: 0, restarts: 0 });
  });

  test("a call queued across a reconnect belongs to the new connection", async () => {
    needsPosix("signals");
    const { peer, call, signal, begins } = await readyStdio({}, { maxConcurrent: 1 });
    call("write", { tag: "first", hang: true });
    const queued = call("write", { tag: "queued", hang: true });
    await begins("first");
    signal("SIGKILL");
    await Promise.race([begins("queued"), queued]);
    expect(peer.runs("queued")).toMatchObject([{ pid: peer.pids()[1] }]);
    signal("SIGTERM");
    expect(await queued).toMatchObject({
      failure: { cause: { epoch: 2, signal: "SIGTERM" } },
      status: { failures: 2 },
    });
  });
});

describe("upkeep's own timers do no harm", () => {
  test("a keepalive does not kill a long call on a single-threaded server", async () => {
    const { peer, server, clock, call, begins } = await readyStdio();
    const until = join(scratchFolder(), "released");
    const writing = call("busy", { tag: "w", until });
    await begins("w");
    await clock.advance(4 * MINUTE);
    expect(server.status).toMatchObject({ state: "ready", epoch: 1 });
    writeFileSync(until, "");
    expect(await writing).toEqual({ text: "done" });
    await call("pid");
    expect(peer.received("ping")).toEqual([]);
  });

  test("a parked server's timer does not fire after shutdown", async () => {
    const peer = scriptedStdio({ exitCode: 1 });
    const { fleet, server, clock, reaches } = await supervise(peer, { maxFailures: 1, era: "legacy" });
    await reaches("parked");
    await eventually(() => clock.pendingTimers).toBe(1);
    await fleet.close();
    expect(clock.pendingTimers).toBe(0);
    await clock.advance(10 * MINUTE);
    expect(await server.start()).toMatchObject({ state: "stopped", epoch: 1 });
  });
});

describe("the real cause reaches the caller, the status and the log", () => {
  async function expectCause(peer, state, cause) {
    const { call, logged } = await supervise(peer, { backoff: { initial: "10s" } });
    const { failure, status } = await call("write");
    expect(failure).toMatchObject({ delivery: "not-sent", cause, retryAt: expect.any(String) });
    expect(status).toMatchObject({ state, cause: failure.cause, retryAt: failure.retryAt });
    expect(logged("warn")[0]).toMatchObject({ server: "one", cause });
  }

  test("a refused connection", async () => {
    const peer = await scriptedHttp();
    peer.down();
    await expectCause(peer, "backoff", { kind: "unreachable", code: "ECONNREFUSED" });
  });

  test("a TLS failure", async () => {
    const read = (name) => readFileSync(new URL(`../fixtures/tls/${name}.pem`, import.meta.url));
    const { url } = await listen(createTlsServer({ key: read("key"), cert: read("cert") }));
    const entry = { url: url.replace("http", "https") };
    await expectCause({ entry }, "parked", { kind: "tls", code: "DEPTH_ZERO_SELF_SIGNED_CERT" });
  });

  test("a 401, with its challenge", async () => {
    const challenge = 'Bearer realm="tools"';
    const peer = await scriptedHttp({ intercept: refusing({ "*": [401, { "www-authenticate": challenge }] }) });
    await expectCause(peer, "unauthorized", { kind: "unauthorized", challenge });
    expect(peer.journal()).toHaveLength(1);
  });

  test.each([
    ["server/discover", { phase: "discover", previous: { kind: "protocol", phase: "initialize" } }],
    ["initialize", { phase: "initialize" }],
    ["notifications/initialized", { phase: "initialized" }],
    ["tools/list", { phase: "catalog" }],
  ])("a 429 on %s, with its Retry-After", async (method, details) => {
    const era = method === "server/discover" ? "modern" : "legacy";
    const peer = await scriptedHttp({ era, intercept: refusing({ [method]: [429, { "retry-after": "30" }] }) });
    await expectCause(peer, "backoff", { kind: "http", status: 429, retryAfterMs: 30 * SECOND, ...details });
  });

  test("even if the caller's own timeout fires first", async () => {
    const peer = await scriptedHttp();
    peer.down();
    const { clock, call, reaches } = await supervise(peer);
    await reaches({ state: "backoff", failures: 2 });
    const writing = call("write", {}, { timeout: 100 });
    await clock.advance(100);
    expect(await writing).toMatchObject({ failure: { delivery: "not-sent", cause: { kind: "unreachable" } } });
  });

  test("and is stored before a running call hears of the end", async () => {
    const { call, signal, begins } = await readyStdio();
    const writing = call("write", { tag: "w", hang: true });
    await begins("w");
    signal("SIGKILL");
    const { failure, status } = await writing;
    expect(status).toMatchObject({ state: "backoff", cause: failure.cause });
  });

  test("while a clean stop or restart has none", async () => {
    const { server, call, logged } = await readyStdio();
    expect(await server.restart()).toMatchObject({ state: "ready", epoch: 2, failures: 0 });
    expect(await server.stop()).toMatchObject({ state: "stopped" });
    expect(await call("pid")).toMatchObject({ failure: { delivery: "not-sent", cause: { kind: "stopped" } } });
    expect(server.status.cause).toBeUndefined();
    expect(logged("warn")).toEqual([]);
  });
});

test("of 26 servers started at once, none stays in starting, wherever its start hangs", async () => {
  needsPosix("a POSIX shell");
  const hangs = (refusals) => ({ intercept: (message, response) => refusing(refusals)(message, response) || true });
  const hangsOn = (hung) => ({ intercept: ({ method }) => method === hung || method === "(DELETE)" });
  const remote = [
    hangs({}),
    hangs({ initialize: [500] }),
    hangs({ "server/discover": [405], initialize: [405] }),
    hangsOn("notifications/initialized"),
    hangsOn("tools/list"),
  ];
  const peers = await Promise.all(remote.map(scriptedHttp));
  // Mute, and deaf to the end of stdin and to TERM.
  const stubborn = { command: "/bin/sh", args: ["-c", "trap '' TERM; echo waiting >&2; exec sleep 60"] };
  const entries = Array.from({ length: 26 }, (_, index) => [`s${index}`, peers[index]?.entry ?? stubborn]);
  const defaults = { startTimeout: "20s", maxFailures: 1, parkedInterval: "1h" };
  const { fleet, clock } = await startFleet(Object.fromEntries(entries), { defaults });
  const lastSeen = () =>
    peers.map(
      (peer) =>
        peer
          .journal()
          .filter(({ method }) => method !== "(GET)")
          .at(-1)?.method,
    );
  await eventually(lastSeen).toEqual([
    "initialize",
    "server/discover",
    "server/discover",
    "notifications/initialized",
    "tools/list",
  ]);
  await eventually(() => peers[2].received("(GET)")).toHaveLength(1);
  const pids = new Set();
  for (let seconds = 0; seconds < 60; seconds++) {
    for (const { status } of fleet.servers) if (status.pid) pids.add(status.pid);
    await clock.advance(SECOND);
  }
  for (const { status } of fleet.servers) expect(status).toMatchObject({ state: "parked", cause: { kind: "timeout" } });
  expect(pids.size).toBe(21);
  await runUntil(clock, fleet.close());
  await eventually(() => [...pids].filter(isAlive)).toEqual([]);
});
