// What a crash costs the other callers, and what they are told of it, on the simulation's clock and processes.
import { describe, expect, test } from "vitest";
import { decode } from "../../dist/protocol/json.js";
import { CLIENTS } from "./call.mjs";
import { scriptedServer } from "./scripted.mjs";

const [A, B] = CLIENTS;
const QUICK = { closeTimeout: 10 };
const POISON = { tool: "read", style: "crashes", workMs: 300 };

describe("a call that may have crashed its server", () => {
  test("is not replayed beside a write that has waited for the restart", async () => {
    const { server, call, pass } = await scriptedServer(QUICK);
    const poison = call(POISON);
    let write = {};
    const leave = server.onStatus(() => {
      leave();
      write = call({ client: B, workMs: 1_000 });
    });
    await pass(5_000);
    expect(poison).toMatchObject({ runs: 2, failure: { delivery: "unknown", cause: { kind: "exited" } } });
    expect(write).toMatchObject({ runs: 1, answer: {} });
  });

  test("is not replayed beside the reads that died with it", async () => {
    const { call, pass } = await scriptedServer(QUICK);
    const read = () => call({ tool: "read", client: B, workMs: 600 });
    const [before, poison, after] = [read(), call(POISON), read()];
    await pass(10_000);
    expect([before, poison, after]).toMatchObject([{ answer: {} }, { failure: {} }, { answer: {} }]);
  });

  test("is not replayed on another instance that is busy", async () => {
    const { call, pass } = await scriptedServer({ ...QUICK, instances: 2 });
    const write = call({ client: B, workMs: 5_000 });
    const poison = call(POISON);
    await pass(10_000);
    expect([write, poison]).toMatchObject([{ answer: {} }, { runs: 2 }]);
  });

  test("does not make fifty slow replays take fifty times as long", async () => {
    const { backend, call, pass } = await scriptedServer(QUICK);
    const reads = Array.from({ length: 50 }, () => call({ tool: "read", workMs: 3_000 }));
    await pass(1_000);
    backend.open[0].exit(null);
    await pass(9_000);
    expect(reads.filter(({ answer }) => answer)).toHaveLength(50);
  });

  test("has company again once it has far outlived its first send", async () => {
    const { backend, call, pass } = await scriptedServer(QUICK);
    const slow = call({ tool: "read", workMs: 20_000 });
    await pass(1_000);
    backend.open[0].exit(null);
    await pass(1_000);
    const other = call({ client: B });
    await pass(5_000);
    expect([other.answer, slow.answer]).toEqual([expect.anything(), undefined]);
    await pass(20_000);
    expect(slow.answer).toBeDefined();
  });

  test.each([false, true])("that is slow to crash gives way after 30 s, if another call waits: %s", async (waits) => {
    const { backend, call, pass } = await scriptedServer(QUICK);
    const slow = call({ tool: "read", workMs: 100_000 });
    await pass(90_000);
    backend.open[0].exit(null);
    await pass(1_000);
    const other = waits && call({ client: B });
    await pass(31_000);
    if (other) expect([other, slow]).toMatchObject([{ answer: {} }, { failure: { cause: { signal: "SIGKILL" } } }]);
    await pass(100_000);
    expect(slow.answer === undefined).toBe(waits);
  });

  test.each(["read", "write"])("never puts the server into backoff, however often a %s is made", async (tool) => {
    const { server, call, pass } = await scriptedServer({ ...QUICK, maxFailures: 3 });
    for (let round = 0; round < 12; round++) {
      call({ ...POISON, tool });
      await pass(1_500);
      expect(server.status).toMatchObject({ state: "ready", failures: 1 });
    }
  });

  test("does not excuse a server that dies under calls which otherwise work", async () => {
    const { server, backend, call, pass } = await scriptedServer({ ...QUICK, maxFailures: 3 });
    for (let round = 0; round < 3; round++) {
      call();
      await pass(100);
      call({ workMs: 1_000 });
      backend.open[0].exit(1);
      await pass(1_000);
    }
    expect(server.status.state).toBe("parked");
  });
});

