import { writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { pathToFileURL } from "node:url";
import { expect, test, vi } from "vitest";
import { Fleet } from "../../src/index.ts";
import { TOOL_NAMES } from "../fixtures/behaviour.mjs";
import { scriptedHttp, scriptedStdio } from "../support/scripted.ts";
import { configFile } from "../support/upkeep.ts";
import { failureOf, isAlive, owned, textOf } from "./support.ts";

const namesOf = async (items) => (await items).map(({ name }) => name);
const toolsOf = (...servers) => servers.flatMap((server) => TOOL_NAMES.map((tool) => `${server}__${tool}`));
const statesOf = (statuses) => Object.fromEntries(statuses.map(({ name, state }) => [name, state]));

test("listings and calls are merged, and follow add and remove", async () => {
  const [local, remote] = [scriptedStdio(), await scriptedHttp({ era: "modern" })];
  const fleet = owned(new Fleet({ mcpServers: { local: local.entry } }));
  expect(await textOf(fleet.callTool("local__pid"))).toBe(String(fleet.get("local").status.pid));
  expect(await namesOf(fleet.listTools())).toEqual(toolsOf("local"));

  expect(fleet.add("far", remote.entry)).toBe(fleet.get("far"));
  expect(() => fleet.add("far", remote.entry)).toThrow('There is a server named "far" already');
  expect(await namesOf(fleet.listTools())).toEqual(toolsOf("far", "local"));
  expect(await textOf(fleet.callTool("far__echo", { text: "hi" }))).toBe("hi");

  const notified = vi.fn();
  fleet.on("notification", notified);
  expect(await fleet.remove("local")).toMatchObject({ name: "local", state: "stopped" });
  expect(notified).toHaveBeenCalledWith({ server: "local", method: "notifications/tools/list_changed", params: {} });
  expect(await fleet.remove("local")).toBeUndefined();
  expect(local.pids().map(isAlive)).toEqual([false]);
  expect(await namesOf(fleet.servers)).toEqual(["far"]);
  expect(await namesOf(fleet.listTools())).toEqual(toolsOf("far"));
  await expect(fleet.callTool("local__pid")).rejects.toMatchObject({ name: "ServerError", code: -32602 });
});

test("a server that comes up late joins the listing", async () => {
  const peer = await scriptedHttp();
  peer.down();
  const fleet = owned(new Fleet({ mcpServers: { late: { ...peer.entry, maxFailures: 1 } } }));
  expect(await fleet.listTools()).toEqual([]);
  expect(await failureOf(fleet.callTool("late__pid"))).toMatchObject({
    server: "late",
    fault: { kind: "unreachable" },
  });
  await peer.up();
  await fleet.get("late").start();
  expect(await namesOf(fleet.listTools())).toEqual(toolsOf("late"));
});

test("ready waits for every server, and then rejects with the first failure by name", async () => {
  const fleet = owned(new Fleet({ mcpServers: { good: scriptedStdio().entry, worse: {}, bad: { url: 7 } } }));
  expect(await failureOf(fleet.ready())).toMatchObject({ server: "bad", fault: { kind: "config" } });
  expect(statesOf(fleet.status)).toEqual({ bad: "parked", good: "ready", worse: "parked" });
});

test("ready does not start a lazy server, and skips those that are stopped or removed", async () => {
  const peer = scriptedStdio();
  const { entry } = await scriptedHttp();
  const mcpServers = { lazy: { ...peer.entry, lazy: true }, off: { ...entry, enabled: false }, gone: entry };
  const fleet = owned(new Fleet({ mcpServers }));
  await Promise.all([fleet.ready(), fleet.remove("gone")]);
  await expect.poll(() => statesOf(fleet.status)).toEqual({ lazy: "idle", off: "stopped" });
  expect(statesOf(await fleet.ready())).toEqual({ lazy: "idle", off: "stopped" });
  expect(peer.pids()).toHaveLength(1);
});

test("the fleet gets all its servers' events, and a closed server gets none from a new one of its name", async () => {
  const { entry } = await scriptedHttp();
  const fleet = owned(new Fleet());
  const seen = [];
  fleet.on("status", ({ name, state }) => seen.push(`${name} ${state}`));
  const first = fleet.add("a", entry);
  await first.ready();
  await first.close();
  const stale = vi.fn();
  first.on("status", stale);
  first.on("notification", stale);
  await fleet.add("a", entry).ready();
  await first.close();
  expect(seen).toEqual(["a starting", "a ready", "a stopping", "a stopped", "a starting", "a ready"]);
  expect(stale).not.toHaveBeenCalled();
});

test("a file's paths and defaults hold for its servers, and for those added later", async () => {
  const mcpServers = { a: { command: process.execPath, args: ["here.mjs"], cwd: "." } };
  const file = configFile({ mcpServers, defaults: { tools: { include: ["pid"] } } });
  writeFileSync(join(dirname(file), "here.mjs"), `import "${pathToFileURL(scriptedStdio().entry.args[0])}";`);
  const fleet = owned(await Fleet.fromFile(pathToFileURL(file)));
  fleet.add("b", mcpServers.a);
  await fleet.ready();
  expect(await namesOf(fleet.listTools())).toEqual(["a__pid", "b__pid"]);
});

test("a config that is bad as a whole throws, with the fix", async () => {
  expect(() => new Fleet("mcp.json")).toThrow("Fleet.fromFile()");
  expect(() => new Fleet({ memory: { command: "node" } })).toThrow(/has no "mcpServers".*List the servers/);
  expect(() => new Fleet({ listWait: "soon" })).toThrow("config.listWait");
  await expect(Fleet.fromFile(`${configFile({})}.missing`)).rejects.toThrow("config.json.missing");
  expect(new Fleet({ mcpServers: undefined, defaults: { lazy: true }, listWait: 1 }).status).toEqual([]);
});

test("a closed fleet stays closed", async () => {
  const peer = scriptedStdio();
  const fleet = owned(new Fleet({ mcpServers: { a: peer.entry } }));
  {
    await using held = fleet;
    await held.ready();
  }
  expect(peer.pids().map(isAlive)).toEqual([false]);
  expect(statesOf(await fleet.close())).toEqual({ a: "stopped" });
  expect((await failureOf(fleet.callTool("a__pid"))).fault.kind).toBe("stopped");
  expect((await failureOf(fleet.ready())).fault.kind).toBe("stopped");
  expect(() => fleet.add("b", peer.entry)).toThrow("closed");
});

test.each(["legacy", "modern"])("a call's _meta reaches a %s server, beside upkeep's own", async (era) => {
  const peer = await scriptedHttp({ era });
  const fleet = owned(new Fleet({ mcpServers: { one: peer.entry } }));
  const mine = { "example.com/user": { name: "Zoë" }, größe: 1 };
  const _meta = {
    ...mine,
    unset: undefined,
    progressToken: "mine",
    "io.modelcontextprotocol/protocolVersion": era === "modern" ? "mine" : undefined,
  };
  await fleet.callTool("one__write", { tag: "a" }, { _meta, onProgress() {} });
  await fleet
    .get("one")
    .request("tools/call", { name: "write", arguments: { tag: "b" }, _meta: { kept: 1 } }, { _meta });
  const [a, b] = ["a", "b"].map((tag) => peer.runs(tag)[0].params._meta);
  expect(a).toMatchObject(mine);
  expect(b).toMatchObject({ ...mine, kept: 1 });
  expect(Object.values(a)).not.toContain("mine");
  await expect(fleet.callTool("one__write", {}, { _meta: "text" })).rejects.toThrow("_meta must be an object");
});
