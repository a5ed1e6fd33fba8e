import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { systemClock } from "../../src/base/clock.ts";
import { register } from "../../src/replicas/members.ts";
import { ReplicatedCache } from "../../src/store/redis/replicated-cache.ts";
import { node } from "../gateway/harness.ts";
import { scratchFolder } from "../support/scratch.ts";
import { startUpkeep } from "../support/upkeep.ts";
import { openSession, overview, startTeam, storeIs } from "./support.ts";

/** Replicas of one server, `s`, whose starts wait at a gate. */
async function gatedTeam(size) {
  const folder = scratchFolder();
  const gate = (state) => writeFileSync(join(folder, "gate"), state);
  const entry = {
    ...node("../fixtures/gated-server.mjs", folder),
    backoff: { initial: "100ms", max: "200ms" },
    maxFailures: 1_000,
  };
  gate("open");
  const team = await startTeam(size, { s: entry });
  const { replicas, file } = team;
  const pids = await Promise.all(replicas.map(async (replica) => (await replica.reaches("s", "ready")).pid));
  const seenBy = async (replica) => (await overview(replica)).replicas.map(({ servers }) => servers[0]);
  for (const replica of replicas)
    await expect.poll(() => seenBy(replica)).toMatchObject(replicas.map(() => ({ state: "ready" })));
  const renewed = (index) =>
    expect
      .poll(() => replicas[index].status("s"), { timeout: 25_000 })
      .toSatisfy(({ state, pid }) => state === "ready" && pid !== pids[index]);
  return {
    ...team,
    gate,
    pids,
    renewed,
    allRenewed: () => Promise.all(replicas.map((_, index) => renewed(index))),
    starts: () => readFileSync(join(folder, "started"), "utf8").trim().split("\n").length - size,
    /** Waits until the replicas' own reports, in any order, are these. */
    turnsAre: (...turns) =>
      expect.poll(async () => (await seenBy(replicas[0])).map(({ turn }) => turn).sort()).toEqual(turns),
    edit: (changes) =>
      writeFileSync(
        file,
        JSON.stringify({ ...JSON.parse(readFileSync(file, "utf8")), mcpServers: { s: { ...entry, ...changes } } }),
      ),
  };
}

/** A replica that exists only in the reports that a test makes for it. */
async function otherReplica({ redis }, identity) {
  const cache = new ReplicatedCache(redis.url, systemClock, Math.random);
  onTestFinished(() => cache.connection.close());
  await cache.connection.attempted;
  const report = (state, turn?, entryDigest?) => {
    const now = new Date().toISOString();
    const servers = [{ name: "s", state, restarts: 0, inFlight: 0, turn, entryDigest }];
    return register(cache, { ...identity, host: "h", pid: 1, state: "serving", startedAt: now, seenAt: now, servers });
  };
  return { cache, report };
}

const restart = (replica) => replica.api("/servers/s/restart", { method: "POST" });

test("a restart order goes to one replica at a time, and ends where the server does not come back, until it does", async () => {
  const team = await gatedTeam(3);
  const [a, b, c] = team.replicas;
  team.gate("shut");
  const ordered = restart(a);
  await team.turnsAre("restarting", "waiting", "waiting");
  await expect.poll(team.starts).toBe(1);
  expect((await a.cli("status")).stdout).toContain("s waits to restart");
  team.gate("fail");
  await ordered;
  await team.turnsAre("failed", "waiting", "waiting");

  const { replica: failed } = await overview(a);
  const again = await b.cli("restart", "s");
  expect([again.code, again.stderr]).toEqual([1, expect.stringContaining(`the server is down on replica ${failed}`)]);
  expect([await b.status("s"), await c.status("s")]).toMatchObject(
    team.pids.slice(1).map((pid) => ({ state: "ready", pid })),
  );
  team.gate("open");
  await team.allRenewed();
  await team.turnsAre(undefined, undefined, undefined);
}, 60_000);

test("the command waits for every replica, and fails if the server does not come back on a later one", async () => {
  const team = await gatedTeam(2);
  const [a, b] = team.replicas;
  expect((await a.cli("restart", "s")).code).toBe(0);
  expect(await b.status("s")).toSatisfy(({ state, pid }) => state === "ready" && pid !== team.pids[1]);

  // This replica has yet to take its turn when the others have had theirs.
  const { report } = await otherReplica(team, { id: "last", takesTurns: true });
  const ordered = a.cli("restart", "s");
  await expect.poll(() => report("ready", "waiting").then(team.starts), { timeout: 25_000 }).toBe(4);
  await report("backoff", "failed");
  expect(await ordered).toMatchObject({ code: 1, stderr: expect.stringContaining("not come back on replica last") });
}, 60_000);

