import { cpSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import {
  ResourceUpdatedNotificationSchema,
  ToolListChangedNotificationSchema,
} from "@modelcontextprotocol/sdk/types.js";
import { expect, test } from "vitest";
import { VERSION } from "../../src/base/version.ts";
import { scratchFolder } from "../support/scratch.ts";
import { scriptedStdio } from "../support/scripted.ts";
import { spawnUpkeep, UPKEEP_BIN } from "../support/upkeep.ts";
import { call, isAlive, reference, scratchUser, textOf } from "./support.ts";

/** A copy of this upkeep under another version. */
function release(version) {
  const root = scratchFolder();
  const own = join(UPKEEP_BIN, "../../..");
  for (const name of ["dist", "package.json"]) cpSync(join(own, name), join(root, name), { recursive: true });
  symlinkSync(join(own, "node_modules"), join(root, "node_modules"), "junction");
  // The bundle has the version wherever it is used.
  for (const name of readdirSync(join(root, "dist/cli"), { recursive: true })) {
    const file = join(root, "dist/cli", String(name));
    if (file.endsWith(".js")) writeFileSync(file, readFileSync(file, "utf8").replaceAll(VERSION, version));
  }
  return join(root, "dist/cli/main.js");
}

test("when the daemon is killed, each call in flight follows its own server's replay rules", async () => {
  const [usual, keen] = [scriptedStdio(), scriptedStdio()];
  const tools = { overrides: { read: { replay: "never" } } };
  const user = scratchUser({ usual: usual.entry, keen: { ...keen.entry, replay: "idempotent", tools } });
  const [single, merged] = await Promise.all([user.attach("usual"), user.attach()]);
  await Promise.all([call(single, "pid"), call(merged, "keen__pid")]);
  const start = (client, server, name) => client.callTool({ name, arguments: { tag: name, hangOn: server.pids()[0] } });
  const calls = [
    ...["read", "put", "write"].map((name) => start(single, usual, name)),
    ...["keen__read", "keen__put", "keen__write"].map((name) => start(merged, keen, name)),
  ];
  const runs = () => [usual, keen].flatMap((server) => server.received("tools/call").map(({ params }) => params));
  await expect.poll(() => runs().filter(({ name }) => name !== "pid")).toHaveLength(6);

  const { pid } = await user.daemon();
  process.kill(pid, "SIGKILL");
  const results = await Promise.all(calls);
  const outcomes = results.map((result) => result._meta?.["upkeep/failure"]?.delivery ?? textOf(result));
  expect(results[0]._meta).toHaveProperty(["upkeep/restarted"]);
  expect(outcomes).toEqual(["read", "unknown", "unknown", "unknown", "keen__put", "unknown"]);
  expect(textOf(results[2])).toMatch(/The upkeep daemon ended\.\nThe call may have run/);
  expect(await call(single, "write", { tag: "later" })).toBe("later");
  expect([usual.runs("write").length, keen.runs("keen__write").length]).toEqual([1, 1]);
  expect((await user.daemon()).pid).not.toBe(pid);
  await expect.poll(() => usual.pids().filter(isAlive)).toHaveLength(1);
});

test("subscriptions and the log level are restored in a new daemon", async () => {
  const args = [fileURLToPath(new URL("../fixtures/told-server.mjs", import.meta.url))];
  const user = scratchUser({ it: { command: process.execPath, args } });
  const client = await user.attach("it");
  const told = async () => JSON.parse(await call(client, "told"));
  await client.setLoggingLevel("warning");
  await client.subscribeResource({ uri: "test://note" });
  const before = await told();
  const updated = new Promise((resolve) => client.setNotificationHandler(ResourceUpdatedNotificationSchema, resolve));
  process.kill((await user.daemon()).pid, "SIGKILL");
  await expect.poll(told).toMatchObject({ level: "warning", uris: ["test://note"] });
  expect((await told()).pid).not.toBe(before.pid);
  await call(client, "touch");
  expect(await updated).toMatchObject({ params: { uri: "test://note" } });
});

test("an attached client follows a reload, even to a variable that it was not asked for", async () => {
  const entry = reference("everything", "stdio");
  const user = scratchUser({ it: entry });
  const client = await user.attach("it", { env: { WHO: "this window" } });
  expect(await call(client, "get-env")).not.toContain("this window");
  user.configure({ it: { ...entry, env: { ACCOUNT: `\${WHO}` } } });
  await expect.poll(() => call(client, "get-env"), { interval: 200 }).toContain("this window");
});

test("a newer attach replaces the daemon once running calls finish, and an older one follows it", async () => {
  const server = scriptedStdio();
  const user = scratchUser({ it: server.entry });
  const older = await user.attach("it");
  const running = call(older, "write", { tag: "running", ms: 1_500 });
  await expect.poll(() => server.runs("running")).toHaveLength(1);

  const newer = await user.attach("it", { bin: release("999.0.0") });
  expect(isAlive(server.pids()[0])).toBe(false);
  expect(await running).toBe("running");
  expect(await call(older, "pid")).toBe(await call(newer, "pid"));
  expect(await user.daemon()).toMatchObject({ version: "999.0.0", clients: 2 });
  expect(server.pids()).toHaveLength(2);
});

test("after daemon stop, a client still lists its tools, and its next call brings the daemon back", async () => {
  const server = scriptedStdio();
  const user = scratchUser({ it: server.entry });
  const client = await user.attach("it");
  const listed = await client.listTools();
  await call(client, "pid");
  expect(await user.cli("daemon", "stop")).toMatchObject({ code: 0, stdout: expect.stringContaining("Stopped") });
  expect(await client.listTools()).toEqual(listed);
  expect(await user.cli("daemon", "status")).toMatchObject({ code: 3 });
  expect(server.pids().filter(isAlive)).toEqual([]);
  expect((await client.callTool({ name: "write", arguments: { tag: "back" } })).content).toMatchObject([
    { text: "back" },
    { text: expect.stringMatching(/"it" has restarted.*The upkeep daemon was stopped/) },
  ]);
});

test("a client is given the cause of a bad config or name, and its tools once that is fixed", async () => {
  const user = scratchUser();
  user.write('{ "mcpServers": {\n  "it": oops');
  const client = await user.attach("it");
  const changed = new Promise((resolve) => client.setNotificationHandler(ToolListChangedNotificationSchema, resolve));
  await expect(client.listTools()).rejects.toThrow(/config\.json:2/);
  expect(await user.daemon()).toMatchObject({ state: "misconfigured", problem: { hint: expect.any(String) } });

  user.configure({ other: scriptedStdio().entry });
  await expect.poll(() => call(client, "pid")).toContain('No server is named "it"');
  user.configure({ it: scriptedStdio().entry });
  await changed;
  expect(await call(client, "echo", { text: "fixed" })).toBe("fixed");
});

test("where no daemon can start, attach warns and runs its own server, which ends with it", async () => {
  const [server, other] = [scriptedStdio(), scriptedStdio()];
  const user = scratchUser({ it: server.entry, other: { ...other.entry, isolation: "shared" } });
  for (const folder of ["run", "store", "logs", "history"]) writeFileSync(join(user.home, folder), "");
  const attach = spawnUpkeep(["attach", "it"], user);
  const request = { jsonrpc: "2.0", id: 1, method: "tools/call", params: { name: "echo", arguments: { text: "hi" } } };
  attach.child.stdin.end(`${JSON.stringify(request)}\n`);
  const { code, stdout, stderr } = await attach.exited;
  expect([code, textOf(JSON.parse(stdout).result)]).toEqual([0, "hi"]);
  expect(stderr).toMatch(/can't hold the daemon's files \(E\w+\), so this client has servers of its own/);
  expect([server.pids().filter(isAlive), other.pids()]).toEqual([[], []]);
});

test.skipIf(process.platform !== "linux")(
  "a killed daemon is an incident, and its server and what that detached end before the next copy starts",
  async () => {
    const server = scriptedStdio();
    const pids = join(scratchFolder(), "pids");
    // The shell and its detached child outlast TERM. It notes each earlier copy that is not dead as it starts.
    const script = `for old in $(cat ${pids}); do cut -d " " -f 3 /proc/$old/stat | grep -v Z >> ${pids}.beside; done
      echo $$ >> ${pids}; trap '' TERM; setsid sleep 30 > /dev/null 2>&1 & echo $! >> ${pids}
      "$@"; exec sleep 30`;
    const args = ["-c", script, "sh", server.entry.command, ...server.entry.args];
    const user = scratchUser({ it: { ...server.entry, command: "/bin/sh", args, closeTimeout: "1s" } });
    const client = await user.attach("it");
    await call(client, "pid");
    const { pid } = await user.daemon();
    process.kill(pid, "SIGKILL");
    await call(client, "pid");
    expect(readFileSync(`${pids}.beside`, "utf8")).toBe("");
    const { incidents } = JSON.parse((await user.cli("why", "it", "--json")).stdout);
    expect(incidents).toMatchObject([{ pid, cause: { message: expect.stringContaining("was killed") } }]);
  },
);
