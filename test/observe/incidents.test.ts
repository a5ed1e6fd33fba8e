import { expect, test } from "vitest";
import { History } from "../../src/history/history.ts";
import { BUCKET_MS, Traffic } from "../../src/history/traffic.ts";
import { availability } from "../../web/data/timeline.ts";
import {
  CLIENT,
  eventually,
  MINUTE,
  readyHttp,
  readyStdio,
  refusing,
  SECOND,
  supervise,
} from "../supervisor/harness.ts";
import { needsPosix } from "../support/posix.ts";
import { scriptedHttp, scriptedStdio } from "../support/scripted.ts";

function watched(supervised, storage) {
  const observer = new History(supervised.fleet, storage);
  const history = () => observer.read("one");
  return { ...supervised, observer, history, incidents: async () => (await history()).incidents };
}

test("a crash is one incident, with the calls that it cost and those that were saved", async () => {
  needsPosix("signals");
  const { call, begins, signal, server, peer, reaches, clock, history } = watched(await readyStdio());
  const { pid } = server.status;
  const [read, write] = [call("read", { tag: "r", hangOn: pid }), call("write", { tag: "w", hangOn: pid })];
  await Promise.all([begins("r"), begins("w")]);
  peer.rescript({ exitCode: 4 });
  signal("SIGKILL");
  await reaches({ state: "backoff", failures: 2 });
  const waiting = call("write");
  expect((await history()).incidents).toMatchObject([{ outcome: "open", callsFailed: 1 }]);

  peer.rescript({});
  await clock.advance(250);
  await Promise.all([read, write, waiting]);
  const { incidents, calls } = await history();
  expect(incidents).toMatchObject([
    {
      outcome: "recovered",
      cause: { kind: "exited", signal: "SIGKILL" },
      lastCause: { exitCode: 4 },
      durationMs: 250,
      faults: 2,
      attempts: 2,
      callsFailed: 1,
      failedCalls: [{ name: "write", outcome: "failed", kind: "exited" }],
      callsSavedByWaiting: 1,
      callsSavedByReplay: 1,
    },
  ]);
  expect(calls.map(({ name, outcome, savedBy, kind }) => [name, outcome, savedBy ?? kind]).sort()).toEqual([
    ["read", "ok", "replay"],
    ["write", "failed", "exited"],
    ["write", "ok", "waiting"],
  ]);
});

test("a fault within stableAfter reopens the incident, and a later one begins another", async () => {
  const { signal, reaches, clock, incidents, observer } = watched(await readyStdio({}, { backoff: { initial: 1 } }));
  const crash = async (epoch) => {
    signal("SIGKILL");
    await eventually(async () => {
      await clock.advance(1);
      return observer.fleet.get("one").status;
    }).toMatchObject({ state: "ready", epoch });
  };
  await crash(2);
  await crash(3);
  expect(await incidents()).toMatchObject([{ outcome: "recovered", faults: 2, attempts: 2 }]);
  await clock.advance(11 * SECOND);
  await crash(4);
  expect(await incidents()).toMatchObject([{ faults: 1 }, { faults: 2 }]);
  await reaches("ready");
  const states = observer.recorders[0].overview.segments.map(({ state }) => state);
  expect(states.slice(0, 4)).toEqual(["ready", "backoff", "starting", "ready"]);
});

test("a fault that the connection outlives ends at the next answer, or else after stableAfter without a fault", async () => {
  const { call, clock, incidents } = watched(await readyHttp({ intercept: refusing({ bad: [413] }) }));
  await call("write", { tag: "bad" });
  expect(await incidents()).toMatchObject([{ outcome: "open", attempts: 0, callsFailed: 1 }]);
  await call("write");
  expect(await incidents()).toMatchObject([{ outcome: "recovered" }]);
  await call("write", { tag: "bad" });
  await clock.advance(10 * SECOND);
  expect(await incidents()).toMatchObject([{ outcome: "recovered", faults: 2, callsFailed: 2, durationMs: 0 }]);
});

