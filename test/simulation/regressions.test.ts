import { describe, expect, test } from "vitest";
import { CLIENTS } from "./call.mjs";
import { simulate } from "./run.mjs";
import { scriptedServer } from "./scripted.mjs";

const HTTP = { transport: "http" };

function banProbes(server, bannedUntil = Infinity) {
  const { traits } = server.defaultPool.context;
  const banned = { ...traits.probeRecords.native, bannedUntil };
  traits.probeRecords = { native: banned, listing: banned };
}

describe("from inside a callback", () => {
  test("a stop wins over the start that is still reaching the instances", async () => {
    const { server, pass, states } = await scriptedServer({ instances: 3, enabled: false });
    const leave = server.onStatus(() => {
      leave();
      void server.stop();
    });
    void server.start();
    await pass(10_000);
    expect(states()).toEqual(["stopped", "stopped", "stopped"]);
  });

  test("a command does not make later listeners hear the statuses out of order", async () => {
    const { server, backend, pass } = await scriptedServer();
    const heard = [];
    server.onStatus(({ state }) => state === "backoff" && void server.stop());
    server.onStatus(({ state }) => heard.push(state));
    backend.open[0].exit(1);
    await pass(10_000);
    expect(heard).toEqual(["backoff", "stopping", "stopped"]);
  });

  test("a cancel during a close leaves no timer", async () => {
    const { world, fleet, call, pass } = await scriptedServer();
    call({ workMs: 60_000, onSettled: () => second.cancel() });
    const second = call({ workMs: 60_000 });
    void fleet.close();
    await pass(20_000);
    expect(world.supervisorTimers).toBe(0);
  });

  test("a new call does not take the slot that another has waited for", async () => {
    const { call, pass } = await scriptedServer({ maxConcurrent: 1 });
    let next = { sentAt: 0 };
    const onSettled = () => {
      next = call();
    };
    call({ onSettled });
    const waiting = call();
    await pass(1_000);
    expect(waiting.sentAt).toBeLessThan(next.sentAt);
  });

  test("a listener that throws does not keep the server from stopping", async () => {
    const { server, pass, states } = await scriptedServer({ instances: 2 });
    const leave = server.onStatus(() => {
      leave();
      throw new Error("A listener's own bug");
    });
    await expect(server.stop()).rejects.toThrow("A listener's own bug");
    await pass(10_000);
    expect(states()).toEqual(["stopped", "stopped"]);
  });
});

describe("commands", () => {
  test("a stop ends a rolling restart, even if a start follows", async () => {
    const { server, pass } = await scriptedServer({ instances: 2 });
    void server.restart();
    void server.stop();
    void server.start();
    await pass(60_000);
    expect(server.status.instances).toMatchObject([
      { state: "ready", epoch: 2 },
      { state: "ready", epoch: 2 },
    ]);
  });

  test("a client gets no instance of its own while the server is stopping", async () => {
    const { server, pass } = await scriptedServer({ isolation: "client" });
    void server.start();
    await pass(1_000);
    void server.stop();
    expect(server.poolFor(CLIENTS[0])).toMatchObject({ delivery: "not-sent", cause: { kind: "stopped" } });
  });

  test("a close that the machine sleeps through still waits for the process", async () => {
    const { world, fleet, backend, call, pass } = await scriptedServer();
    const [connection] = backend.open;
    const close = connection.close.bind(connection);
    connection.close = (graceful) => new Promise((gone) => world.after(100, () => gone(close(graceful))));
    call({ workMs: 60_000 });
    const goneAtClose = fleet.close().then(() => connection.gone);
    world.sleep(3_600_000);
    await pass(20_000);
    expect(await goneAtClose).toBe(true);
  });
});

