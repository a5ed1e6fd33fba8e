import { execFileSync } from "node:child_process";
import { renameSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { silentLogger } from "../../src/base/logger.ts";
import { loadConfig } from "../../src/config/load.ts";
import { watchConfig } from "../../src/host/reload.ts";
import { connect } from "../gateway/clients.ts";
import { isRunning, puppet, resource, start, tool } from "../gateway/harness.ts";
import { needsPosix } from "../support/posix.ts";
import { scratchFolder } from "../support/scratch.ts";
import { startUpkeep } from "../support/upkeep.ts";

const UPDATE = { notify: [["notifications/resources/updated", { uri: "a://b" }]] };

async function following(servers) {
  const upkeep = await start();
  const file = join(scratchFolder(), "config.json");
  const warnings = [];
  const logger = { ...silentLogger, warn: (message) => warnings.push(message) };
  const follower = watchConfig(upkeep.fleet, { path: file }, { env: { UPKEEP_HOME: scratchFolder() }, logger });
  onTestFinished(() => follower.close());
  const save = (mcpServers, top = {}) => {
    writeFileSync(file, JSON.stringify({ mcpServers, ...top }));
    return follower.reload();
  };
  await save(servers);
  return { ...upkeep, file, warnings, save, reload: follower.reload };
}

test("servers are added and removed, and the others are left alone", async () => {
  const [kept, dropped, added] = [puppet(), puppet(), puppet()];
  const upkeep = await following({ kept: kept.entry, dropped: dropped.entry });
  const client = await connect("v1", upkeep.stdio());
  await client.toolNames();
  await upkeep.save({ kept: kept.entry, added: added.entry });
  await expect.poll(() => client.toolNames()).toEqual(["added__do", "kept__do"]);
  await expect.poll(() => dropped.pids().filter(isRunning)).toEqual([]);
  await expect.poll(() => client.heard("tools/list_changed")).not.toEqual([]);
  expect(kept.pids()).toHaveLength(1);
});

test("a changed launch drains and restarts, with no failed call, lost subscription or idle notice", async () => {
  const server = puppet({ resources: [resource("a://b")] });
  const upkeep = await following({ s: server.entry });
  const client = await connect("v1", upkeep.stdio("s"), { name: "asked" });
  await client.subscribe("a://b");
  const early = client.call("do", { wait: true });
  await server.called(1);
  const release = client.call("do", { release: true, ask: { method: "ping" } });
  await server.called(2);
  await upkeep.save({ s: { ...server.entry, env: { MODE: "new" } } });
  const late = await client.call("do", UPDATE);
  expect([(await early).pid, (await release).pid, late.pid]).toEqual([server.pids()[0], ...server.pids()]);
  await expect.poll(() => client.heard("resources/updated")).toHaveLength(1);
  expect(client.heard("tools/list_changed")).toEqual([]);
  expect(upkeep.status("s").cause).toBeUndefined();
});

test("timeouts, filters and the number of instances change under the running process", async () => {
  const server = puppet({ tools: [tool("do"), tool("drop")] });
  const upkeep = await following({ s: server.entry });
  const client = await connect("v1", upkeep.stdio("s"));
  await client.toolNames();
  await upkeep.save({ s: { ...server.entry, instances: 2 } });
  await expect.poll(() => upkeep.status("s").instances).toMatchObject([{ state: "ready" }, { state: "ready" }]);
  await upkeep.save({ s: { ...server.entry, callTimeout: 20, tools: { exclude: ["drop"] } } });
  await expect.poll(() => client.heard("tools/list_changed")).toHaveLength(1);
  expect(await client.toolNames()).toEqual(["do"]);
  await expect(client.call("do", { wait: true })).rejects.toThrow("callTimeout");
  await expect.poll(() => server.pids().filter(isRunning)).toEqual([server.pids()[0]]);
});

test("a client of one server outlasts its being broken, switched off, removed and isolated", async () => {
  const server = puppet({ resources: [resource("a://b")] });
  const upkeep = await following({ s: server.entry });
  const client = await connect("v1", upkeep.stdio("s"));
  await client.subscribe("a://b");
  await upkeep.save({ s: { ...server.entry, args: 5 } });
  await expect.poll(() => upkeep.status("s")).toMatchObject({ state: "parked", cause: { kind: "config" } });
  await upkeep.save({ s: { ...server.entry, enabled: false } });
  await upkeep.reaches("s", "stopped");
  await upkeep.save({ s: server.entry });
  await client.call("do", UPDATE);
  await upkeep.save({});
  await upkeep.save({ s: server.entry });
  await client.call("do", UPDATE);
  await upkeep.save({ s: { ...server.entry, isolation: "client" } });
  await client.call("do", UPDATE);
  await expect.poll(() => client.heard("resources/updated")).toHaveLength(3);
});

test("a broken entry keeps its tool filter", async () => {
  const server = puppet({ tools: [tool("do"), tool("drop")] }, { tools: { exclude: ["drop"] } });
  const upkeep = await following({ s: server.entry });
  const client = await connect("v1", upkeep.stdio("s"));
  expect(await client.toolNames()).toEqual(["do"]);
  await upkeep.save({ s: { ...server.entry, tools: { exclude: 5 } } });
  await expect.poll(() => upkeep.status("s")).toMatchObject({ state: "parked", cause: { kind: "config" } });
  expect(await client.toolNames()).toEqual(["do"]);
  await expect(client.call("drop")).rejects.toThrow("Unknown tool: drop");
});

test("a secret that a reload has replaced is still masked", async () => {
  const [before, after] = ["s3cr3t-before-the-reload", "s3cr3t-after-the-reload"];
  const server = puppet();
  const upkeep = await following({ s: { ...server.entry, env: { API_KEY: before } } });
  await upkeep.reaches("s", "ready");
  await upkeep.save({ s: { ...server.entry, env: { API_KEY: after } } });
  const client = await connect("v1", upkeep.stdio("s"));
  await client.call("do", { log: `Rotated ${before} to ${after}.` });
  const rotation = () =>
    upkeep.fleet
      .get("s")
      .logs()
      .find(({ text }) => text.startsWith("Rotated"))?.text;
  await expect.poll(rotation).toBe("Rotated [redacted] to [redacted].");
});

test("edit after edit leaves no process or timer of an earlier entry behind", async () => {
  const [changing, passing] = [puppet(), puppet()];
  const upkeep = await following({});
  const running = () => [...changing.pids(), ...passing.pids()].filter(isRunning);
  const timers = () => upkeep.fleet.runtime.clock.timers.size;
  const atRest = timers();
  for (let round = 0; round < 4; round++) {
    // The second save comes while the first one's servers are starting.
    await upkeep.save({ s: { ...changing.entry, env: { ROUND: "passing" } }, [`p${round}`]: passing.entry });
    await upkeep.save({ s: { ...changing.entry, env: { ROUND: String(round) } } });
    await upkeep.reaches("s", "ready");
    await expect.poll(running).toEqual([upkeep.status("s").pid]);
  }
  await upkeep.save({});
  await expect.poll(running).toEqual([]);
  await expect.poll(timers).toBeLessThanOrEqual(atRest);
});

test("a bad file changes nothing and is logged once, as is a setting that takes a restart", async () => {
  const server = puppet();
  const upkeep = await following({ s: server.entry });
  await upkeep.reaches("s", "ready");
  for (const text of ["", '{"mcpServers": {"s": {"comm']) {
    upkeep.warnings.length = 0;
    writeFileSync(upkeep.file, text);
    await upkeep.reload();
    await upkeep.reload();
    expect(upkeep.warnings).toEqual([expect.stringContaining("Kept the config as it was")]);
  }
  await upkeep.save({ s: server.entry }, { maxStarting: 2 });
  await upkeep.reload();
  expect(upkeep.warnings.slice(1)).toEqual(['The change of "maxStarting" takes effect when upkeep is restarted']);
  expect(upkeep.status("s")).toMatchObject({ state: "ready", epoch: 1 });
});

test("a pipe, which can be read only once, is not read again", async () => {
  needsPosix("named pipes");
  const { fleet } = await start();
  const path = join(scratchFolder(), "config.json");
  execFileSync("mkfifo", [path]);
  const problems = [];
  const watcher = watchConfig(
    fleet,
    { path },
    { env: {}, logger: silentLogger, onProblem: (each) => problems.push(each) },
  );
  await watcher.reload();
  await watcher.close();
  expect(problems).toEqual([]);
});

test("the watch follows an atomic save, a deletion, a symbolic link and its target", async () => {
  needsPosix("symbolic links");
  const upkeep = await following({});
  const other = join(scratchFolder(), "other.json");
  const write = (name) =>
    writeFileSync(other, JSON.stringify({ mcpServers: { [name]: { command: "x", enabled: false } } }));
  const has = (name) => expect.poll(() => upkeep.fleet.servers.map((server) => server.name)).toEqual([name]);
  for (const name of ["renamed", "renamed again"]) {
    write(name);
    renameSync(other, upkeep.file);
    await has(name);
  }
  rmSync(upkeep.file);
  await expect.poll(() => upkeep.warnings).toHaveLength(1);
  write("linked");
  symlinkSync(other, upkeep.file);
  await has("linked");
  write("edited through the link");
  await has("edited through the link");
});

test.skipIf(process.platform === "win32")("SIGHUP reloads `serve`, envFile included", async () => {
  const envFile = join(scratchFolder(), "app.env");
  writeFileSync(envFile, "MODE=old");
  const upkeep = await startUpkeep({ mcpServers: { s: puppet({}, { envFile }).entry } });
  await upkeep.reaches("s", "ready");
  writeFileSync(envFile, "MODE=new");
  upkeep.child.kill("SIGHUP");
  await expect.poll(() => upkeep.status("s")).toMatchObject({ state: "ready", epoch: 2 });
});

test.each([
  [
    "yaml",
    "mcpServers:\n  s:\n    command: x\n    enabled: false\n    args:\n      - a\n      - --read-only\n    tools:\n      exclude:\n        - drop_*\n    pin: true\n",
  ],
  ["toml", '[mcpServers.s]\ncommand = "x"\nenabled = false\npin = true\n[mcpServers.s.tools]\nexclude = ["drop_*"]\n'],
])("a %s config that is cut short changes no server, until a last line shows that it is meant", async (kind, text) => {
  const { fleet } = await start();
  const path = join(scratchFolder(), `config.${kind}`);
  writeFileSync(path, text);
  const server = fleet.add((await loadConfig(path, {})).servers[0]);
  const { spec } = server;
  const warnings = [];
  const logger = { ...silentLogger, warn: (message) => warnings.push(message) };
  const follower = watchConfig(fleet, { path, text }, { env: { UPKEEP_HOME: scratchFolder() }, logger });
  onTestFinished(() => follower.close());
  const save = (saved) => {
    writeFileSync(path, saved);
    return follower.reload();
  };
  for (let end = text.indexOf("command"); end < text.length - 1; end++) {
    await save(text.slice(0, end));
    await save(`# Edited\n${text.slice(0, end).trimEnd()}`);
    expect(fleet.get("s")?.spec, text.slice(0, end)).toBe(spec);
  }
  expect(warnings).toContainEqual(expect.stringContaining("looks cut short"));
  await save(`${text.slice(0, text.lastIndexOf("\n", text.indexOf("pin")))}\n# End\n`);
  expect(server.settings.pin).toBe(false);
});
