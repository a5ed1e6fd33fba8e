import { expect, test, vi } from "vitest";
import { ServerError, supervise } from "../../src/index.ts";
import { TOOL_NAMES } from "../fixtures/behaviour.mjs";
import { needsPosix } from "../support/posix.ts";
import { scriptedHttp, scriptedStdio } from "../support/scripted.ts";
import { ERAS, failureOf, isAlive, owned, textOf } from "./support.ts";

function started(settings = {}, script = {}, options = undefined) {
  const peer = scriptedStdio(script);
  return { peer, server: owned(supervise({ ...peer.entry, ...settings }, options)) };
}

test.each(ERAS)("a %s server is returned at once, and a call waits for its start", async (era) => {
  const { server } = started({ name: "mine" }, { era });
  expect(server.status).toMatchObject({ name: "mine", state: "starting" });
  expect(server.info).toBeUndefined();
  expect(await textOf(server.callTool("echo", { text: "héllo" }))).toBe("héllo");
  expect((await server.listTools()).map(({ name }) => name)).toEqual(TOOL_NAMES);
  expect(await textOf(server.request("tools/call", { name: "echo", arguments: { text: "raw" } }))).toBe("raw");
});

test("status is a copy, and reading it sends nothing", async () => {
  const { server, peer } = started();
  await server.ready();
  const seen = peer.journal().length;
  server.status.instances.pop();
  expect(server.status.instances).toHaveLength(1);
  await server.callTool("pid");
  expect(peer.journal().slice(seen)).toMatchObject([{ method: "tools/call" }]);
});

test("a tool's own error is returned, and a JSON-RPC error is a ServerError", async () => {
  const { server } = started();
  expect(await server.callTool("complain", { text: "no" })).toMatchObject({ isError: true });
  const error = await server.callTool("refuse", { message: "Connection closed", code: 7 }).catch((thrown) => thrown);
  expect(error).toBeInstanceOf(ServerError);
  expect(error).toMatchObject({ name: "ServerError", code: 7, message: "Connection closed" });
  expect(server.status.cause).toBeUndefined();
});

test("a write that dies with its server is an UpkeepError, and is not sent again", async () => {
  needsPosix("signals");
  const { server, peer } = started({}, { stderr: "last words" });
  const failure = failureOf(server.callTool("write", { tag: "once", hang: true }));
  await expect.poll(() => peer.runs("once")).toHaveLength(1);
  process.kill(server.status.pid, "SIGKILL");
  expect(await failure).toMatchObject({
    name: "UpkeepError",
    server: "server",
    delivery: "unknown",
    message: expect.stringContaining("may have run"),
    fault: { kind: "exited", signal: "SIGKILL", stderr: expect.stringContaining("last words") },
  });
  expect(await server.ready()).toMatchObject({ state: "ready", restarts: 1, cause: { kind: "exited" } });
  expect(peer.runs("once")).toHaveLength(1);
  expect(server.logs()).toContainEqual(expect.objectContaining({ source: "stderr", text: "last words" }));
});

test("ready, calls and listings reject with the retained cause and the original error", async () => {
  const peer = await scriptedHttp();
  peer.down();
  const server = owned(supervise({ ...peer.entry, maxFailures: 1 }));
  for (const work of [() => server.ready(), () => server.callTool("pid"), () => server.listTools()]) {
    expect(await failureOf(work())).toMatchObject({
      delivery: "not-sent",
      retryAt: server.status.retryAt,
      fault: { kind: "unreachable", code: "ECONNREFUSED" },
      cause: { code: "ECONNREFUSED" },
    });
  }
  await server.stop();
  expect(await failureOf(server.ready())).not.toHaveProperty("cause");
});

test.each([[{}], [undefined], [{ command: "node", callTimeout: "soon" }]])("%j is a config cause", async (config) => {
  const server = owned(supervise(config));
  expect((await failureOf(server.ready())).fault.kind).toBe("config");
  expect(server.status.state).toBe("parked");
});

test("a signal cancels the call upstream, and rejects with its reason", async () => {
  const { server, peer } = started();
  const controller = new AbortController();
  const reason = new Error("enough");
  const { signal } = controller;
  const calls = Promise.allSettled(
    Array.from({ length: 20 }, () => server.callTool("write", { tag: "slow", hang: true }, { signal })),
  );
  await expect.poll(() => peer.runs("slow")).toHaveLength(20);
  controller.abort(reason);
  expect(await calls).toEqual(Array(20).fill({ status: "rejected", reason }));
  await expect.poll(() => peer.received("notifications/cancelled")).toHaveLength(20);
  await expect(server.callTool("write", { tag: "late" }, { signal })).rejects.toBe(reason);
  await server.callTool("pid");
  expect(peer.runs("late")).toEqual([]);
});