describe("Retry-After", () => {
  async function throttled(settings) {
    const scripted = await scriptedServer(settings, HTTP);
    const { world, backend, call, pass } = scripted;
    call();
    await pass(200);
    backend.startOutage(429, 100, 1);
    Object.assign(backend, { retryAfters: [3_000], faultDelays: [1] });
    const refused = call();
    await pass(200);
    expect(refused.failure).toMatchObject({ delivery: "rejected", cause: { retryAfterMs: 3_000 } });
    expect(world.now).toBeLessThan(backend.throttledUntil);
    return scripted;
  }

  test.each([
    ["every instance", { instances: 2 }],
    ["a new client's own instance", { isolation: "client" }],
  ])("throttles %s", async (_, settings) => {
    const { backend, call, pass } = await throttled(settings);
    const delayed = call({ client: CLIENTS[1] });
    await pass(3_000);
    expect(delayed.sentAt ?? Infinity).toBeGreaterThanOrEqual(backend.throttledUntil);
    expect(delayed.answer ?? delayed.failure?.cause.retryAfterMs).toBeTruthy();
  });

  test("delays the start of a server that has gone idle meanwhile", async () => {
    const { backend, call, pass, states } = await throttled({ idleTimeout: 1_500, closeTimeout: 10 });
    await pass(1_500);
    expect(states()).toEqual(["idle"]);
    const delayed = call();
    await pass(500);
    expect(backend.open).toEqual([]);
    await pass(2_000);
    expect(delayed.answer).toBeDefined();
  });
});

describe("a call", () => {
  test("keeps to its own timeout while it waits to be replayed", async () => {
    const { world, backend, call, pass } = await scriptedServer();
    const deadline = world.now + 300;
    const read = call({ tool: "read", workMs: 60_000, timeout: 300 });
    await pass(50);
    backend.startOutage("slow-start", 60_000, 1);
    backend.open[0].exit(1);
    await pass(20_000);
    expect(read).toMatchObject({ settledAt: deadline, failure: { delivery: "unknown" } });
  });

  test("that progress has kept alive gets a real second try", async () => {
    const { backend, call, pass } = await scriptedServer({ closeTimeout: 10 });
    const read = call({ tool: "read", style: "reports", workMs: 9_000, timeout: 4_000 });
    await pass(6_100);
    backend.open[0].exit(1);
    await pass(20_000);
    expect(read).toMatchObject({ runs: 2, answer: {} });
  });

  test("is replayed when its response is cut after the connection has ended", async () => {
    const { backend, call, pass } = await scriptedServer({}, { ...HTTP, era: "modern" });
    const [first] = backend.open;
    const read = call({ tool: "read", workMs: 5_000 });
    await pass(100);
    backend.startOutage("down", 50, 1);
    call();
    await pass(2_000);
    first.reset();
    await pass(20_000);
    expect(read).toMatchObject({ runs: 2, answer: {} });
  });

  test("that a stop cuts short on an old session is told of the stop, not of the session", async () => {
    const { server, backend, call, pass } = await scriptedServer({}, HTTP);
    const slow = call({ workMs: 60_000 });
    await pass(100);
    backend.sessions.clear();
    call();
    await pass(1_000);
    void server.stop();
    await pass(20_000);
    expect(slow.failure).toMatchObject({ delivery: "unknown", cause: { budget: "drainTimeout" } });
  });

  test("that is cancelled just before its deadline still keeps its server request from other clients", async () => {
    const { backend, call, pass } = await scriptedServer({ callTimeout: 900 });
    const asking = call({ style: "asks", workMs: 1_000 });
    await pass(850);
    asking.cancel();
    const other = call({ client: CLIENTS[1], workMs: 500 });
    await pass(1_000);
    expect(backend.connections).toHaveLength(1);
    expect(other).toMatchObject({ serverRequests: [], answer: {} });
  });
});

test("a timed-out call's server request reaches no other client when a frozen server thaws", async () => {
  const { backend, call, pass } = await scriptedServer({ callTimeout: 1_000, probeTimeout: 60_000 });
  const [connection] = backend.open;
  call({ style: "asks", workMs: 500 });
  await pass(100);
  connection.freeze();
  await pass(5_500);
  const other = call({ client: CLIENTS[1], workMs: 500 });
  connection.thaw();
  await pass(1_000);
  expect(other).toMatchObject({ serverRequests: [], answer: {} });
});

test.each([undefined, 600])(
  "a frozen server can't hide behind calls that find its pipe full (timeout %s)",
  async (timeout) => {
    const { backend, call, pass } = await scriptedServer({ callTimeout: 1_000, probeInterval: 500, probeTimeout: 500 });
    const [connection] = backend.open;
    connection.freeze();
    connection.stdinFull = true;
    for (let sent = 0; sent < 30; sent++) {
      call({ timeout });
      await pass(400);
    }
    expect(connection.closed).toBe(true);
  },
);