describe("the restart notice", () => {
  async function used(settings, behaviour) {
    const scripted = await scriptedServer({ ...QUICK, ...settings }, behaviour);
    async function result(options) {
      const made = scripted.call({ showsNotices: true, ...options });
      await scripted.pass(2_000);
      const { content, _meta } = decode(made.answer.result.json);
      return { texts: content.map(({ text }) => text), restart: _meta?.["upkeep/restarted"] };
    }
    expect(await result({ client: A })).toEqual({ texts: [] });
    return { ...scripted, result };
  }

  test("reaches a client of the old process once, and no other client", async () => {
    const { backend, server, pass, result } = await used();
    backend.open[0].exit(1);
    await pass(1_000);
    const { cause } = server.status;
    expect(await result({ client: B })).toEqual({ texts: [] });
    expect(await result({ client: A })).toEqual({
      texts: [expect.stringContaining('"one" has restarted')],
      restart: { server: "one", at: cause.at, cause },
    });
    expect(await result({ client: A })).toEqual({ texts: [] });
  });

  test("comes with a replayed read", async () => {
    const { world, backend, result } = await used();
    world.after(100, () => backend.open[0].exit(1));
    expect((await result({ client: B, tool: "read", workMs: 500 })).restart.cause.kind).toBe("exited");
  });

  test("names the fault that ended the process, and not a start that failed since", async () => {
    const { backend, pass, result } = await used({ backoff: { initial: 100, max: 100 } });
    backend.open[0].exit(null);
    backend.startOutage("crash-loop", 300, 1);
    await pass(5_000);
    expect((await result()).restart.cause).toMatchObject({ signal: "SIGKILL", epoch: 1 });
  });

  test.each([
    ["a requested restart", {}, ({ server }) => void server.restart(), "on request"],
    ["an idle stop", { idleTimeout: 3_000 }, () => {}, "idle"],
  ])("follows %s", async (_, settings, act, words) => {
    const scripted = await used(settings);
    act(scripted);
    await scripted.pass(5_000);
    expect((await scripted.result()).restart.cause).toMatchObject({
      kind: "stopped",
      message: expect.stringContaining(words),
    });
  });

  test.each([
    ["restartNotice is false", { restartNotice: false }, {}],
    ["the caller is a program", {}, { showsNotices: false }],
  ])("has no text if %s", async (_, settings, options) => {
    const { backend, pass, result } = await used(settings);
    backend.open[0].exit(1);
    await pass(1_000);
    expect(await result(options)).toEqual({ texts: [], restart: expect.anything() });
  });

  test("follows a lost HTTP session", async () => {
    const { backend, result } = await used({}, { transport: "http" });
    backend.sessions.clear();
    expect((await result()).texts).toEqual([expect.stringContaining("has a new session")]);
  });

  test.each(["legacy", "modern"])("does not follow an outage that a %s HTTP server's state outlives", async (era) => {
    const { server, backend, pass, result } = await used({}, { transport: "http", era });
    backend.startOutage("down", 20_000, 1);
    await pass(60_000);
    expect(server.status.epoch).toBeGreaterThan(1);
    expect(await result()).toEqual({ texts: [] });
  });
});

test.each([
  ["of the same user that has left", { user: "u", presence: { hasLeft: true } }, 1],
  ["of the same user that is still there", { user: "u", presence: { hasLeft: false } }, 0],
  ["of another user", { user: "v", presence: { hasLeft: true } }, 0],
])("after a call was cancelled by a client %s, another is asked only if that is safe", async (_, first, asked) => {
  const { call, pass } = await scriptedServer();
  const cancelled = call({ client: { ...A, ...first }, workMs: 60_000 });
  await pass(100);
  cancelled.cancel();
  const asking = call({ client: { ...B, user: "u" }, style: "asks" });
  await pass(1_000);
  expect(asking.serverRequests).toHaveLength(asked);
});
