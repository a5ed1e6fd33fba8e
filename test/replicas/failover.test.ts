import { expect, onTestFinished, test } from "vitest";
import { CLIENTS } from "../gateway/clients.ts";
import { scriptedStdio } from "../support/scripted.ts";
import { startNginx } from "./services.ts";
import { overview, portOf, startTeam, storeIs, teamClient } from "./support.ts";

const LANES = 2;

test("behind nginx, under load, losing a replica, restarting one and restarting Redis cost only the calls in flight", async () => {
  const server = scriptedStdio();
  const { redis, replicas, join, newToken } = await startTeam(3, { db: server.entry });
  const [killed, restarted, steady] = replicas;
  const [port, token] = await Promise.all([startNginx(replicas.map(portOf)), newToken("team")]);
  const pids = await Promise.all(replicas.map(async (replica) => (await replica.reaches("db", "ready")).pid));
  const clients = await Promise.all(CLIENTS.map((kind) => teamClient(kind, port, token)));
  const sessions = clients.map(({ transport }) => transport.sessionId);

  const calls = [];
  let phase = "calm";
  const lanes = Array.from({ length: LANES * clients.length }, async (_, lane) => {
    while (phase !== "over") {
      const call = { tag: `call ${calls.length}`, lane, begunIn: phase };
      calls.push(call);
      const outcome = await clients[lane % clients.length]
        .call("db__write", { tag: call.tag, ms: 20 })
        .then(({ content }) => content[0].text, String);
      Object.assign(call, { outcome, endedIn: phase });
    }
  });
  onTestFinished(() => {
    phase = "over";
  });
  /** Waits until every lane has made several more calls. */
  const work = async () => {
    const from = calls.length;
    const done = (lane) => calls.slice(from).filter((call) => call.lane === lane && call.outcome).length;
    await expect.poll(() => lanes.every((_, lane) => done(lane) >= 6)).toBe(true);
  };

  await work();
  phase = "killing";
  killed.child.kill("SIGKILL");
  await killed.exited;
  phase = "killed";
  await work();

  phase = "restarting";
  restarted.child.kill("SIGTERM");
  expect((await restarted.exited).code).toBe(0);
  const successor = await join(portOf(restarted));
  const successorPid = (await successor.reaches("db", "ready")).pid;
  await expect.poll(() => server.received("tools/call").some(({ pid }) => pid === successorPid)).toBe(true);

  phase = "without Redis";
  await redis.kill();
  await storeIs("down", [successor, steady]);
  await work();
  await redis.start();
  await storeIs("connected", [successor, steady]);
  await work();

  // It knows the token and the sessions only from what the others have put back.
  phase = "rejoining";
  const newcomer = await join(portOf(killed));
  const newcomerPid = (await newcomer.reaches("db", "ready")).pid;
  await expect.poll(() => server.received("tools/call").some(({ pid }) => pid === newcomerPid)).toBe(true);
  await work();
  phase = "over";
  await Promise.all(lanes);

  const runs = server.received("tools/call").map(({ pid, params }) => ({ pid, tag: params.arguments.tag }));
  const ranIn = new Map(runs.map(({ tag, pid }) => [tag, pid]));
  expect(ranIn.size).toBe(runs.length);
  expect(new Set(ranIn.values())).toEqual(new Set([...pids, successorPid, newcomerPid]));
  const failed = calls.filter(({ tag, outcome }) => outcome !== tag);
  const wasInFlight = ({ tag, begunIn, endedIn }) =>
    ["calm", "killing"].includes(begunIn) && endedIn !== "calm" && [undefined, pids[0]].includes(ranIn.get(tag));
  expect(failed.filter((call) => !wasInFlight(call))).toEqual([]);
  expect(clients.map(({ transport }) => transport.sessionId)).toEqual(sessions);

  const states = async () => (await overview(steady)).replicas.map(({ pid, state }) => [pid, state]).sort();
  const serving = [steady, successor, newcomer].map(({ child }) => [child.pid, "serving"]);
  await expect.poll(states).toEqual([[killed.child.pid, "silent"], ...serving].sort());
}, 90_000);

test("with the sample's affinity, a server request is answered in both eras", async () => {
  const server = scriptedStdio();
  const { replicas, newToken } = await startTeam(3, { db: server.entry });
  const [port, token] = await Promise.all([startNginx(replicas.map(portOf), { affinity: true }), newToken("team")]);
  for (const kind of CLIENTS) {
    const client = await teamClient(kind, port, token);
    expect((await client.call("db__greet")).content[0].text).toBe(`Hello, ${kind}`);
  }
  expect(server.received("tools/call")).toHaveLength(CLIENTS.length);
});