test("one instance's missed ping does not evict it because another has since proven the listing", async () => {
  const { backend, pass } = await scriptedServer({ instances: 3, probeMisses: 1 }, { onPing: "ignore" });
  await pass(120_000);
  expect(backend.connections).toHaveLength(3);
});

test("a lost session is noticed without a call, though the server always answers ping with the same error", async () => {
  const { backend, pass } = await scriptedServer({}, { ...HTTP, onPing: "err", lostSessionStatus: 200 });
  await pass(20_000);
  backend.sessions.clear();
  await pass(90_000);
  expect(backend.open.map(({ isHealthy }) => isHealthy)).toEqual([true]);
});

test("a session that was lost before it ever listed is renewed, though ping is banned", async () => {
  const { server, backend, pass } = await scriptedServer({}, { ...HTTP, lostSessionStatus: 200 });
  const { context, best } = server.defaultPool;
  const { probeRecords } = context.traits;
  context.traits.probeRecords = { ...probeRecords, native: { ...probeRecords.native, bannedUntil: Infinity } };
  best.ready.rpc.dispatched.clear();
  backend.sessions.clear();
  await pass(20_000);
  expect(backend.open.map(({ isHealthy }) => isHealthy)).toEqual([true]);
});

test.each([65_529, 73_950])("seed %i: one ignored ping does not cost a throttling server its session", async (seed) => {
  expect((await simulate(seed)).violation).toBeUndefined();
});

test("a server that has given a session is waited for, however slowly it answers initialize", async () => {
  const { world, server, backend, pass, states } = await scriptedServer({}, HTTP);
  await Promise.all([server.stop(), pass(1_000)]);
  // Only a server whose era is unknown is tried in the other.
  server.defaultPool.context.traits.eras = {};
  void server.start();
  await world.runUntil(() => backend.open[0]?.hasSession, 1_000);
  const [connection] = backend.open;
  connection.freeze();
  await pass(12_000);
  connection.thaw();
  await pass(1_000);
  expect([states(), Boolean(connection.closed)]).toEqual([["ready"], false]);
});

test("a stopped process is replaced while both probes are banned", async () => {
  const { server, backend, pass } = await scriptedServer();
  banProbes(server);
  const [connection] = backend.open;
  connection.halt("stopped");
  await pass(15_000);
  expect(connection.closed).toBe(true);
});

test("a session is deleted, and not taken for lost, if the attempt to resume it gets a 403", async () => {
  const { world, backend, pass, states } = await scriptedServer({}, HTTP);
  backend.startOutage("down", Infinity, 1);
  await world.runUntil(() => states()[0] === "backoff", 60_000);
  backend.startOutage(403, Infinity, 1);
  await world.runUntil(() => [...backend.faults.values()].some(({ status }) => status === 403), 60_000);
  backend.endOutage();
  await pass(10_000);
  expect([states(), backend.sessions.size]).toEqual([["ready"], 1]);
});

test("a cancelled call holds up no other while both probes are banned", async () => {
  const { server, call, pass } = await scriptedServer();
  banProbes(server);
  const slow = call({ workMs: 60_000 });
  await pass(1_000);
  slow.cancel();
  const next = call();
  await pass(100);
  expect(next.answer).toBeDefined();
});

test.each([Infinity, 15_000])(
  "an idle stop waits for an abandoned write if probes are banned for %d ms",
  async (ms) => {
    const { world, server, call, pass, states } = await scriptedServer(
      { idleTimeout: 5_000 },
      { singleThreaded: true },
    );
    banProbes(server, world.now + ms);
    const write = call({ workMs: 40_000 });
    await pass(1_000);
    write.cancel();
    await pass(38_000);
    expect(states()).toEqual(["ready"]);
    await pass(10_000);
    expect(states()).toEqual(["idle"]);
  },
);

test("a cancelled call that later answers have disproved holds up nothing once a ban on probes ends", async () => {
  const { world, server, call, pass } = await scriptedServer({}, { singleThreaded: true });
  banProbes(server, world.now + 10_000);
  const cancelled = call({ workMs: 2_000 });
  await pass(1_000);
  cancelled.cancel();
  const answered = call();
  await pass(4_000);
  expect(answered.answer).toBeDefined();
  call({ workMs: 40_000 });
  await pass(8_000);
  const [next, madeAt] = [call(), world.now];
  await pass(60_000);
  expect(next.sentAt - madeAt).toBeLessThan(100);
});