test("a signal ends the wait for a server that does not start", async () => {
  const { server } = started({ closeTimeout: 100 }, { startDelay: 60_000 });
  const controller = new AbortController();
  const { signal } = controller;
  const waits = () =>
    Promise.allSettled([
      server.ready({ signal }),
      server.listTools({ signal }),
      server.callTool("pid", {}, { signal }),
    ]);
  const running = waits();
  controller.abort("enough");
  expect([...(await running), ...(await waits())]).toEqual(Array(6).fill({ status: "rejected", reason: "enough" }));
});

test("timeout bounds a call, and the wait for the server too", async () => {
  const { server } = started();
  await server.ready();
  expect(await failureOf(server.callTool("write", { hang: true }, { timeout: 30 }))).toMatchObject({
    delivery: "unknown",
    fault: { kind: "timeout", budgetMs: 30 },
  });
  const slow = started({ closeTimeout: 100 }, { startDelay: 60_000 }).server;
  expect(await failureOf(slow.callTool("pid", {}, { timeout: 30 }))).toMatchObject({
    delivery: "not-sent",
    fault: { kind: "timeout" },
  });
  for (const timeout of [0, -1, Number.NaN, "5000"])
    await expect(server.callTool("pid", {}, { timeout })).rejects.toThrow(RangeError);
});

test.each(ERAS)("onProgress gets the progress of a %s server, even if it throws", async (era) => {
  const onProgress = vi.fn(() => JSON.parse("{"));
  expect(await textOf(started({}, { era }).server.callTool("count", { to: 2 }, { onProgress }))).toBe("2");
  expect(onProgress.mock.calls).toEqual([[{ progress: 1, total: 2 }], [{ progress: 2, total: 2 }]]);
});

test("status events tell each change once, whatever other listeners and the logger do", async () => {
  const fail = () => JSON.parse("{");
  const warn = vi.fn(fail);
  const { server } = started({}, {}, { logger: { debug: fail, info: fail, warn, error: fail } });
  const states = [];
  const removed = vi.fn();
  server.on("status", fail);
  server.on("status", async () => fail());
  server.on("status", ({ state }) => states.push(state));
  server.on("status", removed)();
  const { pid } = await server.ready();
  expect((await server.restart()).pid).not.toBe(pid);
  await server.close();
  expect(states).toEqual(["starting", "ready", "stopping", "starting", "ready", "stopping", "stopped"]);
  expect(removed).not.toHaveBeenCalled();
  await expect.poll(() => warn.mock.calls.filter(([text]) => text === "A listener threw")).toHaveLength(14);
  expect(() => server.on("close", fail)).toThrow('There is no "close" event');
  expect(() => server.on("status")).toThrow("must be a function");
});

test("a listener may close its own server", async () => {
  const { server, peer } = started();
  const final = await new Promise((resolve) =>
    server.on("status", ({ state }) => state === "ready" && resolve(server.close())),
  );
  expect(final.state).toBe("stopped");
  expect(peer.pids().some(isAlive)).toBe(false);
});

test("a stopped server fails calls until it is started", async () => {
  const { server } = started();
  expect((await server.stop()).state).toBe("stopped");
  expect((await failureOf(server.callTool("pid"))).fault.kind).toBe("stopped");
  expect((await server.start()).state).toBe("ready");
});

test("close lets a running call finish, and is final", async () => {
  const { server, peer } = started();
  await server.ready();
  const running = textOf(server.callTool("write", { tag: "saved", ms: 30 }));
  const [first, second] = await Promise.all([server.close(), server.close()]);
  expect(await running).toBe("saved");
  expect(first.state).toBe("stopped");
  expect([second, await server.close()]).toEqual([first, first]);
  const late = [
    server.callTool("pid"),
    server.ready(),
    server.start(),
    server.restart(),
    server.subscribe("note://one", () => {}),
    server.setLogLevel("info"),
  ];
  for (const failure of await Promise.all(late.map(failureOf)))
    expect(failure).toMatchObject({ delivery: "not-sent", fault: { kind: "stopped" } });
  expect(await server.listTools()).toHaveLength(TOOL_NAMES.length);
  expect(peer.pids().map(isAlive)).toEqual([false]);
});

test("close is bounded, though a call hangs and the process is frozen", async () => {
  needsPosix("signals");
  const { server, peer } = started({ drainTimeout: 30, closeTimeout: 200 });
  const failure = failureOf(server.callTool("write", { tag: "stuck", hang: true }));
  await expect.poll(() => peer.runs("stuck")).toHaveLength(1);
  process.kill(server.status.pid, "SIGSTOP");
  expect((await server.close()).state).toBe("stopped");
  expect((await failure).delivery).toBe("unknown");
  await expect.poll(() => peer.pids().map(isAlive)).toEqual([false]);
});

test("await using closes it", async () => {
  const { server } = started();
  {
    await using held = server;
    await held.ready();
  }
  expect(server.status.state).toBe("stopped");
});
