// upkeep fetches no listing that nobody has asked for, and lets none hold up a call.
import { expect, test } from "vitest";
import { scriptedHttp } from "../support/scripted.ts";
import { connect } from "./clients.ts";
import { puppet, start } from "./harness.ts";

const ALL = { tools: {}, prompts: {}, resources: {} };
const read = async (client, name = "read") => (await client.callTool({ name, arguments: {} })).content[0].text;
const listings = (peer) => peer.journal().flatMap(({ method }) => (method?.endsWith("/list") ? [method] : []));
const answering = (method, body) => (message, response) =>
  message.method === method &&
  response
    .writeHead(200, { "content-type": "application/json" })
    .end(JSON.stringify({ jsonrpc: "2.0", id: message.id, ...body(message.params) }));
const endless = (field) => (params) => ({ result: { [field]: [], nextCursor: `${Number(params?.cursor ?? 0) + 1}` } });

test.each([undefined, "s"])("a client of /mcp/%s that wants one tool causes no other listing", async (endpoint) => {
  const peer = await scriptedHttp({
    capabilities: ALL,
    ignore: ["prompts/list"],
    intercept: answering("resources/list", endless("resources")),
  });
  const client = await connect("v1", (await start({ s: peer.entry })).http(endpoint));
  await client.toolNames();
  expect(await read(client, endpoint ? "read" : "s__read")).toBe("done");
  expect(listings(peer)).toEqual(["tools/list"]);
});

test("endless pages of tools are not followed for nobody", async () => {
  const peer = await scriptedHttp({ intercept: answering("tools/list", endless("tools")) });
  const client = await connect("v1", (await start({ s: peer.entry })).http("s"));
  expect(await read(client)).toBe("done");
  expect(listings(peer)).toHaveLength(5);
});

test.each([
  ["never answered", { ignore: ["tools/list"] }],
  [
    "refused with 500",
    { intercept: ({ method }, response) => method === "tools/list" && response.writeHead(500).end() },
  ],
])("a call is served though tools/list is %s", async (_, script) => {
  const peer = await scriptedHttp(script);
  expect(await read(await connect("v1", (await start({ s: peer.entry })).http("s")))).toBe("done");
});

test("a pinned server gets no call before its tools are listed", async () => {
  const peer = await scriptedHttp({ ignore: ["tools/list"] });
  const upkeep = await start({ s: { ...peer.entry, pin: true, waitTimeout: "1500ms" } });
  expect(await read(await connect("v1", upkeep.http("s")))).toContain("was not ready");
  expect(peer.received("tools/call")).toEqual([]);
});

test("a client that asks for an endless listing gets the server's own pages", async () => {
  const page = answering("resources/list", endless("resources"));
  const slowly = (message, response) =>
    message.method === "resources/list" && setTimeout(() => page(message, response), 20);
  const peer = await scriptedHttp({ capabilities: ALL, intercept: slowly });
  const { sdk } = await connect("v1", (await start({ s: peer.entry })).http("s"));
  expect(await sdk.listResources()).toEqual({ resources: [], nextCursor: "1" });
  expect(await sdk.listResources({ cursor: "1" })).toEqual({ resources: [], nextCursor: "2" });
});

test("a server's own error for a listing reaches the client", async () => {
  const refuse = answering("prompts/list", () => ({ error: { code: -32001, message: "Choose a project first" } }));
  const peer = await scriptedHttp({ capabilities: ALL, intercept: refuse });
  const { sdk } = await connect("v1", (await start({ s: peer.entry })).http("s"));
  await expect(sdk.listPrompts()).rejects.toMatchObject({ code: -32001 });
});

test("a client of one server hears each change that it announces, listed or not", async () => {
  const client = await connect("v1", (await start({ s: puppet() })).stdio("s"));
  await client.toolNames();
  await client.call("do", { notify: [["notifications/tools/list_changed"], ["notifications/prompts/list_changed"]] });
  await expect
    .poll(() => [client.heard("tools/list_changed").length, client.heard("prompts/list_changed").length])
    .toEqual([1, 1]);
});

test("a modern server's changes are heard though it streams them as lines of JSON", async () => {
  const streams = [];
  const intercept = ({ method }, response) =>
    method === "subscriptions/listen" && streams.push(response.writeHead(200, { "content-type": "application/json" }));
  const peer = await scriptedHttp({ era: "modern", capabilities: { tools: { listChanged: true } }, intercept });
  const client = await connect("v1", (await start({ s: peer.entry })).stdio("s"));
  await client.toolNames();
  await expect.poll(() => streams).toHaveLength(1);
  streams[0].write('{"jsonrpc":"2.0","method":"notifications/tools/list_changed"}\n');
  await expect.poll(() => client.heard("tools/list_changed")).toHaveLength(1);
});