test("a config that breaks the server takes it down on one replica only, and a stricter filter holds everywhere", async () => {
  const team = await gatedTeam(2);
  team.edit({ args: ["-e", "process.exit(1)"], tools: { exclude: ["write"] } });
  await team.turnsAre("failed", "waiting");
  const statuses = await Promise.all(team.replicas.map((replica) => replica.status("s")));
  const index = statuses.findIndex(({ state }) => state === "ready");
  const serving = team.replicas[index];
  expect(statuses[index]).toMatchObject({ pid: team.pids[index], stale: true });
  const { stdout } = await serving.cli("status");
  expect(stdout).toContain("stale: its restart waits for another replica");
  expect(stdout).not.toContain("upkeep restart");
  const session = await openSession(serving);
  expect((await session.call(serving, "s__pid")).content[0].text).toBe(String(team.pids[index]));
  expect(await session.ask(serving, "tools/call", { name: "s__write" })).toHaveProperty("error");

  team.edit({ env: { FIXED: "yes" } });
  await team.allRenewed();
}, 60_000);

test("a replica does not run an entry that has failed elsewhere just because the fix has reached the other first", async () => {
  const team = await gatedTeam(1);
  const [own] = team.replicas;
  const { cache, report } = await otherReplica(team, { id: "other", takesTurns: true });
  const { replica: id } = await overview(own);
  const seen = async () => (await overview(own)).replicas.map(({ servers }) => servers[0]);
  await report("backoff");
  await expect.poll(seen).toHaveLength(2);
  team.edit({ env: { BROKEN: "yes" } });
  await team.turnsAre("waiting", undefined);
  const [{ entryDigest: broken }] = await seen();
  await expect
    .poll(() => report("parked", "failed", broken).then(() => own.output.stderr))
    .toContain("down on replica");

  // The second heartbeat from now shows that the replica has had time to act on this report.
  await report("ready", undefined, "fixed");
  const heartbeats = new Set();
  await expect.poll(() => heartbeats.add(cache.get("replicas", id)).size).toBeGreaterThan(2);
  expect(team.starts()).toBe(0);
  team.edit({ env: { FIXED: "yes" } });
  await team.renewed(0);
  expect(team.starts()).toBe(1);
}, 60_000);

test("a command needs no choice between replicas on one machine, and restarts each once", async () => {
  const team = await gatedTeam(1);
  const [first] = team.replicas;
  const second = await startUpkeep(team.file, { home: first.home, args: ["--port", "0", "--drain-delay", "200ms"] });
  await second.reaches("s", "ready");
  for (const replica of [first, second])
    await expect.poll(async () => (await overview(replica)).replicas).toHaveLength(2);
  expect((await first.cli("restart", "s")).code).toBe(0);
  await expect.poll(team.starts).toBe(3);
}, 60_000);

test("a replica that hangs in its turn holds up nobody, and neither does a Redis that is down", async () => {
  const team = await gatedTeam(3);
  const [a, b, c] = team.replicas;
  team.gate("shut");
  restart(a).catch(() => {});
  await team.turnsAre("restarting", "waiting", "waiting");
  a.child.kill("SIGSTOP");
  team.gate("open");
  await Promise.all([team.renewed(1), team.renewed(2)]);

  await team.redis.kill();
  await storeIs("down", [b, c]);
  const { pid } = await b.status("s");
  team.edit({ env: { CHANGED: "yes" } });
  await expect.poll(() => b.status("s")).toSatisfy((status) => status.state === "ready" && status.pid !== pid);
}, 60_000);

test("a replica waits for one of the first release, which restarts at once, and can stop while it waits", async () => {
  const team = await gatedTeam(1);
  const [own] = team.replicas;
  const { cache, report } = await otherReplica(team, { id: "old" });
  await report("ready");
  await cache.put("orders", "s", JSON.stringify({ order: "restart", enabled: true }));
  await team.turnsAre("waiting", undefined);
  await report("backoff");
  await expect.poll(() => own.output.stderr).toContain("down on replica old");
  expect(team.starts()).toBe(0);
  await report("ready");
  await team.renewed(0);

  await report("backoff");
  expect((await restart(own)).status).toBe(409);
  own.child.kill("SIGTERM");
  expect((await own.exited).code).toBe(0);
}, 60_000);
