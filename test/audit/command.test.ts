import { mkdirSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { needsPosix } from "../support/posix.ts";
import { scriptedStdio } from "../support/scripted.ts";
import { configFile, runUpkeep, startUpkeep } from "../support/upkeep.ts";
import { followAudit, linesIn } from "./support.ts";

const callOn = (upkeep, name, args) =>
  upkeep.api("/servers/s/call", { method: "POST", body: JSON.stringify({ name, arguments: args }) });

test("a path that can't be opened stops the start", async () => {
  const file = configFile({ audit: "missing/audit.jsonl", mcpServers: {} });
  const { code, stderr } = await runUpkeep(["serve", "--config", file, "--port", "0"]);
  expect([code, stderr]).toEqual([
    2,
    expect.stringMatching(/audit\.jsonl can't be opened \(ENOENT\)\.\nCreate its folder/),
  ]);
});

test("commands that run without a gateway record their actions too", async () => {
  const file = configFile({ audit: "audit.jsonl", mcpServers: { s: scriptedStdio().entry } });
  const cli = (...args) => runUpkeep([...args, "--config", file], { home: dirname(file) });
  await cli("token", "create", "ci", "--allow", "s");
  await cli("token", "revoke", "ci");
  await cli("call", "s", "pid");
  expect(linesIn(join(dirname(file), "audit.jsonl"))).toMatchObject([
    { caller: "local", action: "token create", name: "ci", outcome: "ok" },
    { action: "token revoke", name: "ci", outcome: "ok" },
    { server: "s", tool: "pid", outcome: "ok" },
  ]);
});

test("serve follows reloads, shows lost lines, and records a call that a second signal cuts off", async (context) => {
  needsPosix(context);
  const mcpServers = { s: scriptedStdio().entry };
  const config = configFile({ mcpServers });
  const upkeep = await startUpkeep(config);
  const folder = join(dirname(config), "logs");
  const file = join(folder, "audit.jsonl");
  const reload = (audit) => {
    writeFileSync(config, JSON.stringify({ audit, mcpServers }));
    upkeep.child.kill("SIGHUP");
  };
  const logs = (text) => expect.poll(() => upkeep.output.stderr).toMatch(text);

  reload("log");
  await logs(/^\{"level":"info","msg":"audit",.*"action":"reload".*"outcome":"ok".*\}$/m);
  reload(file);
  await logs(/Kept the config as it was: The audit log .* can't be opened/);
  await logs(/"action":"reload".*"outcome":"failed"/);
  mkdirSync(folder);
  upkeep.child.kill("SIGHUP");
  await expect.poll(() => linesIn(file)).toContainEqual(expect.objectContaining({ action: "reload", outcome: "ok" }));

  rmSync(folder, { recursive: true });
  await callOn(upkeep, "pid");
  await logs(/can't be written/);
  expect((await (await upkeep.api("/servers")).json()).audit).toEqual({ target: file, lost: 1, problem: "ENOENT" });
  expect(await (await upkeep.api("/../metrics")).text()).toContain("\nupkeep_audit_lost_total 1\n");
  expect((await upkeep.cli("status")).stdout).toContain("can't be written (ENOENT). Lines lost: 1.");

  mkdirSync(folder);
  callOn(upkeep, "write", { hang: true }).catch(() => {});
  await expect.poll(() => upkeep.status("s")).toMatchObject({ inFlight: 1 });
  await expect.poll(() => upkeep.child.kill("SIGTERM")).toBe(false);
  await followAudit(file)({ tool: "write", outcome: "failed", delivery: "unknown", reason: "stopped" });
});
