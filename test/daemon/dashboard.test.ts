import { once } from "node:events";
import { readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { get } from "node:http";
import { createServer } from "node:net";
import { join } from "node:path";
import { createParser } from "eventsource-parser";
import { expect, onTestFinished, test } from "vitest";
import { restoreTotals, saveTotals } from "../../src/daemon/dashboard/saved-totals.ts";
import { NO_TOTALS } from "../../src/history/totals.ts";
import { scratchMachine } from "../support/dashboard.ts";
import { needsPosix } from "../support/posix.ts";
import { scratchFolder } from "../support/scratch.ts";
import { scriptedStdio } from "../support/scripted.ts";
import { spawnUpkeep, TOKEN } from "../support/upkeep.ts";
import { isAlive } from "./support.ts";

async function signIn({ url }) {
  const { origin, hash } = new URL(url);
  const ask = (token, path, init = {}) =>
    fetch(origin + path, { ...init, headers: { authorization: `Bearer ${token}`, ...init.headers } });
  const { ticket } = await (await ask(hash.replace("#code=", ""), "/api/dashboard/tickets", { method: "POST" })).json();
  return (path, init?, token = ticket) => ask(token, path, init);
}

async function follow(ask) {
  const events = [];
  const parser = createParser({ onEvent: ({ event, data }) => events.push({ event, ...JSON.parse(data) }) });
  const { body } = await ask("/api/events");
  const sink = new WritableStream({ write: (text) => parser.feed(text) });
  body
    .pipeThrough(new TextDecoderStream())
    .pipeTo(sink)
    .catch(() => {});
  return {
    processes: () => events.findLast(({ event }) => event === "processes")?.processes,
    ended: () => events.findLast(({ event }) => event === "processes")?.ended,
    latest: (id, name) => events.findLast((each) => each.process === id && each.name === name)?.data,
  };
}

test("one stream follows every process, and a request reaches only the one that it names", async () => {
  needsPosix("signals");
  const machine = scratchMachine();
  const link = await machine.link();
  const ask = await signIn(link);
  const stream = await follow(ask);
  await expect.poll(stream.processes).toEqual([]);

  const servers = [scriptedStdio(), scriptedStdio()];
  const [one, two] = await Promise.all([
    machine.wrap("one", "shop", servers[0]),
    machine.wrap("two", "blog", servers[1]),
  ]);
  await expect.poll(stream.processes).toMatchObject([{ state: "live" }, { state: "live" }]);
  const [first, second] = [one, two].map(({ pid }) => stream.processes().find((each) => each.pid === pid).id);
  await two.client.listTools();
  const measured = { tokens: expect.any(Number), memoryBytes: expect.any(Number) };
  await expect
    .poll(() => stream.latest(second, "details")?.servers)
    .toEqual([{ name: "notes", clients: [{ name: "two", project: two.cwd }], ...measured }]);
  expect((await (await ask("/api/servers")).json()).servers).toHaveLength(2);

  const status = async (...args) => (await ask(...args)).status;
  const post = { method: "POST" };
  expect(await status(`/api/processes/${second}/api/servers/notes/restart`, post)).toBe(200);
  expect(servers.map((server) => server.pids().length)).toEqual([1, 2]);
  expect(await status(`/api/processes/${second}/api/dashboard/logins/notes`, post)).toBe(409);
  expect(await status(`/api/processes/${second}/api/dashboard/links`, post)).toBe(404);
  expect(await status("/api/dashboard/links", post)).toBe(404);
  expect(await status("/api/servers", {}, "wrong")).toBe(401);
  expect(await status("/api/servers", {}, TOKEN)).toBe(200);
  expect(await status("/api/servers", { headers: { origin: "http://127.0.0.1:1" } })).toBe(403);
  const [otherHost] = await once(get(link.url, { headers: { host: "other.test" }, agent: false }), "response");
  expect(otherHost.resume().statusCode).toBe(403);

  process.kill(one.pid, "SIGSTOP");
  onTestFinished(() => void (isAlive(one.pid) && process.kill(one.pid, "SIGKILL")));
  const later = await follow(ask);
  await expect.poll(later.processes).toContainEqual(expect.objectContaining({ id: first, state: "silent" }));
  expect(later.latest(second, "snapshot").servers).toHaveLength(1);
  expect(later.processes().find(({ id }) => id === first).fleet.servers).toMatchObject([{ status: { name: "notes" } }]);
  expect(await status(`/api/processes/${first}/api/servers/notes/restart`, post)).toBe(503);
  process.kill(one.pid, "SIGKILL");
  await expect.poll(stream.processes).toMatchObject([{ id: second }]);
  expect(await status(`/api/processes/${first}/api/servers/notes/restart`, post)).toBe(502);

  await two.client.callTool({ name: "echo", arguments: {} });
  await two.client.close();
  const ended = { totals: { calls: 1 }, servers: [{ process: { id: second }, status: { state: "stopped" } }] };
  await expect.poll((await follow(ask)).ended).toMatchObject(ended);

  // The dashboard's next process knows of that one, and of one that freezes in between.
  const three = await machine.wrap("three", "shop", servers[0]);
  await three.client.callTool({ name: "echo", arguments: {} });
  const last = await follow(ask);
  await expect.poll(() => last.latest(last.processes()?.[0]?.id, "snapshot")?.totals.calls).toBe(1);
  await machine.cli("dashboard", "--stop");
  process.kill(three.pid, "SIGSTOP");
  onTestFinished(() => void (isAlive(three.pid) && process.kill(three.pid, "SIGKILL")));
  await machine.link();
  const next = await follow(ask);
  await expect.poll(next.ended).toMatchObject(ended);
  await expect
    .poll(next.processes)
    .toMatchObject([{ state: "silent", serverNames: ["notes"], savedTotals: { calls: 1 } }]);
  process.kill(three.pid, "SIGKILL");
  await expect.poll(() => next.ended().totals.calls).toBe(2);
}, 60_000);

test("saved totals count a process that has gone since, and are dropped when they are old or damaged", async () => {
  const home = scratchFolder();
  const counted = (calls) => ({ totals: { ...NO_TOTALS, calls }, servers: [] });
  const callsAt = async (date) => (await restoreTotals(home, date)).ended.totals.calls;
  await saveTotals(home, { ended: counted(1), running: { gone: counted(2) } }, 0);
  expect([await callsAt(0), await callsAt(31 * 86_400_000)]).toEqual([3, 0]);
  await saveTotals(home, { ended: { ...counted(1), servers: [{}] }, running: {} }, 0);
  expect(await callsAt(0)).toBe(0);
});

test("there is one process for a home; an older one is replaced, at the same address and with the same tickets", async () => {
  const machine = scratchMachine();
  const [link, twin] = await Promise.all([machine.link(), machine.link()]);
  expect(link.upkeep).toEqual({ command: "dashboard", pid: twin.upkeep.pid });
  const ask = await signIn(link);

  const claims = join(machine.home, "run", "dashboard");
  const claim = join(claims, readdirSync(claims)[0]);
  writeFileSync(claim, JSON.stringify({ ...JSON.parse(readFileSync(claim, "utf8")), version: "0.0.1" }));
  const next = await machine.link();
  await expect.poll(() => isAlive(link.upkeep.pid)).toBe(false);
  expect((await ask("/api/servers")).status).toBe(200);

  expect((await machine.cli("dashboard", "--stop")).stdout).toContain(`pid ${next.upkeep.pid}`);
  await expect.poll(() => isAlive(next.upkeep.pid)).toBe(false);
  expect(readdirSync(join(machine.home, "run"))).toEqual(["dashboard"]);

  const { port } = new URL(link.url);
  const other = createServer().listen(Number(port), "127.0.0.1");
  onTestFinished(() => void other.close());
  await once(other, "listening");
  expect((await machine.cli("dashboard", "--no-open")).stderr).toContain(`Another program has port ${port}`);
});

test("a frozen one is replaced", async () => {
  needsPosix("signals");
  const machine = scratchMachine();
  const frozen = await machine.link();
  process.kill(frozen.upkeep.pid, "SIGSTOP");
  expect(new URL((await machine.link()).url).port).toBe(new URL(frozen.url).port);
  await expect.poll(() => isAlive(frozen.upkeep.pid)).toBe(false);
});

test("it leaves when its home is removed", async () => {
  needsPosix("removing an open folder");
  const { home, output, exited } = spawnUpkeep(["dashboard", "run"]);
  await expect.poll(() => output.stdout).toContain("running");
  rmSync(home, { recursive: true });
  expect(await exited).toMatchObject({ code: 0 });
});

test("it leaves by itself when no page is open", async () => {
  const { exited } = spawnUpkeep(["dashboard", "run", "--idle-timeout", "1ms"]);
  expect(await exited).toMatchObject({ code: 0, stdout: "The dashboard is running.\n" });
});