test("a restart that fails beside the old process is one incident, until a new process has taken over", async () => {
  const { call, server, peer, clock, incidents } = watched(await readyStdio({}, { overlap: true }));
  const { pid } = server.status;
  peer.rescript({ exitCode: 4 });
  for (const faults of [1, 2]) {
    await server.restart();
    expect(await call("read")).toHaveProperty("text");
    await clock.advance(11 * SECOND);
    expect(server.status).toMatchObject({ pid, restartFailed: true });
    expect(await incidents()).toMatchObject([{ outcome: "open", faults, callsFailed: 0 }]);
  }
  peer.rescript({});
  const restarted = server.restart();
  expect(server.status.restartFailed).toBe(true);
  expect(await incidents()).toMatchObject([{ outcome: "open" }]);
  await restarted;
  expect(await incidents()).toMatchObject([{ outcome: "recovered", faults: 2 }]);
});

test("a failed restart's incident ends when its client leaves, though another's instance has the same epoch", async () => {
  const settings = { overlap: true, isolation: "client" };
  const { server, peer, reaches, incidents } = watched(await supervise(scriptedStdio(), settings));
  const join = (id) => server.poolFor({ ...CLIENT, id }).command("start");
  join("leaves");
  await reaches({ instances: [{ state: "ready", epoch: 1 }] });
  peer.rescript({ exitCode: 4 });
  await server.restart();
  peer.rescript({});
  join("stays");
  await reaches({ instances: [{ restartFailed: true }, { state: "ready", epoch: 1 }] });
  expect(await incidents()).toMatchObject([{ outcome: "open" }]);
  server.release("leaves");
  await eventually(incidents).toMatchObject([{ outcome: "recovered" }]);
});

test("after a 503, neither time, a probe nor a tool's error ends an incident, but a call that succeeds does", async () => {
  const { call, clock, incidents, receives } = watched(await readyHttp({ intercept: refusing({ bad: [503] }) }));
  await call("write", { tag: "bad" });
  await receives("ping");
  await call("complain");
  await clock.advance(14 * SECOND);
  expect(await incidents()).toMatchObject([{ outcome: "open" }]);
  await call("write");
  expect(await incidents()).toMatchObject([{ outcome: "recovered", durationMs: 14 * SECOND }]);
});

test("a server that fails its calls has one incident, and is down, from the first of them until one succeeds", async () => {
  const { call, clock, server, incidents, observer } = watched(await readyHttp({}, { probeInterval: "1h" }));
  await clock.advance(SECOND);
  const startedAt = new Date(clock.date()).toISOString();
  for (let count = 0; count < 10; count++) {
    await call("complain");
    await clock.advance(SECOND);
  }
  await server.restart();
  await clock.advance(50 * SECOND);
  expect(await incidents()).toMatchObject([{ outcome: "open", startedAt, cause: { kind: "unhealthy" } }]);
  await call("refuse");
  await call("write");
  expect(await incidents()).toMatchObject([{ outcome: "recovered", durationMs: MINUTE, callsFailed: 11 }]);
  expect((await incidents())[0].failedCalls.map(({ name }) => name)).toEqual([...Array(10).fill("complain"), "refuse"]);
  const { segments } = observer.recorders[0].overview;
  expect(segments[1]).toEqual({ state: "ready", from: startedAt, down: true });
  expect(availability(segments, { now: clock.date(), uptimeMs: 2 * MINUTE })).toBe(1 / 61);
});

test("a server that hangs in its handshake is down from the start of that attempt", async () => {
  const peer = await scriptedHttp({ ignore: ["initialize"] });
  const { clock, receives, reaches, incidents, observer } = watched(
    await supervise(peer, { era: "legacy", startTimeout: "5s", maxFailures: 1 }),
  );
  await receives("initialize");
  await clock.advance(5 * SECOND);
  await reaches("parked");
  expect(await incidents()).toMatchObject([{ outcome: "open", durationMs: 5 * SECOND }]);
  expect(observer.recorders[0].overview.segments).toMatchObject([
    { state: "starting", down: true },
    { state: "parked" },
  ]);
});

