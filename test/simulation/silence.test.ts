// The rules for a silent server, with default timers, on the simulation's clock and processes.
import { describe, expect, test, vi } from "vitest";
import { CLIENTS } from "./call.mjs";
import { scriptedServer } from "./scripted.mjs";

const SECOND = 1_000;
const MINUTE = 60 * SECOND;
const BLOCKING = { singleThreaded: true };
const [, B] = CLIENTS;

describe("a server that is silent under a wanted call", () => {
  test("shows it within 25 s, holds new calls past waitTimeout, and keeps its process", async () => {
    const { server, backend, call, pass } = await scriptedServer({}, BLOCKING);
    const long = call({ workMs: 2 * MINUTE });
    await pass(19 * SECOND);
    expect(server.status.silentSince).toBeUndefined();
    await pass(2 * SECOND);
    expect(server.status).toMatchObject({ state: "ready", silentSince: expect.stringMatching(/^2030-01-01T00:00:00/) });
    const behind = call({ client: B });
    await pass(90 * SECOND);
    expect([behind.sentAt, behind.failure]).toEqual([undefined, undefined]);
    await pass(10 * SECOND);
    expect([long, behind]).toMatchObject([{ answer: {} }, { answer: {} }]);
    expect([backend.connections.length, server.status.silentSince, server.status.cause]).toEqual([
      1,
      undefined,
      undefined,
    ]);
  });

  test("is sent one probe, which is no untried ping", async () => {
    const { backend, call, pass } = await scriptedServer({}, { ...BLOCKING, onPing: "exit" });
    const [connection] = backend.open;
    const methods = [];
    const request = connection.request.bind(connection);
    connection.request = (id, json) => methods.push(JSON.parse(json).method) && request(id, json);
    call({ workMs: 4 * MINUTE });
    await pass(4 * MINUTE);
    expect(methods).toEqual(["tools/call", "tools/list"]);
  });

  test("finishes a long write, though another caller's read has timed out and a third waits", async () => {
    const overrides = new Map([["read", { callTimeout: 10 * SECOND }]]);
    const { backend, call, pass } = await scriptedServer({ tools: { exclude: [], overrides } }, BLOCKING);
    const write = call({ workMs: 4 * MINUTE, client: B });
    const read = call({ tool: "read" });
    await pass(30 * SECOND);
    const third = call();
    await pass(4 * MINUTE);
    expect([read, write, third]).toMatchObject([{ failure: { delivery: "unknown" } }, { answer: {} }, { answer: {} }]);
    expect(backend.connections).toHaveLength(1);
  });

  test("fails a held call as not sent, after its callTimeout", async () => {
    const overrides = new Map([["read", { callTimeout: MINUTE }]]);
    const { world, call, pass } = await scriptedServer({ tools: { exclude: [], overrides } });
    call({ style: "deadlocks" });
    await pass(30 * SECOND);
    const dueAt = world.now + MINUTE;
    const held = call({ tool: "read" });
    await pass(2 * MINUTE);
    const cause = { budget: "callTimeout", hint: expect.stringContaining("frozen") };
    expect(held).toMatchObject({ settledAt: dueAt, failure: { delivery: "not-sent", cause } });
  });

  test("leaves new calls to another instance", async () => {
    const { server, call, pass } = await scriptedServer({ instances: 2 });
    const frozen = call({ style: "deadlocks" });
    await pass(25 * SECOND);
    const others = [call(), call(), call()];
    await pass(SECOND);
    expect(others.map(({ answer, pid }) => answer && pid !== frozen.pid)).toEqual([true, true, true]);
    expect(server.status.silentSince).toBeUndefined();
    expect(server.status.instances.filter(({ silentSince }) => silentSince)).toHaveLength(1);
  });

  test("is not probed while it waits for a client's answer", async () => {
    const { backend, call, pass } = await scriptedServer();
    const asking = call({ style: "asks" });
    await pass(SECOND);
    const [connection] = backend.open;
    connection.request = () => expect.unreachable("A probe was sent");
    await pass(MINUTE);
    expect(asking.serverRequests).toHaveLength(1);
  });
});

test.each([
  ["a frozen server", 5 * MINUTE, "deadlocks", false],
  ["a frozen server", 2 * SECOND, "deadlocks", false],
  ["a slow tool", 5 * MINUTE, "plain", true],
  ["a slow tool", 2 * SECOND, "plain", true],
])("the hint for %s after a callTimeout of %i ms", async (_, callTimeout, style, namesTimeout) => {
  const { call, pass } = await scriptedServer({ callTimeout });
  const late = call({ style, workMs: 10 * MINUTE });
  await pass(callTimeout);
  expect(late.failure.cause.hint.includes("callTimeout")).toBe(namesTimeout);
});

