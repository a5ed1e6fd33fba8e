import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { Fleet } from "../../src/index.ts";
import { RELIST, startWithStore } from "../access/support.ts";
import { scratchFolder } from "../support/scratch.ts";
import { connect } from "./clients.ts";
import { puppet, start, tool } from "./harness.ts";

const ui = (name, meta) => tool(name, { _meta: { ui: meta } });
const toolsOf = (name) => [
  ui("show", { resourceUri: `ui://${name}/view` }),
  ui("refresh", { visibility: ["app"] }),
  ui("think", { visibility: ["model"] }),
  tool(`only_${name}`),
];
const app = (name, settings) =>
  puppet({ name, tools: toolsOf(name), resources: [{ uri: `ui://${name}/view`, name }] }, settings);

test("an app's call reaches the server whose app is open, and is refused where that is uncertain", async () => {
  const upkeep = await start({ a: app("a"), b: app("b"), plain: puppet({ tools: [tool("refresh"), tool("do")] }) });
  const [first, second] = [await connect("v1", upkeep.http()), await connect("v2 legacy", upkeep.http())];
  expect((await first.call("only_b")).server).toBe("b");
  for (const name of ["do", "think"]) await expect(first.call(name)).rejects.toThrow("Unknown tool");
  await expect(first.call("refresh")).rejects.toThrow("several servers");
  await first.call("a__show");
  await second.sdk.readResource({ uri: "ui://b/view" });
  expect([(await first.call("refresh")).server, (await second.call("refresh")).server]).toEqual(["a", "b"]);
  await expect(first.call("only_b")).rejects.toThrow("Unknown tool");
  await first.call("b__show");
  await expect(first.call("refresh")).rejects.toThrow("several servers");
});

test("an app's call is not sent while a server that may be the app's own is still starting", async () => {
  const gate = join(scratchFolder(), "go");
  const [early, late] = [app("early"), puppet({ tools: toolsOf("late"), startsAfterFile: gate })];
  const upkeep = await start({ early, late }, { listWait: 1 });
  const client = await connect("v1", upkeep.http());
  await client.call("early__think");
  await expect(client.call("refresh")).rejects.toThrow("several servers");
  writeFileSync(gate, "");
  await client.call("late__think");
  await expect(client.call("refresh")).rejects.toThrow("several servers");
  expect((await client.call("only_early")).server).toBe("early");
});

test("an app that only a resource reveals has its call held, not refused, while another server starts", async () => {
  const gate = join(scratchFolder(), "go");
  const early = puppet({ name: "early", tools: [tool("refresh")], resources: [{ uri: "ui://view", name: "view" }] });
  const late = puppet({ startsAfterFile: gate });
  const fleet = new Fleet({ mcpServers: { early: early.entry, late: late.entry } });
  onTestFinished(() => fleet.close());
  await Promise.all([fleet.get("early").listTools(), fleet.get("early").listResources()]);
  const call = fleet.callTool("refresh");
  writeFileSync(gate, "");
  await call;
  expect(early.received("tools/call").map(({ params }) => params.name)).toEqual(["refresh"]);
});

test("an app gets round no filter, pin or grant, and its hidden tool is not taken for another server's", async () => {
  const [a, b] = [app("a", { tools: { exclude: ["refresh"] } }), app("b", { pin: true })];
  const upkeep = await startWithStore({ a, b });
  const client = await connect("v1", upkeep.http());
  await expect(client.call("refresh")).rejects.toThrow("not run");
  await client.call("a__show");
  await expect(client.call("refresh")).rejects.toThrow("Unknown tool");
  const limited = await connect("v1", upkeep.http(), { token: await upkeep.token("t", ["b:show", "b:only_b"]) });
  await expect(limited.call("refresh")).rejects.toThrow("Unknown tool");
  b.rescript({ tools: [ui("show", { resourceUri: "ui://b/view" }), tool("only_b", { description: "changed" })] });
  await limited.call("only_b", RELIST);
  await upkeep.holds("b", ["only_b"]);
  await expect(limited.call("only_b")).rejects.toThrow("held back");
  expect([a, b].flatMap((each) => each.received("tools/call").map(({ params }) => params.name))).toEqual([
    "show",
    "only_b",
  ]);
});

test("with toolSearch, a model neither finds nor runs an app's own tool, and the app still does", async () => {
  const upkeep = await start({ a: app("a") }, { toolSearch: true });
  const client = await connect("v1", upkeep.http());
  const search = async (query) => (await client.call("search_tools", { query })).tools.map(({ name }) => name);
  expect([await search("refresh"), await search("think")]).toEqual([[], ["a__think"]]);
  expect(await search("a__refresh")).not.toContain("a__refresh");
  for (const name of ["a__refresh", "refresh", "only_a"])
    await expect(client.call("call_tool", { name })).rejects.toThrow("Unknown tool");
  for (const name of ["a__refresh", "refresh"]) expect((await client.call(name)).tool).toBe("refresh");
  expect(await client.toolNames()).toHaveLength(3);
  const capabilities = { extensions: { "io.modelcontextprotocol/ui": {} } };
  const host = await connect("v1", upkeep.http(), { capabilities });
  expect((await host.toolNames()).slice(3)).toEqual(["a__refresh", "a__show", "a__think"]);
});

test("a model's call that waits for a server's first listing is judged by that listing", async () => {
  const gate = join(scratchFolder(), "go");
  const late = puppet({ tools: toolsOf("late"), startsAfterFile: gate });
  const upkeep = await start({ late }, { toolSearch: true, listWait: 1 });
  const calling = (await connect("v1", upkeep.http())).call("call_tool", { name: "late__refresh" });
  await expect.poll(() => upkeep.status("late").queued).toBe(1);
  writeFileSync(gate, "");
  await expect(calling).rejects.toThrow("does not offer that tool to a model");
  expect(late.received("tools/call")).toEqual([]);
});
