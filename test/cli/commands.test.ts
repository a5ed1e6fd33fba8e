import { spawnSync } from "node:child_process";
import { closeSync, existsSync, openSync, readdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { puppet } from "../gateway/harness.ts";
import { needsPosix } from "../support/posix.ts";
import { scratchFolder } from "../support/scratch.ts";
import { configFile, runUpkeep, spawnUpkeep, startUpkeep, UPKEEP_BIN, type UpkeepProcess } from "../support/upkeep.ts";

const MEMORY = "node_modules/@modelcontextprotocol/server-memory/dist/index.js";
const COMPLAIN = String.raw`console.error("\x1b[2Jbad key", process.env.API_KEY, process.env.UPKEEP_TOKEN); process.exit(3)`;
const INITIALIZE = {
  jsonrpc: "2.0",
  id: 1,
  method: "initialize",
  params: { protocolVersion: "2025-11-25", capabilities: {}, clientInfo: { name: "test", version: "1" } },
};

async function greet(wrap: UpkeepProcess): Promise<UpkeepProcess> {
  wrap.child.stdin.write(`${JSON.stringify(INITIALIZE)}\n`);
  await expect.poll(() => wrap.output.stdout).toContain('"id":1');
  return wrap;
}

test("status, why and logs tell the cause as plain text, without secrets", async () => {
  const dying = { command: "node", args: ["-e", COMPLAIN], env: { API_KEY: "hunter2" }, maxFailures: 1 };
  const upkeep = await startUpkeep({ mcpServers: { dying, "\x1b[31mbroken": {} } });
  await upkeep.reaches("dying", "parked");
  const [status, why, logs, start] = [
    await upkeep.cli("status"),
    await upkeep.cli("why", "dying"),
    await upkeep.cli("logs", "dying"),
    await upkeep.cli("start", "dying"),
  ];
  const [list = "", problem] = status.stdout.split("\n\n");
  const [heading = "", ...rows] = list.split("\n");
  expect(problem).toMatch(/can't start.*config\.json:\d+: .*Add the "command"/s);
  expect(rows.map((row) => row.indexOf("parked"))).toEqual([heading.indexOf("STATE"), heading.indexOf("STATE")]);
  expect(rows[0]).toContain('has neither "command" nor "url"');
  expect(why.stdout).toMatch(/Cause .*code 3.*Hint .*Stderr +bad key \[redacted\] undefined.*Next attempt +in /s);
  expect((await upkeep.cli("why", "\x1b[31mbroken")).stdout).not.toContain("Next attempt");
  expect(logs.stdout).toMatch(/stderr bad key \[redacted\]/);
  expect([status.code, why.code, logs.code, start.code]).toEqual([0, 0, 0, 1]);
  const printed = status.stdout + why.stdout + logs.stdout + start.stdout + upkeep.output.stderr;
  expect(printed).not.toContain("\x1b");
  expect(printed).not.toContain("hunter2");
});

test("stop, start and restart wait for the outcome", async () => {
  const upkeep = await startUpkeep({ mcpServers: { memory: { command: "node", args: [MEMORY] } } });
  const act = async (action: string) => JSON.parse((await upkeep.cli(action, "memory", "--json")).stdout);
  expect(await act("stop")).toMatchObject({ state: "stopped", upkeep: { pid: upkeep.child.pid } });
  const [started, restarted] = [await act("start"), await act("restart")];
  expect([started.state, restarted.state]).toEqual(["ready", "ready"]);
  expect(restarted.pid).not.toBe(started.pid);
  expect(await upkeep.cli("why", "nope")).toMatchObject({ code: 4, stderr: expect.stringContaining("memory") });
  const refused = await runUpkeep(["status", "--url", upkeep.url], { env: { UPKEEP_TOKEN: "wrong" } });
  expect(refused).toMatchObject({ code: 1, stderr: expect.stringContaining("refused the token") });
});

test("a rolling restart that leaves an instance down fails, and status says so", async () => {
  const server = puppet({}, { instances: 2 });
  const upkeep = await startUpkeep({ mcpServers: { pair: server.entry } });
  const instances = async () => JSON.parse((await upkeep.cli("why", "pair", "--json")).stdout).instances;
  await expect.poll(instances).toMatchObject([{ state: "ready" }, { state: "ready" }]);
  server.rescript({ exitCode: 3 });
  const restart = await upkeep.cli("restart", "pair");
  expect(restart.code).toBe(1);
  expect(restart.stdout).toMatch(/is ready .*with 1 of 2 instances down.*Cause .*code 3.*no database/s);
  expect((await upkeep.cli("status")).stdout).toContain("1 of 2 instances down: The process exited with code 3");
  server.rescript({});
  expect((await upkeep.cli("restart", "pair")).code).toBe(0);
});

test("commands see every wrap, and don't guess between two of one name", async () => {
  needsPosix("signals");
  const home = scratchFolder();
  const start = () => greet(spawnUpkeep(["wrap", "--", "node", MEMORY], { home }));
  const [first, second] = await Promise.all([start(), start()]);
  expect((await first.cli("status")).stdout.match(/^memory +ready .* wrap \d+/gm)).toHaveLength(2);
  expect(await first.cli("stop", "memory")).toMatchObject({ code: 2, stderr: expect.stringContaining("--pid") });
  const stopped = await first.cli("stop", "memory", "--pid", String(second.child.pid));
  expect(stopped.stdout).toBe(`memory is stopped (wrap ${second.child.pid})\n`);

  first.child.stdin.end();
  second.child.kill("SIGTERM");
  for (const { code, stdout } of await Promise.all([first.exited, second.exited])) {
    expect(code).toBe(0);
    for (const line of stdout.trimEnd().split("\n")) expect(JSON.parse(line)).toHaveProperty("jsonrpc");
  }
  expect((await first.cli("status")).code).toBe(3);
});

test("a long home still gets a socket, and a killed process's socket is removed", async () => {
  const home = join(scratchFolder(), "long".repeat(30));
  const upkeep = await startUpkeep({ mcpServers: {} }, { home });
  expect(await upkeep.cli("status", "--json")).toMatchObject({ code: 0, stdout: '{"servers":[]}\n' });
  const [record = ""] = readdirSync(join(home, "run"));
  const { socket } = JSON.parse(readFileSync(join(home, "run", record), "utf8"));
  upkeep.child.kill("SIGKILL");
  await upkeep.exited;
  expect((await upkeep.cli("status")).code).toBe(3);
  expect(readdirSync(join(home, "run"))).toEqual([]);
  expect(existsSync(dirname(socket))).toBe(false);
});

test("wrap passes on its environment, except upkeep's token, and masks the secrets in it", async () => {
  const args = ["wrap", "--name", "s", "--max-failures", "1", "--", "node", "-e", COMPLAIN];
  const wrap = await greet(spawnUpkeep(args, { env: { API_KEY: "hunter2" } }));
  expect((await wrap.cli("logs", "s")).stdout).toContain("bad key [redacted] undefined");
  expect(wrap.output.stdout + wrap.output.stderr).not.toContain("hunter2");
});

test("output that can't be written is a failure", () => {
  const config = configFile({ mcpServers: {} });
  const readOnly = openSync(config, "r");
  const { status, stderr } = spawnSync(process.execPath, [UPKEEP_BIN, "doctor", "--config", config], {
    env: { UPKEEP_HOME: scratchFolder() },
    stdio: ["ignore", readOnly, "pipe"],
  });
  closeSync(readOnly);
  expect([status, String(stderr)]).toEqual([1, expect.stringContaining("could not be written")]);
});

test.each([
  [["npx", "--token=hunter2"], "goes after --"],
  [["http://127.0.0.1:1/mcp", "--header", "hunter2"], "has no colon"],
  [["--call-timeout", "soon", "--", "node"], "must be a duration"],
  [["http://127.0.0.1:1/mcp", "--header-env", "Key=hunter2!"], "names no variable"],
  [["--tool-replay", "echo=often", "--", "node"], "one of never"],
  [["--backoff-initial", "2s", "--backoff-max", "1s", "--", "node"], "is longer than"],
])("wrap %j is refused without quoting secrets", async (args, message) => {
  const outcome = await runUpkeep(["wrap", ...args]);
  expect(outcome).toEqual({ code: 2, stdout: "", stderr: expect.stringContaining(message) });
  expect(outcome.stderr).not.toContain("hunter2");
});