describe("a server that only abandoned calls hold", () => {
  test.each([
    ["before the silence shows", 2 * SECOND],
    ["after it", MINUTE],
  ])("is replaced for a call that comes %s", async (_, cancelAfter) => {
    const { world, server, backend, call, pass } = await scriptedServer();
    const frozenAt = world.now;
    const frozen = call({ tool: "read", style: "deadlocks" });
    await pass(cancelAfter);
    frozen.cancel();
    const next = call({ client: B });
    await pass(30 * SECOND);
    expect(next).toMatchObject({ answer: {}, pid: 2, runs: 1 });
    expect(next.settledAt).toBeLessThan(Math.max(frozenAt + 20 * SECOND, frozenAt + cancelAfter) + 7 * SECOND);
    expect(server.status.cause).toMatchObject({ kind: "unresponsive", silentSince: expect.any(String) });
    expect(backend.connections[0].gone).toBe(true);
  });

  test("is replaced at once however often, since that call is no reason to keep it from others", async () => {
    const { call, pass } = await scriptedServer();
    for (let pid = 2; pid < 12; pid++) {
      const frozen = call({ tool: "read", style: "deadlocks" });
      await pass(SECOND);
      frozen.cancel();
      const next = call({ client: B });
      await pass(25 * SECOND);
      expect(next).toMatchObject({ answer: {}, pid });
    }
  });

  test.each([
    ["finishes a write", { workMs: MINUTE }, BLOCKING, false, MINUTE],
    ["finishes a write beside its successor", { workMs: MINUTE }, BLOCKING, true, MINUTE],
    ["gives a write its deadline", { style: "deadlocks" }, {}, false, 5 * MINUTE],
    ["waits for no read", { tool: "read", workMs: MINUTE }, BLOCKING, false, 6 * SECOND],
    ["waits for no write if it answers probes", { workMs: MINUTE }, {}, false, 6 * SECOND],
  ])("%s before it stops for being idle", async (_, cancelled, behaviour, isReplaced, stopsAfter) => {
    const { server, backend, call, pass } = await scriptedServer(
      { idleTimeout: 5 * SECOND, closeTimeout: 10 },
      behaviour,
    );
    const made = call(cancelled);
    await pass(SECOND);
    made.cancel();
    if (isReplaced) call();
    await pass(stopsAfter - 2 * SECOND);
    expect(backend.connections[0].closed).toBe(false);
    await pass(4 * SECOND);
    expect(server.status.state).toBe("idle");
  });

  test("keeps its state if the cancelled call blocks it only briefly", async () => {
    const { call, pass } = await scriptedServer({}, BLOCKING);
    await pass(13 * SECOND);
    const brief = call({ tool: "read", workMs: 15 * SECOND });
    await pass(SECOND);
    brief.cancel();
    const next = call();
    await pass(20 * SECOND);
    expect(next).toMatchObject({ answer: {}, pid: 1 });
  });

  test("takes the next call at once if it is not blocked", async () => {
    const { world, call, pass } = await scriptedServer();
    const slow = call({ workMs: MINUTE });
    await pass(SECOND);
    slow.cancel();
    const [from, next] = [world.now, call()];
    await pass(SECOND);
    expect(next.sentAt - from).toBeLessThan(20);
  });

  test("is probed at once where other instances take its calls, so that it is soon back in use", async () => {
    const { call, pass } = await scriptedServer({ instances: 2 });
    const slow = call({ workMs: MINUTE });
    await pass(SECOND);
    slow.cancel();
    await pass(100);
    const next = call();
    await pass(100);
    expect(next.pid).toBe(slow.pid);
  });

  test("is left alone until their deadlines while nobody waits", async () => {
    const { server, call, pass } = await scriptedServer();
    const frozen = call({ style: "deadlocks" });
    await pass(SECOND);
    frozen.cancel();
    await pass(5 * MINUTE - 2 * SECOND);
    expect(server.status.epoch).toBe(1);
    await pass(20 * SECOND);
    expect(server.status).toMatchObject({ epoch: 2, cause: { kind: "unresponsive" } });
  });

  async function replacedUnderWrite(write) {
    const scripted = await scriptedServer({ closeTimeout: 10 }, BLOCKING);
    const cancelled = scripted.call(write);
    await scripted.pass(30 * SECOND);
    cancelled.cancel();
    return { ...scripted, old: scripted.backend.connections[0] };
  }

  test.each([
    ["has answered", { workMs: MINUTE }, MINUTE],
    ["is past its deadline", { style: "deadlocks" }, 5 * MINUTE],
  ])("runs on beside its successor until its write %s", async (_, write, endsAfter) => {
    const { old, call, pass } = await replacedUnderWrite(write);
    const next = call();
    await pass(endsAfter - 31 * SECOND);
    expect([next.pid, old.closed]).toEqual([2, false]);
    await pass(2 * SECOND);
    expect(old.gone).toBe(true);
  });

  test("is ended if its successor can't start beside it, and the waiting call is still served", async () => {
    const { backend, old, call, pass } = await replacedUnderWrite({ style: "deadlocks" });
    backend.drawFault = () => (old.gone ? undefined : "no-spawn");
    backend.world.random.pick = (choices) => (choices.includes("EAGAIN") ? "EAGAIN" : choices[0]);
    const next = call();
    await pass(2 * SECOND);
    expect([old.gone, next.pid]).toEqual([true, 3]);
  });

  test("ends with the fleet", async () => {
    const { world, fleet, old, call, pass } = await replacedUnderWrite({ style: "deadlocks" });
    call();
    await pass(SECOND);
    void fleet.close();
    await pass(SECOND);
    expect([old.gone, world.supervisorTimers]).toEqual([true, 0]);
  });
});

