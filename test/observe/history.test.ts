import { cpSync, readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { silentLogger } from "../../src/base/logger.ts";
import { runOf } from "../../src/history/incidents.ts";
import { liveRecords } from "../../src/host/control/records.ts";
import { openControlSocket } from "../../src/host/control/socket.ts";
import { historyFiles, historyFolder } from "../../src/host/history/files.ts";
import { originOf } from "../../src/host/history/origin.ts";
import { call, scratchUser } from "../daemon/support.ts";
import { scratchMachine } from "../support/dashboard.ts";
import { needsPosix } from "../support/posix.ts";
import { scratchFolder } from "../support/scratch.ts";
import { scriptedStdio } from "../support/scripted.ts";
import { runUpkeep, spawnUpkeep, startUpkeep } from "../support/upkeep.ts";
import { follow, observed, rpc } from "./support.ts";

const filesIn = (folder) =>
  readdirSync(folder, { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile())
    .map((entry) => join(entry.parentPath, entry.name));

function homeWithSample() {
  const home = scratchFolder();
  cpSync(new URL("history-v1", import.meta.url), historyFolder(home, "memory"), { recursive: true });
  return home;
}

test("history outlives upkeep, in private files, and an incident that a kill left open says so", async () => {
  needsPosix("signals");
  const [home, peer] = [scratchFolder(), scriptedStdio()];
  const config = { mcpServers: { one: { ...peer.entry, maxFailures: 1 } } };
  const first = await startUpkeep(config, { home });
  await rpc(`${first.url}/mcp/one`, "tools/call", { name: "echo" }, { headers: first.headers });
  first.child.kill("SIGTERM");
  await first.exited;

  peer.rescript({ exitCode: 3, stderr: "no database" });
  const second = await startUpkeep(config, { home });
  await expect.poll(() => historyFiles(home).incidents.list("one")).toMatchObject([{ outcome: "open" }]);
  expect((await second.cli("why", "one")).stdout).toMatch(
    /parked.*Incidents.*still open.*Recent calls.*echo +a client/s,
  );
  second.child.kill("SIGKILL");
  await second.exited;
  const why = await second.cli("why", "one");
  expect(why.code).toBe(0);
  expect(why.stdout).toMatch(/No upkeep process.*upkeep was killed.*code 3.*no database.*echo/s);

  peer.rescript({});
  const third = await startUpkeep(config, { home });
  expect(await (await third.api("/servers/one/history")).json()).toMatchObject({
    incidents: [{ outcome: "interrupted", pid: second.child.pid, cause: { exitCode: 3 } }],
    calls: [{ name: "echo", outcome: "ok" }],
  });
  expect(filesIn(join(home, "history")).map((file) => statSync(file).mode & 0o777)).toEqual([0o600, 0o600]);
});

test("why gives the stderr of an incident's first fault and of its last, also for earlier incidents", async () => {
  needsPosix("signals");
  const [home, peer] = [homeWithSample(), scriptedStdio({ stderr: "the root of it" })];
  const upkeep = await startUpkeep({ mcpServers: { memory: { ...peer.entry, maxFailures: 2 } } }, { home });
  await upkeep.reaches("memory", "ready");
  peer.rescript({ exitCode: 3, stderr: "a consequence" });
  process.kill(peer.pids()[0], "SIGKILL");
  await upkeep.reaches("memory", "parked");
  const { stdout } = await upkeep.cli("why", "memory");
  expect(stdout).toMatch(/a consequence.*Incidents.*the root of it.*out of memory/s);
  expect(stdout.match(/a consequence/g)).toHaveLength(1);

  upkeep.child.kill("SIGTERM");
  await upkeep.exited;
  expect((await upkeep.cli("why", "memory")).stdout).toMatch(/the root of it.*Last stderr +a consequence/s);
});

test("two wraps on one home each keep their own, and stream events over the control socket", async () => {
  const home = scratchFolder();
  const { command, args } = scriptedStdio({ exitCode: 3 }).entry;
  const flags = ["--name", "one", "--max-failures", "1"];
  const wraps = [1, 2].map(() => spawnUpkeep(["wrap", ...flags, "--", command, ...args], { home }));
  const params = { protocolVersion: "2025-11-25", capabilities: {}, clientInfo: { name: "c", version: "1" } };
  for (const { child } of wraps)
    child.stdin.write(`${JSON.stringify({ jsonrpc: "2.0", id: 1, method: "initialize", params })}\n`);
  const outcomes = async () => (await historyFiles(home).incidents.list("one")).map(({ outcome }) => outcome);
  await expect.poll(outcomes).toEqual(["open", "open"]);

  const [{ socket }] = await liveRecords(home);
  const stream = await follow({ socketPath: socket, path: "/api/events" });
  await stream.sees("snapshot");
  for (const { child } of wraps) child.stdin.end();
  await Promise.all([stream.closed, ...wraps.map(({ exited }) => exited)]);
  expect(stream.events.at(-1)).toEqual({ event: "end", data: { reason: "shutdown" } });
  expect(await outcomes()).toEqual(["stopped", "stopped"]);
});

test("the daemon keeps history too, under the name of the attached client", async () => {
  const user = scratchUser({ one: scriptedStdio().entry });
  const client = await user.attach("one");
  await call(client, "echo", { text: "hi" });
  await client.close();
  await user.cli("daemon", "stop");
  expect(await historyFiles(user.home).calls.listOthers("one")).toMatchObject([{ name: "echo", client: "test" }]);
});

test("the first format still opens, beside files that are torn, empty or from a later release", async () => {
  const home = homeWithSample();
  const damage = { "a.json": '{"version":1,"inci', "b.json": "", "c.json": '{"version":2}', "d.tmp": "{" };
  const strange = '{"version":1,"incident":{"id":7},"calls":[null,{"at":"soon"}]}';
  for (const kind of ["incidents", "calls"])
    for (const [name, text] of Object.entries({ ...damage, "e.json": strange }))
      writeFileSync(join(historyFolder(home, "memory"), kind, name), text);
  expect(JSON.parse((await runUpkeep(["why", "memory", "--json"], { home })).stdout)).toMatchObject({
    incidents: [{ outcome: "recovered", durationMs: 412, cause: { signal: "SIGKILL" } }],
    calls: [{ name: "read_graph", savedBy: "replay" }, { kind: "exited" }],
  });
  expect((await runUpkeep(["why", "another"], { home })).code).toBe(3);
});

test("the files are capped", async () => {
  const home = homeWithSample();
  const { incidents } = historyFiles(home);
  const [sample] = await incidents.list("memory");
  for (let count = 0; count < 105; count++) await incidents.save({ ...sample, id: `1-${count}-run` });
  for (let count = 0; count < 12; count++) await historyFiles(home, `run${count}`).calls.save("memory", []);
  expect(filesIn(join(home, "history"))).toHaveLength(100 + 8);
});

test("of what a client sends, only a short, harmless name for itself is kept", async () => {
  const upkeep = await observed({ one: scriptedStdio() });
  const client = `\x1b]0;title\x07evil\n${"x".repeat(50_000)}`;
  await upkeep.call("one", "echo", { text: "an argument" }, { client });
  await upkeep.call("one", "invented-tool");
  await rpc(`${upkeep.url}/mcp/one`, "invented/method");
  const { calls } = await upkeep.json("/api/servers/one/history");
  expect(calls.at(-1)).toMatchObject({ name: "echo", client: `evil ${"x".repeat(58)}…` });
  expect(calls.at(-2)).toMatchObject({ method: "tools/call", client: "a client" });
  expect(JSON.stringify(calls)).not.toMatch(/invented|argument/);
});

test("a server's own history has its earlier runs, and no other server of its name", async () => {
  const home = scratchFolder();
  const { incident } = JSON.parse(
    readFileSync(
      filesIn(homeWithSample()).find((file) => /incidents/.test(file)),
      "utf8",
    ),
  );
  const own = { command: "wrap", project: "/shop", client: "editor" };
  const origins = {
    earlier: own,
    unnamed: { ...own, client: undefined },
    released: undefined,
    sibling: own,
    client: { ...own, client: "agent" },
    project: { ...own, project: "/blog" },
    config: { ...own, config: "/mcp.json" },
  };
  for (const [run, origin] of Object.entries(origins)) {
    const { calls, incidents } = historyFiles(home, run, () => origin);
    await calls.save("memory", [{ at: incident.startedAt, method: run, outcome: "ok", durationMs: 1 }]);
    await incidents.save({ ...incident, id: `1-1-${run}`, server: "memory" });
  }
  const sibling = await openControlSocket(() => {}, { home, id: "sibling", command: "wrap", logger: silentLogger });
  onTestFinished(() => sibling.close());

  const { calls, incidents } = historyFiles(home, "now", () => own);
  const expected = ["earlier", "released", "unnamed"];
  expect((await calls.listOthers("memory", "own")).map(({ method }) => method).sort()).toEqual(expected);
  expect((await incidents.list("memory", "own")).map(runOf).sort()).toEqual(expected);
  expect(await calls.listOthers("memory")).toHaveLength(7);
});

test("a killed process's incident stays with its own project, whichever process records it", async () => {
  needsPosix("signals");
  const { home, launch } = scratchMachine();
  const { command, args } = scriptedStdio().entry;
  const wrap = ["wrap", "--name", "notes", "--pin", "--", command, ...args];
  const killed = await launch("editor", "shop", wrap);
  await expect.poll(() => readdirSync(join(home, "run", "servers")).join()).toContain(".json");
  process.kill(killed.pid, "SIGKILL");
  await expect.poll(() => liveRecords(home, { tidy: false })).toEqual([]);
  const next = await launch("editor", "blog", wrap);

  const incidentsIn = ({ cwd }) =>
    historyFiles(home, "now", () => ({ command: "wrap", project: cwd })).incidents.list("notes", "own");
  expect(await incidentsIn(killed)).toMatchObject([{ pid: killed.pid }]);
  expect(await incidentsIn(next)).toEqual([]);
});

test("an origin tells clients apart without keeping their names, which may hold a secret", () => {
  const of = (name) => originOf("wrap", undefined, { clientName: () => name }).client;
  expect(of("agent hunter2")).not.toContain("hunter2");
  expect(of("agent hunter2")).not.toBe(of("editor"));
});
