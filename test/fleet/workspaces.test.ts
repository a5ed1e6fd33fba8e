// biome-ignore-all lint/suspicious/noTemplateCurlyInString: these are the config's own variables
import { realpathSync } from "node:fs";
import { pathToFileURL } from "node:url";
import { expect, test } from "vitest";
import { readEntry } from "../../src/config/entry.ts";
import { ROOTS_WAIT_MS } from "../../src/gateway/session/roots.ts";
import { fileStore } from "../../src/store/files.ts";
import { CLIENTS, connect } from "../gateway/clients.ts";
import { isRunning, official, puppet, resource, start } from "../gateway/harness.ts";
import { call, initialize, lines, notification, request, requestMeta } from "../gateway/raw.ts";
import { scratchFolder } from "../support/scratch.ts";

const newFolder = () => realpathSync(scratchFolder());
const at = (folder, env = {}) => ({ folder, env });
const uri = (folder) => pathToFileURL(folder).href;
const daemon = (servers, more = {}) => start(servers, { clientWorkspaces: true, ...more });
const allowed = async (client) =>
  (await client.callTool({ name: "list_allowed_directories", arguments: {} })).content[0].text.split("\n").slice(1);

test("clients share a process by the values of the entry's variables, which upkeep itself lacks", async () => {
  const server = puppet({}, { env: { API_KEY: "${PLACES_KEY}" } });
  const upkeep = await daemon({ s: server });
  await upkeep.reaches("s", "parked");
  const attach = (env) => connect("v1", upkeep.stdio(undefined, at(newFolder(), env)));
  const clients = await Promise.all(
    [{ PLACES_KEY: "first-key" }, { PLACES_KEY: "first-key", OTHER: "x" }, { PLACES_KEY: "second-key" }].map(attach),
  );
  expect(await clients[0].toolNames()).toEqual(["s__do"]);
  const [one, same, other] = await Promise.all(clients.map(async (client) => (await client.call("s__do")).pid));
  expect([same, other === one]).toEqual([one, false]);
  expect(upkeep.status("s")).toMatchObject({ state: "ready", instances: [{ pid: one }, { pid: other }] });
  expect(upkeep.status("s").cause).toBeUndefined();
  await expect((await connect("v1", upkeep.http())).call("s__do")).rejects.toThrow("PLACES_KEY");

  await clients[0].sdk.close();
  expect((await clients[1].call("s__do")).pid).toBe(one);
  await clients[2].call("s__do", {
    raw: ["second-key is mine\n", '{"jsonrpc":"2.0","id":$ID,"result":{"content":[{"type":"text","text":"1"}]}}\n'],
  });
  expect(upkeep.fleet.get("s").logs()).toContainEqual(expect.objectContaining({ text: "[redacted] is mine" }));
});

test("the real filesystem server gets each client's roots, or stays on its arguments", async () => {
  const [a, b, c] = [newFolder(), newFolder(), newFolder()];
  const upkeep = await daemon({ s: { ...official("filesystem", "."), isolation: "project" } });
  const roots = [uri(b)];
  const plain = await connect("v1", upkeep.stdio("s", at(a)));
  const rooted = await connect("v1", upkeep.stdio("s", at(a)), { roots });
  expect(await allowed(plain)).toEqual([a]);
  await expect.poll(() => allowed(rooted)).toEqual([b]);
  roots[0] = uri(c);
  await rooted.sdk.sendRootsListChanged();
  await expect.poll(() => allowed(rooted)).toEqual([c]);
  expect(await allowed(plain)).toEqual([a]);
  expect(upkeep.status("s").instances.map(({ project }) => project)).toEqual([a, a, a]);
});

test.each(CLIENTS)("%s: the first call already goes to the instance for its roots", async (kind) => {
  const upkeep = await daemon({ s: puppet({}, { isolation: "project" }) });
  const client = await connect(kind, upkeep.stdio(undefined, at(newFolder())), { roots: ["file:///a"] });
  const ask = { ask: { method: "roots/list" } };
  const first = await client.call("s__do", ask);
  expect(first.answer).toEqual({ roots: [{ uri: "file:///a" }] });
  expect((await client.call("s__do", ask)).pid).toBe(first.pid);
  expect(client.asked).toHaveLength(1);
});

test("a modern client that learns the era over one connection and works over another costs one start", async () => {
  const server = puppet({}, { capabilities: "client" });
  const upkeep = await daemon({ s: server });
  const workspace = at(newFolder());
  const streams = upkeep.stdio("s", workspace);
  await connect("v2 modern", streams);
  streams.input.end();
  await streams.left;
  const second = await connect("v2 modern", upkeep.stdio("s", workspace));
  expect(await second.toolNames()).toEqual(["do"]);
  expect(server.pids()).toHaveLength(1);
});

