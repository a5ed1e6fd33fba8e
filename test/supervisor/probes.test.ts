import { describe, expect, test } from "vitest";
import { SSE } from "../support/http-peer.ts";
import { eventually, isAlive, MINUTE, readyHttp, readyStdio, refusing, runUntil, SECOND } from "./harness.ts";

const INTERVAL = 15 * SECOND;
const TIMEOUT = 5 * SECOND;
const UNRESPONSIVE = { kind: "unresponsive", misses: 3 };

describe("probes", () => {
  test.each([
    ["legacy", "ping", 0],
    ["modern", "server/discover", 1],
  ])("of a %s server are %s, after probeInterval without a message", async (era, method, atStart) => {
    const { peer, clock, call, receives } = await readyStdio({ era });
    for (let round = 0; round < 3; round++) {
      await clock.advance(INTERVAL - 1);
      await call("pid");
    }
    expect(peer.received(method)).toHaveLength(atStart);
    await clock.advance(INTERVAL);
    await receives(method, atStart + 1);
  });

  test("find a frozen process, which is replaced, and whose frozen time is not uptime", async () => {
    const { peer, server, clock, signal, reaches } = await readyStdio();
    signal("SIGKILL");
    const { pid } = await reaches({ state: "ready", failures: 1 });
    signal("SIGSTOP");
    await clock.advance(INTERVAL + 3 * TIMEOUT - 1);
    expect(server.status.state).toBe("ready");
    await clock.advance(1);
    expect(server.status).toMatchObject({ state: "backoff", failures: 2, cause: UNRESPONSIVE });
    await eventually(() => isAlive(pid)).toBe(false);
    await clock.advance(250);
    await reaches({ state: "ready", epoch: 3 });
    expect(peer.pids()).toHaveLength(3);
  });

  test("take a refusal of ping for a sign of life", async () => {
    const { peer, server, clock, call, receives } = await readyStdio({ refuse: ["ping"] }, { probeMisses: 1 });
    for (let round = 1; round <= 3; round++) {
      await clock.advance(INTERVAL);
      await receives("ping", round);
      await call("pid");
    }
    expect(server.status).toMatchObject({ state: "ready", epoch: 1 });
    expect(peer.received("tools/list")).toHaveLength(1);
  });

  test("try a listing after a silent ping, and remember that it works", async () => {
    const { peer, server, clock, call, receives } = await readyStdio({ ignore: ["ping"] }, { probeMisses: 1 });
    await clock.advance(INTERVAL + TIMEOUT);
    await receives("tools/list", 2);
    await call("pid");
    await clock.advance(INTERVAL);
    await receives("tools/list", 3);
    expect(peer.received("ping")).toHaveLength(1);
    expect(server.status).toMatchObject({ state: "ready", epoch: 1 });
  });

  test("try a listing even if ping used to work", async () => {
    const { peer, server, clock, call, receives } = await readyStdio();
    await clock.advance(INTERVAL);
    await call("pid");
    peer.rescript({ ignore: ["ping"] });
    await server.restart();
    await clock.advance(INTERVAL + TIMEOUT);
    await receives("tools/list", 3);
    await call("pid");
    await clock.advance(2 * TIMEOUT);
    expect(server.status).toMatchObject({ state: "ready", epoch: 2 });
  });

  test("are not judged by what another instance has learnt meanwhile", async () => {
    const { server, clock, call, reaches, receives } = await readyStdio(
      { ignore: ["ping"] },
      { instances: 2, probeMisses: 1 },
    );
    await reaches({ instances: [{ state: "ready" }, { state: "ready" }] });
    // The first instance is spoken to later, so its probes run a second behind the other's.
    await clock.advance(SECOND);
    await call("pid", {}, { instance: 0 });
    await clock.advance(INTERVAL + TIMEOUT - SECOND);
    await receives("tools/list", 3);
    await call("pid", {}, { instance: 1 });
    await clock.advance(SECOND);
    expect(server.status).toMatchObject({ instances: [{ state: "ready" }, { state: "ready" }] });
    await receives("tools/list", 4);
  });

  test("take no line on stderr for a sign of life", async () => {
    const stderrOn = { ping: "still here" };
    const { server, clock } = await readyStdio({ stderrOn, ignore: ["ping"] }, { probeMisses: 2 });
    await clock.advance(INTERVAL);
    await eventually(() => server.logs().at(-1).text).toBe("still here");
    process.kill(server.status.pid, "SIGSTOP");
    await clock.advance(2 * TIMEOUT);
    expect(server.status.cause).toMatchObject({ kind: "unresponsive", misses: 2, stderr: "still here" });
  });

  test.each([
    ["a 5xx", (response) => response.writeHead(502).end()],
    ["an SSE comment", (response) => response.writeHead(200, SSE).write(": alive\n\n")],
  ])("take %s for no sign of life", async (_, reply) => {
    const { peer, server, clock, receives } = await readyHttp();
    peer.script.intercept = (_message, response) => reply(response) || true;
    await clock.advance(INTERVAL);
    await receives("ping");
    await clock.advance(TIMEOUT);
    await receives("tools/list", 2);
    await clock.advance(TIMEOUT);
    await receives("ping", 2);
    await clock.advance(TIMEOUT);
    expect(server.status.cause).toMatchObject(UNRESPONSIVE);
  });

  test("take a 429 for a sign of life, and wait out its Retry-After", async () => {
    const intercept = refusing({ ping: [429, { "retry-after": "120" }] });
    const { peer, server, clock, reaches } = await readyHttp({ intercept }, { probeMisses: 1 });
    await clock.advance(INTERVAL);
    await reaches({ cause: { status: 429 } });
    await clock.advance(2 * MINUTE - 1);
    expect(server.status).toMatchObject({ state: "ready", epoch: 1 });
    expect(peer.received("ping")).toHaveLength(1);
  });

  test("report a 401 as a need for credentials, not as silence", async () => {
    const { peer, clock, reaches } = await readyHttp();
    peer.script.intercept = refusing({ "*": [401] });
    await clock.advance(INTERVAL);
    await reaches({ state: "unauthorized", cause: { kind: "unauthorized" } });
  });

  test("are discarded if the machine slept through them", async () => {
    const { server, clock, signal } = await readyStdio();
    signal("SIGSTOP");
    await clock.advance(INTERVAL + 2 * TIMEOUT);
    clock.jump(60 * MINUTE);
    await clock.advance(0);
    expect(server.status).toMatchObject({ state: "ready", epoch: 1 });
    await clock.advance(TIMEOUT);
    expect(server.status.cause).toMatchObject(UNRESPONSIVE);
  });
});

