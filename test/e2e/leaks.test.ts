import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { needsPosix } from "../support/posix.ts";
import { scratchFolder } from "../support/scratch.ts";
import { runUpkeep, startUpkeep, type UpkeepProcess } from "../support/upkeep.ts";
import { fixture, isAlive, program } from "../transports/stdio-harness.ts";

const TINY_SERVER = fixture("tiny-server.sh");

function descendants({ child }: UpkeepProcess): number[] {
  const rows = spawnSync("ps", ["-A", "-o", "pid=,ppid="], { encoding: "utf8" }).stdout.trim().split("\n");
  const pairs = rows.map((row) => row.trim().split(/\s+/).map(Number));
  const below = (parent?: number): number[] =>
    pairs.flatMap(([pid = 0, ppid]) => (ppid === parent ? [pid, ...below(pid)] : []));
  return below(child.pid);
}

test.for(["SIGTERM", "SIGKILL"] as const)("stubborn servers under sh -c and npx end on upkeep's %s", async (signal) => {
  needsPosix("signals");
  const cwd = scratchFolder();
  writeFileSync(join(cwd, "package.json"), "{}");
  program(join(cwd, "node_modules/.bin/stubborn"), `"${TINY_SERVER}" pids stubborn; :`);
  const npm = { npm_config_cache: join(cwd, "cache"), npm_config_update_notifier: "false" };
  const upkeep = await startUpkeep({
    defaults: { closeTimeout: 500, era: "legacy" },
    mcpServers: {
      sh: { command: "sh", args: ["-c", "node_modules/.bin/stubborn; :"], cwd },
      npx: { command: "npx", args: ["--offline", "--no", "stubborn"], cwd, env: npm },
    },
  });
  for (const name of ["sh", "npx"]) await upkeep.reaches(name, "ready");
  const tree = descendants(upkeep);
  const servers = readFileSync(join(cwd, "pids"), "utf8").trim().split("\n").map(Number);
  expect(servers.filter((pid) => tree.includes(pid))).toHaveLength(2);
  upkeep.child.kill(signal);
  await expect.poll(() => tree.filter(isAlive)).toEqual([]);
});

test("200 clients that vanish without DELETE leave no process behind", async () => {
  needsPosix("a POSIX shell");
  const pids = join(scratchFolder(), "pids");
  const settings = { isolation: "client", idleTimeout: 300, maxClients: 200, era: "legacy" };
  const upkeep = await startUpkeep({ mcpServers: { own: { command: TINY_SERVER, args: [pids], ...settings } } });
  const post = (message: object, session?: string) =>
    fetch(`${upkeep.url}/mcp/own`, {
      method: "POST",
      headers: {
        ...upkeep.headers,
        "content-type": "application/json",
        accept: "application/json, text/event-stream",
        ...(session && { "mcp-session-id": session }),
      },
      body: JSON.stringify({ jsonrpc: "2.0", ...message }),
    });
  async function visit() {
    const params = { protocolVersion: "2025-11-25", capabilities: {}, clientInfo: { name: "visitor", version: "1" } };
    const greeting = await post({ id: 1, method: "initialize", params });
    const session = String(greeting.headers.get("mcp-session-id"));
    await greeting.text();
    await post({ method: "notifications/initialized" }, session);
    const answer = await post({ id: 2, method: "tools/call", params: { name: "do" } }, session);
    expect(await answer.text()).toContain('"content":[]');
  }
  await expect.poll(() => descendants(upkeep)).toEqual([]);
  for (let waves = 0; waves < 10; waves++) await Promise.all(Array.from({ length: 20 }, visit));
  const started = readFileSync(pids, "utf8").trim().split("\n");
  expect(started.length).toBeGreaterThanOrEqual(200);
  await expect.poll(() => descendants(upkeep)).toEqual([]);
  expect(spawnSync("ps", ["-o", "pid=", "-p", started.join(",")], { encoding: "utf8" }).stdout).toBe("");
});

test("a recorded pid that has become a stranger's is left alone", async () => {
  needsPosix("signals");
  const stranger = spawn("sleep", ["60"]);
  onTestFinished(() => void stranger.kill("SIGKILL"));
  const home = scratchFolder();
  mkdirSync(join(home, "run"));
  const record = { version: 1, pid: stranger.pid, command: "serve", socket: join(home, "run/old.sock") };
  writeFileSync(join(home, "run/old.json"), JSON.stringify(record));
  expect((await runUpkeep(["stop", "any"], { home })).code).not.toBe(0);
  stranger.kill("SIGUSR2");
  expect(await once(stranger, "exit")).toEqual([null, "SIGUSR2"]);
});