test("a listing that outlasts its client starts no other process", async () => {
  const server = puppet({ startsAfterFile: "never" }, { capabilities: "client" });
  const upkeep = await daemon({ s: server });
  const streams = upkeep.stdio("s", at(newFolder()));
  lines(streams).write(request(1, "tools/list", { _meta: requestMeta() }));
  await expect.poll(server.pids).toHaveLength(1);
  streams.input.end();
  await expect.poll(() => upkeep.clock.skip(5_000) ?? isRunning(server.pids()[0])).toBe(false);
  await streams.left;
  expect(upkeep.status("s")).toMatchObject({ state: "idle", epoch: 0 });
});

test("a client that never gives its roots is served without", async () => {
  const upkeep = await daemon({ s: puppet({}, { isolation: "project" }) });
  const client = lines(upkeep.stdio("s", at(newFolder())));
  await client.send(initialize(undefined, { roots: {} }));
  client.write(notification("notifications/initialized"));
  client.write(call(77));
  await client.lineWith("roots/list");
  upkeep.clock.skip(ROOTS_WAIT_MS);
  expect(await client.lineWith('"id":77')).toContain("pid");
});

test("a subscription follows its client to other roots", async () => {
  const upkeep = await daemon({ s: puppet({ resources: [resource("a://b")] }, { isolation: "project" }) });
  const roots = ["file:///a"];
  const client = await connect("v1", upkeep.stdio("s", at(newFolder())), { roots });
  await client.subscribe("a://b");
  const before = await client.call("do");
  roots[0] = "file:///b";
  await client.sdk.sendRootsListChanged();
  const after = await client.call("do", { notify: [["notifications/resources/updated", { uri: "a://b" }]] });
  expect(after.pid).not.toBe(before.pid);
  await expect.poll(() => client.heard("resources/updated")).toHaveLength(1);
  expect(client.heard("tools/list_changed")).toEqual([]);
});

test("a new project lists from the cache that another has left, and starts nothing", async () => {
  const store = fileStore(scratchFolder());
  const server = puppet({}, { isolation: "project", env: { HERE: "${workspaceFolder}" } });
  const warming = await start({}, { store });
  warming.fleet.add(readEntry("s", server.entry, { env: {}, folder: process.cwd(), project: newFolder() }));
  await warming.reaches("s", "ready");
  await warming.close();
  const upkeep = await daemon({ s: server }, { store });
  for (const [name, tool] of [
    ["s", "do"],
    [undefined, "s__do"],
  ]) {
    const client = await connect("v1", upkeep.stdio(name, at(newFolder())), { roots: ["file:///a"] });
    expect(await client.toolNames()).toEqual([tool]);
  }
  expect(server.pids()).toHaveLength(1);
});

test("places are capped, and one without clients makes room or ends by itself", async () => {
  const server = puppet({}, { isolation: "project", maxClients: 1 });
  const upkeep = await daemon({ s: server });
  const endpoints = [upkeep.stdio("s", at(newFolder())), upkeep.stdio("s", at(newFolder()))];
  const first = await connect("v1", endpoints[0]);
  await first.call("do");
  const second = await connect("v1", endpoints[1]);
  await expect.poll(() => upkeep.status("s").instances[1].state).toBe("idle");
  await expect(second.call("do")).rejects.toThrow("maxClients");
  await first.sdk.close();
  await endpoints[0].left;
  const { pid } = await second.call("do");
  await second.sdk.close();
  await endpoints[1].left;
  await expect.poll(() => server.pids().filter(isRunning)).toEqual([pid]);
  upkeep.clock.skip(600_000);
  await expect.poll(() => isRunning(pid)).toBe(false);
});

test("a reload reaches each place's instance, though upkeep's own reading is as broken as before", async () => {
  const server = puppet({}, { env: { KEY: "${PLACES_KEY}" } });
  const upkeep = await daemon({ s: server });
  const client = await connect("v1", upkeep.stdio("s", at(newFolder(), { PLACES_KEY: "one" })));
  const { pid } = await client.call("do");
  const update = (more) =>
    upkeep.fleet.get("s").update(readEntry("s", { ...server.entry, ...more }, { env: process.env, folder: "." }));
  update({ callTimeout: "1m" });
  expect((await client.call("do")).pid).toBe(pid);
  update({ args: [...server.entry.args, "more"] });
  expect((await client.call("do")).pid).not.toBe(pid);
});
