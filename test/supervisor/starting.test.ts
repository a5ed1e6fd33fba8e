import { describe, expect, test } from "vitest";
import { needsPosix } from "../support/posix.ts";
import { scriptedHttp, scriptedStdio } from "../support/scripted.ts";
import { eventually, MINUTE, readyStdio, refusing, SECOND, startFleet, supervise } from "./harness.ts";

const MUTE = { command: "/bin/sh", args: ["-c", "exec sleep 60"] };

describe("starting", () => {
  test("at most maxStarting start at once, for 5 s at most, and a start's clock runs from its spawn", async () => {
    needsPosix("a POSIX shell");
    const defaults = { startTimeout: "20s", maxFailures: 1 };
    const { fleet, clock } = await startFleet({ a: MUTE, b: MUTE, c: MUTE }, { maxStarting: 2, defaults });
    const spawned = () => fleet.servers.filter(({ status }) => status.pid).length;
    const states = () => fleet.servers.map(({ status }) => status.state).sort();
    await eventually(spawned).toBe(2);
    await clock.advance(5 * SECOND - 1);
    expect(spawned()).toBe(2);
    await clock.advance(1);
    expect(spawned()).toBe(3);
    await clock.advance(20 * SECOND - 1);
    expect(states()).toEqual(["parked", "parked", "starting"]);
    await clock.advance(1);
    expect(states()).toEqual(["parked", "parked", "parked"]);
  });

  test("no server's outage delays another's calls", async () => {
    needsPosix("a POSIX shell");
    const broken = { command: "node", env: { KEY: ["$", "{UNSET}"].join("") } };
    const missing = { command: "/no/such/program" };
    const { servers } = await startFleet({ mute: MUTE, broken, missing, sound: scriptedStdio().entry });
    expect(await servers.sound.call("read")).toEqual({ text: "done" });
    await servers.mute.reaches("starting");
    await servers.broken.reaches({ state: "parked", cause: { kind: "config" } });
    await servers.missing.reaches({ state: "parked", cause: { kind: "spawn-failed", code: "ENOENT", phase: "spawn" } });
  });

  test("a listing that failed does not read as no tools", async () => {
    const { server } = await readyStdio({ refuse: ["tools/list"] });
    expect(server.status.catalog).toEqual({
      prompts: 0,
      resources: 0,
      templates: 0,
      problems: [expect.stringContaining("No tools/list today")],
    });
    expect(server.status.cause).toMatchObject({ kind: "protocol", phase: "catalog" });
  });
});

describe("coming back", () => {
  test("a server that is down at boot is found a while later, and its repeated failures share a log line", async () => {
    const peer = await scriptedHttp();
    peer.down();
    const { clock, reaches, logged } = await supervise(peer, { backoff: { initial: "5s" } });
    for (const [index, delay] of [5, 10, 20, 30].entries()) {
      const { retryAt } = await reaches({ state: "backoff", failures: index + 2 });
      expect(Date.parse(retryAt) - clock.date()).toBe(delay * SECOND);
      expect(logged("warn")).toHaveLength(1);
      await clock.advance(delay * SECOND);
    }
    await reaches({ state: "backoff", failures: 6 });
    expect(logged("warn")).toMatchObject([{ cause: { kind: "unreachable" } }, { repeats: 4 }]);
    await peer.up();
    await clock.advance(30 * SECOND);
    await reaches({ state: "ready", cause: { kind: "unreachable" } });
  });

  test("a call brings the next attempt forward once the last is 5 s old", async () => {
    const peer = await scriptedHttp({ intercept: refusing({ "*": [503] }) });
    const { clock, call, reaches } = await supervise(peer, { maxFailures: 1 });
    await reaches("parked");
    peer.script.intercept = undefined;
    await clock.advance(5 * SECOND - 1);
    expect(await call("write")).toMatchObject({ failure: { delivery: "not-sent", cause: { status: 503 } } });
    await clock.advance(1);
    expect(await call("write")).toEqual({ text: "done" });
  });

  test("an unauthorized server is tried again every parkedInterval", async () => {
    const peer = await scriptedHttp({ intercept: refusing({ "*": [401] }) });
    const { clock, reaches } = await supervise(peer);
    await reaches("unauthorized");
    peer.script.intercept = undefined;
    await clock.advance(2 * MINUTE);
    await reaches({ state: "ready", epoch: 2 });
  });

  test("a server that dies after each handshake is slowed down, then parked", async () => {
    needsPosix("signals");
    const { peer, clock, signal, reaches } = await readyStdio({}, { maxFailures: 3 });
    signal("SIGUSR2");
    await reaches({ state: "ready", failures: 1 });
    signal("SIGUSR2");
    await reaches({ state: "backoff", failures: 2 });
    await clock.advance(250);
    await reaches("ready");
    signal("SIGUSR2");
    await reaches({ state: "parked", failures: 3, cause: { kind: "exited", exitCode: 0 } });
    expect(peer.pids()).toHaveLength(3);
  });

  test("an idle exit 0 after stableAfter is no fault", async () => {
    needsPosix("signals");
    const { clock, signal, reaches } = await readyStdio();
    await clock.advance(10 * SECOND);
    signal("SIGUSR2");
    expect(await reaches({ state: "ready", epoch: 2, failures: 0 })).not.toHaveProperty("cause");
  });
});

test("a requested stop is logged, and a shutdown is not", async () => {
  const { fleet, server, logged } = await readyStdio();
  await server.stop();
  await server.start();
  await fleet.close();
  expect(logged("info").map(({ state }) => state)).toEqual(["ready", "stopped", "ready"]);
});

test("a secret that a server repeats in a refusal or a challenge is masked", async () => {
  const secret = "hunter2-hunter2";
  const intercept = (_, response) =>
    response.writeHead(401, { "www-authenticate": `Bearer error="${secret}"` }).end(`Unknown key ${secret}`);
  const { reaches, log } = await supervise(await scriptedHttp({ intercept }), { headers: { "x-api-key": secret } });
  const status = await reaches({ cause: { challenge: 'Bearer error="[redacted]"' } });
  expect(JSON.stringify([status, log])).not.toContain(secret);
});
