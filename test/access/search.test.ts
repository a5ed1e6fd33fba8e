import { expect, test } from "vitest";
import { Ranking } from "../../src/gateway/views/search/ranking.ts";
import { readEntry } from "../../src/protocol/entries/entry.ts";
import { decode, encode } from "../../src/protocol/json.ts";
import { CLIENTS, connect, form } from "../gateway/clients.ts";
import { puppet, tool } from "../gateway/harness.ts";
import { call, modern, notification, session } from "../gateway/raw.ts";
import { RELIST, reader, startWithStore } from "./support.ts";

const searching = (servers) => startWithStore(servers, { toolSearch: true });
const shownAs = (tools) =>
  tools.map((each) => {
    const json = encode(each);
    return { name: each.name, server: { name: "s" }, entry: readEntry("tools", json, false), json: () => json };
  });
const found = async (client, query) => (await client.call("search_tools", { query })).tools.map(({ name }) => name);

test.each([
  ["pull request", "gh__createPullRequest"],
  ["read files", "fs__read_text_file"],
  ["url", "web__fetchURLContent"],
  ["github", "gh__createPullRequest"],
  ["directories", "fs__ls"],
  ["天气", "sky__now"],
  ["fs__ls", "fs__ls"],
])("%s finds %s first", async (query, name) => {
  const tools = [
    tool("gh__createPullRequest", { description: "Opens one on GitHub" }),
    tool("fs__read_text_file"),
    tool("fs__ls", { description: "Lists the files of a directory" }),
    tool("web__fetchURLContent"),
    tool("sky__now", { description: "查询天气预报" }),
  ];
  const { tools: best } = await new Ranking(() => tools.length).search(shownAs(tools), query, 1);
  expect(decode(best[0])).toMatchObject({ name });
});

test("one index serves all clients, is built in slices, and drops what is no longer listed", async () => {
  const edition = (word) =>
    shownAs(Array.from({ length: 200 }, (_, at) => tool(`t${at}`, { description: `${word} `.repeat(50) })));
  const ranking = new Ranking(() => 200);
  const building = ranking.search(edition("first"), "first", 1);
  await new Promise(setImmediate);
  expect(ranking.size).toBeLessThan(200);
  expect((await building).matches).toBe(200);
  expect((await ranking.search(edition("first").slice(0, 3), "first", 5)).matches).toBe(3);
  expect(ranking.size).toBe(200);
  for (const word of ["second", "third", "fourth"])
    expect((await ranking.search(edition(word), "first", 1)).matches).toBe(0);
  expect(ranking.size).toBe(200);
});

test.each(CLIENTS)("%s finds a tool and calls it, with progress and server requests", async (kind) => {
  const inputSchema = { type: "object", properties: { tag: { type: "string", "x-mcp-header": "Tag" } } };
  const server = puppet({ tools: [tool("save_note", { inputSchema }), reader("read_note")] });
  const upkeep = await searching({ s: server });
  const client = await connect(kind, upkeep.http());
  const { tools } = await client.sdk.listTools();
  expect(tools.map(({ name, annotations }) => [name, annotations.readOnlyHint])).toEqual([
    ["call_read_only_tool", true],
    ["call_tool", false],
    ["search_tools", true],
  ]);
  expect(await client.call("search_tools", { query: "save a note", limit: 1 })).toEqual({
    tools: [{ name: "s__save_note", inputSchema, callWith: "call_tool" }],
    matches: 2,
  });

  const steps = [];
  const asking = { name: "s__save_note", arguments: { tag: "x", progress: 7, ask: form("Sure?") } };
  const report = await client.call("call_tool", asking, { onprogress: ({ progress }) => steps.push(progress) });
  expect(report).toMatchObject({ tool: "save_note", tag: "x", answer: { content: { by: kind } } });
  expect(steps).toContain(7);
  expect(await client.call("call_read_only_tool", { name: "s__read_note" })).toMatchObject({ tool: "read_note" });
  await expect(client.call("call_read_only_tool", { name: "s__save_note" })).rejects.toThrow("Use call_tool");
  expect(server.received("tools/call")).toHaveLength(2);
  expect(await (await connect(kind, upkeep.http("s"))).toolNames()).toEqual(["read_note", "save_note"]);
});

test("bad input is a result that says how to fix it", async () => {
  const server = puppet();
  const upkeep = await searching({ s: server });
  for (const [name, given, said] of [
    ["search_tools", {}, '"query"'],
    ["search_tools", { query: "do", limit: 0 }, '"limit"'],
    ["call_tool", {}, '"name"'],
    ["call_tool", { name: "s__do", arguments: "{}" }, "JSON object"],
    ["call_tool", { name: "s__do", tag: "x" }, 'inside "arguments"'],
    ["call_tool", { name: "call_tool" }, "Unknown tool"],
  ]) {
    const { result } = await modern(upkeep.http(), "tools/call", { name, arguments: given });
    expect(result).toMatchObject({ isError: true, content: [{ text: expect.stringContaining(said) }] });
  }
  expect(server.received("tools/call")).toEqual([]);
});

test("arguments stay bytes, and cancellation and replay are those of the tool itself", async () => {
  const server = puppet({ tools: [tool("put"), reader("get")] });
  const client = await session((await searching({ s: server })).http());
  const bytes = '{"z":9007199254740993,"a":1.0}';
  await client.send(JSON.stringify(call(1, { name: "s__put", arguments: "@" }, "call_tool")).replace('"@"', bytes));
  expect(server.received("tools/call")[0].line).toContain(bytes);

  const hang = (id, name) => client.send(call(id, { name, arguments: { wait: true } }, "call_tool"));
  const [cancelled, put, get] = [hang(2, "s__put"), hang(3, "s__put"), hang(4, "s__get")];
  await server.called(4);
  await client.post(notification("notifications/cancelled", { requestId: 2 }));
  await cancelled;
  await expect.poll(() => server.received("notifications/cancelled")).toHaveLength(1);
  server.kill();
  expect((await put).result._meta["upkeep/failure"].delivery).toBe("unknown");
  await server.called(5);
  await client.send(call(5, { name: "s__put", arguments: { release: true } }, "call_tool"));
  expect((await get).result.isError).toBeUndefined();
});

test("filters, pins and grants apply to searches and calls alike", async () => {
  const notes = ["note_a", "note_excluded", "note_ungranted"].map((name) => tool(name));
  const server = puppet({ tools: [...notes, tool("note_b")] }, { pin: true, tools: { exclude: ["*excluded"] } });
  const upkeep = await searching({ s: server, other: puppet({ tools: notes }) });
  const client = await connect("v1", upkeep.http(), { token: await upkeep.token("t", ["s:note_?", "s:*excluded"]) });
  expect(await found(client, "note")).toEqual(["s__note_a", "s__note_b"]);
  server.rescript({ tools: [...notes, tool("note_b", { description: "New" })] });
  await client.call("call_tool", { name: "s__note_a", arguments: RELIST });
  await upkeep.holds("s", ["note_b"]);
  expect(await found(client, "note")).toEqual(["s__note_a"]);
  for (const name of ["s__note_b", "s__note_excluded", "s__note_ungranted", "other__note_a"])
    expect((await client.callTool({ name: "call_tool", arguments: { name } })).isError, name).toBe(true);
  expect(server.received("tools/call")).toHaveLength(1);
});
