import { expect, test } from "vitest";
import { needsPosix } from "../support/posix.ts";
import { scratchFolder } from "../support/scratch.ts";
import { scriptedStdio } from "../support/scripted.ts";
import { configFile, runUpkeep, spawnUpkeep, startUpkeep } from "../support/upkeep.ts";

const isAlive = (pid: number) => {
  try {
    return process.kill(pid, 0);
  } catch {
    return false;
  }
};

/** Answers a call with the line that carried it, and a number that no double holds. */
const MIRROR = `
  require("readline").createInterface({ input: process.stdin }).on("line", (line) => {
    const { id, method } = JSON.parse(line);
    const result = {
      initialize: '{"protocolVersion":"2025-11-25","capabilities":{"tools":{}},"serverInfo":{"name":"m","version":"1"}}',
      "tools/list": '{"tools":[{"name":"get","inputSchema":{"type":"object","properties":{"id":{"type":"integer"}}}}]}',
      "tools/call": '{"z":9007199254740993,"content":[{"type":"text","text":' + JSON.stringify(line) + '}]}',
    }[method];
    if (id !== undefined) console.log('{"jsonrpc":"2.0","id":' + JSON.stringify(id) + ',"result":' + (result ?? "{}") + "}");
  });`;
const mirror = { command: "node", args: ["-e", MIRROR], era: "legacy" };

test("with no upkeep process, only the named server starts, is gone afterwards, and is then listed from the cache", async () => {
  const [used, other] = [scriptedStdio(), scriptedStdio()];
  const config = configFile({ mcpServers: { used: used.entry, other: other.entry } });
  const home = scratchFolder();
  const called = await runUpkeep(["call", "used", "count", "to=2", "--config", config], { home });
  expect(called).toMatchObject({ code: 0, stdout: "2\n", stderr: expect.stringContaining("progress: 1/2") });
  const listed = await runUpkeep(["tools", "used", "--config", config], { home });
  expect(listed.stdout).toContain("  echo()  read-only\n");
  expect(used.pids().map(isAlive)).toEqual([false]);
  expect(other.pids()).toEqual([]);
});

test("a server that upkeep already runs is shared, and its filters hold", async () => {
  const server = scriptedStdio();
  const upkeep = await startUpkeep({ mcpServers: { s: { ...server.entry, tools: { exclude: ["write"] } } } });
  const [pid, complaint, refusal, slip, counted] = await Promise.all([
    upkeep.cli("call", "s", "pid"),
    upkeep.cli("call", "s", "complain", "text=no good"),
    upkeep.cli("call", "s", "refuse", '{"message":"never","code":-32001}'),
    upkeep.cli("call", "s", "ecoh"),
    upkeep.cli("call", "s", "count", "to=1"),
  ]);
  expect(server.pids()).toEqual([Number(pid.stdout)]);
  expect(complaint).toEqual({ code: 1, stdout: "", stderr: "no good\n" });
  expect(refusal).toMatchObject({ code: 1, stderr: expect.stringContaining("(-32001): never") });
  expect(slip).toMatchObject({ code: 5, stderr: expect.stringContaining('Did you mean "echo"?') });
  expect(counted.stderr).toBe("progress: 1/1\n");

  const post = async (body: string) => (await upkeep.api("/servers/s/call", { method: "POST", body })).status;
  const bodies = ['{"name":"pid"}', '{"name":"write"}', "{", '{"name":"pid","arguments":1}', "[]"];
  expect(await Promise.all(bodies.map(post))).toEqual([200, 404, 400, 400, 400]);
  expect(await post(JSON.stringify({ name: "x".repeat(1_025) }))).toBe(400);
  expect(await (await upkeep.api("/servers/s/tools")).text()).not.toContain('"write"');
});

test("64-bit numbers survive both ways, from pairs and from stdin", async () => {
  const upkeep = await startUpkeep({ mcpServers: { mirror } });
  const piped = spawnUpkeep(["call", "mirror", "get", "-", "--json"], { home: upkeep.home });
  piped.child.stdin.end('\ufeff{\n"id": 9223372036854775807\n}\n');
  expect((await upkeep.cli("call", "mirror", "get", "id=9007199254740993")).stdout).toContain('"id":9007199254740993');
  expect((await piped.exited).stdout).toMatch(/^\{"z":9007199254740993,.*9223372036854775807.*\}\n$/);
});

test.each(["shared", "standalone"])("an interrupted %s call is cancelled at the server", async (mode) => {
  needsPosix("signals");
  const server = scriptedStdio();
  const config = configFile({ mcpServers: { s: server.entry } });
  const home = mode === "shared" ? (await startUpkeep(config)).home : undefined;
  const call = spawnUpkeep(["call", "s", "write", "hang=true", "--config", config], { home });
  await expect.poll(() => server.received("tools/call")).toHaveLength(1);
  call.child.kill("SIGINT");
  expect(await call.exited).toMatchObject({ code: mode === "shared" ? null : 130, stdout: "" });
  await expect.poll(() => server.received("notifications/cancelled")).toHaveLength(1);
  expect(server.pids().map(isAlive)).toEqual([mode === "shared"]);
});

test("a server that can't be listed shows its cause, and hides no other", async () => {
  const dying = scriptedStdio({ stderr: "no database", exitCode: 7 });
  const config = configFile({ mcpServers: { dying: dying.entry, mirror } });
  const { code, stdout, stderr } = await runUpkeep(["tools", "--config", config]);
  expect({ code, stdout }).toEqual({ code: 1, stdout: "mirror  1 tool\n  get(id?: integer)\n" });
  expect(stderr).toMatch(/code 7.*no database/s);
});
