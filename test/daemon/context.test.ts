// What a shared server keeps of the window that it serves.
import { spawn } from "node:child_process";
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { ToolListChangedNotificationSchema } from "@modelcontextprotocol/sdk/types.js";
import { expect, onTestFinished, test } from "vitest";
import { scratchFolder } from "../support/scratch.ts";
import { scriptedStdio } from "../support/scripted.ts";
import { call, reference, scratchUser } from "./support.ts";

const variablesSeenBy = async (client) => JSON.parse(await call(client, "get-env"));

test("a window's context reaches the server unless the entry sets it, and windows that agree share", async () => {
  const user = scratchUser({ it: { ...reference("everything", "stdio"), env: { AWS_REGION: "fixed" } } });
  const work = { AWS_PROFILE: "work-profile", DOCKER_CONTEXT: "work-docker", AWS_SECRET_ACCESS_KEY: "work-secret" };
  const first = await user.attach("it", { env: { ...work, AWS_REGION: "a", CLAUDE_PROJECT_DIR: "/a" } });
  const [same, other, merged] = await Promise.all([
    user.attach("it", { env: { ...work, AWS_REGION: "b", CLAUDE_PROJECT_DIR: "/b" } }),
    user.attach("it", { env: { KUBECONFIG: "/other" } }),
    user.attach(undefined, { env: { KUBECONFIG: "/other", GOOGLE_API_KEY: "meant-for-one" } }),
  ]);
  const seen = await Promise.all([first, same, other].map(variablesSeenBy));
  expect(seen[0]).toMatchObject({ ...work, AWS_REGION: "fixed" });
  expect(seen[1]).toEqual(seen[0]);
  expect(seen[2].KUBECONFIG).toBe("/other");
  expect(JSON.stringify(seen[2])).not.toContain("work-");
  expect(JSON.parse(await call(merged, "it__get-env"))).toEqual(seen[2]);
  const servers = await user.servers();
  expect(servers[0].instances.filter(({ pid }) => pid)).toHaveLength(2);
  expect(JSON.stringify(servers) + user.log()).not.toContain("work-");

  user.configure({ it: { ...reference("everything", "stdio"), isolation: "project" } });
  await expect
    .poll(() => variablesSeenBy(same), { timeout: 20_000 })
    .toMatchObject({ AWS_REGION: "b", CLAUDE_PROJECT_DIR: "/b" });
}, 60_000);

test("a server that is known not to start is not listed from the cache, and its recovery is announced", async () => {
  const server = scriptedStdio();
  const user = scratchUser({ it: { ...server.entry, lazy: true, isolation: "project", maxFailures: 1 } });
  await (await user.attach("it")).listTools();
  await user.cli("daemon", "stop");
  server.rescript({ exitCode: 3 });
  expect(await call(await user.attach("it"), "echo", { text: "hi" })).toContain("code 3");

  const [here, elsewhere] = await Promise.all([user.attach("it"), user.attach("it", { cwd: scratchFolder() })]);
  for (const client of [here, elsewhere]) await expect(client.listTools()).rejects.toThrow("code 3");
  const merged = await user.attach();
  expect((await merged.listTools()).tools).toEqual([]);
  await merged.close();

  await user.cli("daemon", "stop");
  const later = await user.attach("it");
  await expect(later.listTools()).rejects.toThrow("code 3");
  await call(here, "echo", { text: "hi" }).catch(String);
  await expect(here.listTools()).rejects.toThrow("code 3");

  const announced = new Promise((resolve) => here.setNotificationHandler(ToolListChangedNotificationSchema, resolve));
  server.rescript({});
  await user.cli("restart", "it");
  await announced;
  expect((await here.listTools()).tools).not.toEqual([]);

  await user.cli("daemon", "stop");
  const starts = server.pids().length;
  expect((await (await user.attach("it")).listTools()).tools).not.toEqual([]);
  expect(server.pids()).toHaveLength(starts);
}, 60_000);

test("attach warns of a variable on its entry that does not reach the server", async () => {
  const { entry } = scriptedStdio();
  const user = scratchUser({ it: { ...entry, env: { ...entry.env, NAMED: `\${NAMED}` } } });
  const own = { NAMED: "1", AWS_PROFILE: "1", FORGOTTEN: "some-value" };
  const { command, args, env } = user.attachEntry("it", { env: { ...own, FROM_THE_SHELL: "1" } });
  mkdirSync(join(user.HOME, ".cursor"));
  writeFileSync(
    join(user.HOME, ".cursor", "mcp.json"),
    JSON.stringify({ mcpServers: { it: { command, args, env: own } } }),
  );
  const child = spawn(command, args, { env, cwd: user.HOME });
  onTestFinished(() => void child.kill());
  const params = { protocolVersion: "2025-06-18", capabilities: {}, clientInfo: { name: "test", version: "1.0.0" } };
  child.stdin.write(`${JSON.stringify({ jsonrpc: "2.0", id: 1, method: "initialize", params })}\n`);
  let stderr = "";
  child.stderr.on("data", (text) => {
    stderr += text;
  });
  await expect.poll(() => stderr, { timeout: 20_000 }).toContain("FORGOTTEN is set on this client's entry");
  expect(stderr).not.toMatch(/NAMED|AWS_PROFILE|FROM_THE_SHELL|some-value/);
}, 60_000);