describe("a silent server with no call", () => {
  test("is replaced after probeMisses, and its frozen time is not uptime", async () => {
    const { server, backend, pass } = await scriptedServer({
      closeTimeout: 10,
      backoff: { initial: 5_000, max: 5_000 },
    });
    backend.open[0].exit(1);
    await pass(SECOND);
    backend.open[0].freeze();
    await pass(28 * SECOND);
    expect(server.status).toMatchObject({ state: "ready", epoch: 2 });
    await pass(2 * SECOND);
    expect(server.status).toMatchObject({ state: "backoff", failures: 2, cause: { kind: "unresponsive", misses: 3 } });
  });

  const writesToStderr = ({ world, process }) => {
    for (let at = 0; at < 10 * MINUTE; at += 2 * SECOND) world.after(at, () => process.stderrBytes++);
  };

  test.each([
    ["uses CPU", "always", ({ process }) => process.burnCpu(Infinity)],
    ["uses CPU, as ps reports it", "when-asked", ({ process }) => process.burnCpu(Infinity)],
    ["writes to stderr", "never", writesToStderr],
  ])("gets callTimeout if it %s", async (_, systemReports, work) => {
    const { server, backend, pass } = await scriptedServer({}, { systemReports });
    backend.open[0].freeze();
    work(backend.open[0]);
    await pass(5 * MINUTE - 2 * SECOND);
    expect(server.status).toMatchObject({ epoch: 1, silentSince: expect.any(String) });
    await pass(20 * SECOND);
    expect(server.status).toMatchObject({ epoch: 2, cause: { hint: expect.stringContaining("endless loop") } });
  });

  test("finishes its work even with a single probe to miss, and then serves who has waited", async () => {
    const { backend, call, pass } = await scriptedServer({ probeInterval: 300, probeTimeout: 300, probeMisses: 1 });
    backend.open[0].peer.index(90 * SECOND);
    await pass(5 * SECOND);
    const waiting = call();
    await pass(90 * SECOND);
    expect(waiting).toMatchObject({ answer: {}, pid: 1 });
  });

  test("is not blamed for a probe that the machine slept through", async () => {
    const { world, server, backend, pass } = await scriptedServer();
    backend.open[0].freeze();
    await pass(26 * SECOND);
    world.sleep(60 * MINUTE);
    await pass(SECOND);
    expect(server.status).toMatchObject({ state: "ready", epoch: 1 });
    await pass(5 * SECOND);
    expect(server.status.cause).toMatchObject({ kind: "unresponsive", misses: 3 });
  });
});

describe("a stopped process", () => {
  test.each([false, true])("is replaced within 10 s, with calls: %s", async (hasCalls) => {
    const { server, backend, call, pass } = await scriptedServer({ closeTimeout: 10 });
    const write = hasCalls && call({ workMs: MINUTE });
    await pass(1_501);
    backend.open[0].halt("stopped");
    await pass(8 * SECOND);
    expect(server.status).toMatchObject({ state: "ready", epoch: 2, cause: { kind: "unresponsive" } });
    if (write) expect(write.failure).toMatchObject({ delivery: "unknown", cause: { kind: "unresponsive" } });
  });

  test("is kept if it is resumed within 5 s", async () => {
    const { server, backend, pass } = await scriptedServer();
    for (let round = 0; round < 5; round++) {
      backend.open[0].halt("stopped");
      await pass(4_900);
      backend.open[0].thaw();
      await pass(300);
    }
    expect(server.status.epoch).toBe(1);
  });

  test("is kept if it is only a launcher or a helper, and the server answers", async () => {
    const { server, backend, pass } = await scriptedServer();
    const [connection] = backend.open;
    const request = vi.spyOn(connection, "request");
    connection.process.halted = "stopped";
    await pass(MINUTE);
    expect(server.status.epoch).toBe(1);
    expect(request.mock.calls.length).toBeLessThanOrEqual(31);
  });

  test("is kept for as long as a debugger holds it", async () => {
    const { server, backend, call, pass } = await scriptedServer();
    backend.open[0].halt("debugged");
    call().cancel();
    call();
    await pass(20 * MINUTE);
    expect(server.status).toMatchObject({ epoch: 1, silentSince: expect.any(String) });
  });
});

test.each([
  [true, ["initialize"]],
  [false, ["initialize", "server/discover"]],
])("a legacy server that is slow to start, and uses CPU meanwhile: %s, is sent %j", async (works, sent) => {
  const { server, backend, pass } = await scriptedServer({ lazy: true, enabled: false });
  const methods = [];
  const connect = backend.connect.bind(backend);
  backend.connect = (events) => {
    const connection = connect(events);
    connection.request = (_, json) => methods.push(JSON.parse(json).method);
    if (works) connection.process.burnCpu(Infinity);
    return connection;
  };
  void server.start();
  await pass(20 * SECOND);
  expect(methods).toEqual(sent);
});
