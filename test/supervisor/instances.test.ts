import { describe, expect, test } from "vitest";
import { eventually, readyStdio } from "./harness.ts";

async function pair(script = {}, settings = {}) {
  const supervised = await readyStdio(script, { instances: 2, ...settings });
  await supervised.reaches({ instances: [{ state: "ready" }, { state: "ready" }] });
  return { ...supervised, pids: supervised.server.status.instances.map(({ pid }) => pid) };
}

describe("with two instances", () => {
  test("a call goes to the less busy one", async () => {
    const { call, begins, peer, pids } = await pair();
    const long = call("write", { tag: "long", hang: true });
    await begins("long");
    const [idle] = pids.filter((pid) => pid !== peer.runs("long")[0].pid);
    for (let turn = 0; turn < 3; turn++) expect(await call("pid")).toEqual({ text: String(idle) });
    long.cancel();
  });

  test("a death costs only the writes on that instance, and its reads move to the other", async () => {
    const { call, begins, server, pids } = await pair();
    const [doomed, spared] = pids;
    const lost = call("write", { tag: "first", hang: true }, { instance: 0 });
    const kept = call("write", { tag: "second", hang: true }, { instance: 1 });
    const read = call("read", { tag: "third", hangOn: doomed });
    await Promise.all(["first", "second", "third"].map((tag) => begins(tag)));
    process.kill(doomed, "SIGKILL");

    expect(await lost).toMatchObject({ failure: { delivery: "unknown" }, status: { state: "ready" } });
    expect(await read).toEqual({ text: "third" });
    expect(server.status.instances[1]).toMatchObject({ pid: spared, epoch: 1, inFlight: 1 });
    kept.cancel();
  });

  test("a restart rolls through them, and the server is ready throughout", async () => {
    const { server, pids } = await pair();
    const states = new Set();
    server.onStatus(({ state }) => states.add(state));
    const { instances, cause } = await server.restart();
    expect([...states]).toEqual(["ready"]);
    expect(instances.filter(({ state, pid }) => state === "ready" && !pids.includes(pid))).toHaveLength(2);
    expect(cause).toBeUndefined();
  });

  test("one holds a subscription, and hands it to the other only when it dies", async () => {
    const { server, peer, pids } = await pair({ capabilities: { tools: {} }, ignore: ["resources/subscribe"] });
    void server.defaultPool.subscribe({ kind: "resource", id: "test://clock" }, () => {});
    const holders = () => peer.received("resources/subscribe").map(({ pid }) => pid);
    await eventually(holders).toEqual([pids[0]]);
    process.kill(pids[0], "SIGKILL");
    await eventually(holders).toEqual(pids);
  });
});