test("a stop ends an incident; a restart, a tool's error and a cancelled call begin none", async () => {
  const { call, server, peer, signal, reaches, history } = watched(await readyStdio({}, { maxFailures: 1 }));
  await server.restart();
  await Promise.all([call("complain"), call("refuse")]);
  call("write", { hang: true }).cancel();
  expect(await history()).toMatchObject({
    incidents: [],
    calls: [{ outcome: "cancelled" }, { outcome: "error" }, { outcome: "error" }],
  });
  peer.rescript({ exitCode: 1 });
  signal("SIGKILL");
  await reaches("parked");
  await server.stop();
  expect((await history()).incidents).toMatchObject([{ outcome: "stopped" }]);
});

test("calls are saved in batches, only the last 100, and nothing is written while nothing happens", async () => {
  const saves = [];
  const stores = { calls: { save: async (_, calls) => void saves.push(calls.length) } };
  const { call, clock } = watched(await readyStdio({}, { probeInterval: "1h" }), { run: "run", stores });
  const timers = () => clock.pendingTimers;
  await Promise.all(Array.from({ length: 130 }, () => call("echo")));
  const [before, savesBefore] = [timers(), saves.length];
  await clock.advance(MINUTE);
  expect([savesBefore, saves, timers()]).toEqual([0, [100], before - 1]);
});

test("the calls of all processes can be read, beyond the last 100", async () => {
  const others = Array.from({ length: 150 }, (_, at) => ({ at: new Date(at).toISOString() }));
  const stores = { incidents: { list: async () => [] }, calls: { listOthers: async () => others } };
  const { history, observer } = watched(await readyHttp(), { run: "run", stores });
  expect((await history()).calls).toHaveLength(100);
  expect((await observer.read("one", { allCalls: true })).calls).toHaveLength(150);
});

test("the calls that led up to a fault are saved with its incident", async () => {
  const saved = [];
  const stores = {
    incidents: { save: async () => {} },
    calls: { save: async (_, calls) => void saved.push(...calls) },
  };
  const { call, signal, reaches, clock } = watched(await readyStdio(), { run: "run", stores });
  await call("echo");
  signal("SIGKILL");
  await reaches({ state: "ready", epoch: 2 });
  await clock.advance(SECOND / 2);
  await eventually(() => saved).toMatchObject([{ name: "echo" }]);
});

test("a store that fails is reported once, and gets the incident later", async () => {
  const saved = [];
  let isFull = true;
  const save = async (incident) => (isFull ? Promise.reject(new Error("full")) : void saved.push(incident.outcome));
  const storage = { run: "run", stores: { incidents: { save } } };
  const { signal, reaches, clock, observer, logged } = watched(await readyStdio(), storage);
  signal("SIGKILL");
  await reaches({ state: "ready", epoch: 2 });
  await clock.advance(SECOND);
  isFull = false;
  await observer.close();
  expect(saved).toEqual(["recovered"]);
  expect(logged("warn").filter(({ message }) => message.startsWith("History"))).toHaveLength(1);
});

test("buckets are bounded, and their percentiles are within a tenth", () => {
  const traffic = new Traffic();
  for (let bucket = 0; bucket < 500; bucket++)
    for (let ms = 1; ms <= 100; ms++) traffic.add(bucket * BUCKET_MS, ms, ms % 10 ? "ok" : "error");
  const buckets = traffic.buckets(499 * BUCKET_MS);
  expect(buckets).toHaveLength(180);
  expect(buckets.at(-1)).toMatchObject({ calls: 100, errors: 10 });
  expect(Math.abs(buckets[0].p50Ms / 50 - 1)).toBeLessThan(0.1);
  expect(Math.abs(buckets[0].p95Ms / 95 - 1)).toBeLessThan(0.1);
  expect(traffic.buckets(700 * BUCKET_MS)).toEqual([]);
});