describe("calls defer probes", () => {
  test("a cancelled one until its deadline", async () => {
    const { server, clock, call, signal, begins } = await readyStdio();
    const writing = call("write", { tag: "w", hang: true });
    await begins("w");
    signal("SIGSTOP");
    writing.cancel();
    await clock.advance(5 * MINUTE);
    expect(server.status.state).toBe("ready");
    await clock.advance(3 * TIMEOUT + SECOND);
    expect(server.status.cause).toMatchObject(UNRESPONSIVE);
  });

  test("a cancelled one no longer once the server has spoken", async () => {
    const { clock, call, begins, receives } = await readyStdio();
    const writing = call("write", { tag: "w", hang: true });
    await begins("w");
    writing.cancel();
    await call("pid");
    await clock.advance(INTERVAL);
    await receives("ping");
  });

  test("an open listen stream never", async () => {
    const script = { era: "modern", capabilities: { tools: { listChanged: true } }, ignore: ["subscriptions/listen"] };
    const { clock, receives } = await readyStdio(script);
    await receives("subscriptions/listen");
    await clock.advance(INTERVAL);
    await receives("server/discover", 2);
  });

  test("a frozen server can't hide behind a stream of new ones", async () => {
    const { server, clock, call, signal } = await readyStdio({}, { callTimeout: "1m" });
    signal("SIGSTOP");
    for (let round = 0; round < 8; round++) {
      call("write");
      await clock.advance(10 * SECOND);
    }
    expect(server.status.cause).toMatchObject(UNRESPONSIVE);
  });

  test("an older one still does, after a newer one has run out in silence", async () => {
    const tools = { overrides: { read: { callTimeout: "10s" } } };
    const { server, clock, call, signal } = await readyStdio({}, { tools });
    signal("SIGSTOP");
    const writing = call("write");
    expect(await runUntil(clock, call("read"))).toMatchObject({ failure: { cause: { budgetMs: 10 * SECOND } } });
    await clock.advance(4 * MINUTE);
    signal("SIGCONT");
    expect(await writing).toEqual({ text: "done" });
    expect(server.status.epoch).toBe(1);
  });
});
