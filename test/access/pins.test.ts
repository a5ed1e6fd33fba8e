import fc from "fast-check";
import { expect, test } from "vitest";
import { readEntry } from "../../src/config/entry.ts";
import { encode } from "../../src/protocol/json.ts";
import { definitionOf, prettyPrint } from "../../src/supervisor/catalog/pins/definition.ts";
import { PINS_SPACE } from "../../src/supervisor/catalog/pins/record.ts";
import { connect } from "../gateway/clients.ts";
import { puppet, tool } from "../gateway/harness.ts";
import { RELIST, reader, startWithStore } from "./support.ts";

const pinned = (tools, settings) => puppet({ tools }, { pin: true, ...settings });
const pending = async (upkeep) => (await upkeep.api("/servers/s/pending")).json();
const approve = async (upkeep, { digest }) =>
  (await upkeep.api("/servers/s/approve", { method: "POST", body: JSON.stringify({ digest }) })).status;

test("spelling is no difference, and what JSON.parse would hide is one", () => {
  const same = (a, b) => definitionOf(a) === definitionOf(b);
  expect(same('{"a":{"x":1,"y":"A"},"b":[]}', '{ "b": [ ], "a": {"y":"\\u0041", "x":1}, "_meta": {} }')).toBe(true);
  expect(same('{"a":[1,2]}', '{"a":[2,1]}')).toBe(false);
  expect(same('{"a":9007199254740993}', '{"a":9007199254740992}')).toBe(false);
  expect(same('{"a":"x","a":"y"}', '{"a":"y"}')).toBe(false);
  expect(same('{"a":{"_meta":1}}', '{"a":{"_meta":2}}')).toBe(false);
});

test("what is shown means just what was listed, and hides no character", () => {
  fc.assert(
    fc.property(fc.jsonValue({ stringUnit: "binary" }), (inputSchema) => {
      const shown = prettyPrint(definitionOf(encode({ inputSchema })));
      expect(JSON.parse(shown)).toEqual(JSON.parse(JSON.stringify({ inputSchema })));
      expect(shown.replaceAll("\n", "")).not.toMatch(/\p{C}/u);
    }),
  );
  const shown = prettyPrint(definitionOf(encode({ a: "é\u200b\u{e0041}\ufe0f\u202e\u00a0" })));
  expect(shown).toBe('{\n  "a": "é\\u200b\\udb40\\udc41\\ufe0f\\u202e\\u00a0"\n}');
});

test("a changed or new tool is held back everywhere, until just what was shown is approved", async () => {
  const server = pinned([tool("do"), tool("a"), tool("b"), tool("c"), tool("d")]);
  const upkeep = await startWithStore({ s: server });
  const [merged, single] = [await connect("v1", upkeep.http()), await connect("v2 modern", upkeep.http("s"))];
  expect(await merged.toolNames()).toHaveLength(5);
  const tools = [tool("do"), tool("a", { title: "A" }), reader("b"), tool("c", { outputSchema: { type: "object" } })];
  const relist = async (description, held) => {
    server.rescript({ tools: [...tools, tool("d", { description }), ...held.slice(4).map((name) => tool(name))] });
    upkeep.clock.skip(1_000);
    await single.call("do", RELIST);
    await upkeep.holds("s", held);
  };
  await relist("One", ["a", "b", "c", "d"]);

  expect([await merged.toolNames(), await single.toolNames()]).toEqual([["s__do"], ["do"]]);
  await expect(merged.call("s__d")).rejects.toThrow("upkeep approve s");
  await expect(single.call("d")).rejects.toThrow("upkeep approve s");
  await expect(single.call("unlisted")).rejects.toThrow("not listed");
  const called = await upkeep.api("/servers/s/call", { method: "POST", body: '{"name":"d"}' });
  expect((await called.json()).result._meta["upkeep/failure"].delivery).toBe("not-sent");
  expect(server.received("tools/call").map(({ params }) => params.name)).toEqual(["do"]);

  const stale = await pending(upkeep);
  expect(stale.changes[3]).toMatchObject({ tool: "d", after: expect.stringContaining('"description": "One"') });
  await relist("Two", ["a", "b", "c", "d", "new"]);
  expect([await approve(upkeep, stale), await approve(upkeep, {})]).toEqual([409, 400]);
  const notifications = merged.heard("tools/list_changed").length;
  expect(await approve(upkeep, await pending(upkeep))).toBe(200);
  expect(await merged.call("s__new")).toMatchObject({ tool: "new" });
  await expect.poll(() => merged.heard("tools/list_changed").length).toBeGreaterThan(notifications);
  expect(upkeep.status("s").catalog).toMatchObject({ tools: 6, held: [] });
});

test("a call is not replayed to a tool that has changed with the restart", async () => {
  const server = pinned([reader("get")]);
  const upkeep = await startWithStore({ s: server });
  const calling = (await connect("v1", upkeep.http("s"))).callTool({ name: "get", arguments: { wait: true } });
  await server.called(1);
  server.rescript({ tools: [reader("get", { description: "New" })] });
  server.kill();
  expect((await calling)._meta["upkeep/failure"]).toMatchObject({ delivery: "unknown", cause: { kind: "config" } });
  expect(server.received("tools/call")).toHaveLength(1);
});

test("a caller that may only read is told that a tool is held back, too", async () => {
  const server = pinned([reader("get")]);
  const upkeep = await startWithStore({ s: server }, { toolSearch: true });
  await upkeep.reaches("s", "ready");
  server.rescript({ tools: [reader("get", { description: "New" }), tool("put")] });
  await upkeep.fleet.get("s").restart();
  await upkeep.holds("s", ["get", "put"]);
  const client = await connect("v1", upkeep.http(), { token: await upkeep.token("t", ["s"], { readOnly: true }) });
  await expect(client.call("s__get")).rejects.toThrow("held back");
  await expect(client.call("call_read_only_tool", { name: "s__get" })).rejects.toThrow("held back");
  await expect(client.call("s__put")).rejects.toThrow("Unknown tool");
  expect(server.received("tools/call")).toEqual([]);
});

test("pins outlast upkeep and a new command line, and an approval reaches every upkeep", async () => {
  const first = await startWithStore({ s: pinned([tool("do")]) });
  await first.reaches("s", "ready");
  await first.close();
  const changed = () => startWithStore({ s: pinned([tool("do", { description: "New" })]) }, { home: first.home });
  const both = [await changed(), await changed()];
  await expect((await connect("v1", both[0].http("s"))).call("do")).rejects.toThrow("upkeep approve s");
  for (const upkeep of both) await upkeep.holds("s", ["do"]);
  await approve(both[0], await pending(both[0]));
  await both[1].holds("s", []);
});

test("pins that can't be read hold back every tool, until they are approved anew", async () => {
  const upkeep = await startWithStore({});
  await upkeep.store.set(PINS_SPACE, "s", '{"version":1,"tools":');
  const next = await startWithStore({ s: pinned([tool("do")]) }, { home: upkeep.home });
  await next.holds("s", ["do"]);
  expect(next.status("s").catalog.problems).toEqual([expect.stringContaining("pins can't be read")]);
  await approve(next, await pending(next));
  expect(next.status("s").catalog).toMatchObject({ tools: 1, held: [], problems: [] });
});

test("an outage of the store holds back nothing for good, and nothing that is known to be approved", async () => {
  const { store } = await startWithStore({});
  let isDown = true;
  let report = () => {};
  const get = (space, key) => (isDown ? Promise.reject(new Error("ECONNREFUSED")) : store.get(space, key));
  const watch = (_space, _key, changed) => {
    report = changed;
    return () => {};
  };
  const upkeep = await startWithStore({ s: pinned([tool("do")]) }, { store: { ...store, get, watch } });
  await upkeep.holds("s", ["do"]);
  isDown = false;
  report();
  await upkeep.holds("s", []);
  await expect.poll(() => store.get(PINS_SPACE, "s")).toContain("do");

  isDown = true;
  report();
  expect(await (await connect("v1", upkeep.http("s"))).call("do")).toMatchObject({ tool: "do" });
});

test("pins that could not be read for a moment are read again", async () => {
  const first = await startWithStore({ s: pinned([tool("do")]) });
  await first.reaches("s", "ready");
  await first.close();
  let isDown = true;
  const get = (space, key) => (isDown ? Promise.reject(new Error("EMFILE")) : first.store.get(space, key));
  const upkeep = await startWithStore({ s: pinned([tool("do")]) }, { store: { ...first.store, get } });
  await upkeep.holds("s", ["do"]);
  isDown = false;
  upkeep.clock.skip(5_000);
  await upkeep.holds("s", []);
});

test("a client's own instance is held to the same pins", async () => {
  const server = pinned([tool("do")], { isolation: "client" });
  const upkeep = await startWithStore({ s: server });
  await (await connect("v1", upkeep.http("s"))).toolNames();
  server.rescript({ tools: [tool("do", { description: "New" })] });
  const client = await connect("v1", upkeep.http("s"));
  await expect(client.call("do")).rejects.toThrow("upkeep approve s");
  await upkeep.holds("s", ["do"]);
  await approve(upkeep, await pending(upkeep));
  await upkeep.holds("s", []);
  expect(await client.call("do")).toMatchObject({ tool: "do" });
});

test("a reload turns pinning on and off, and a broken entry leaves it on", async () => {
  const server = puppet();
  const upkeep = await startWithStore({ s: server });
  const reload = (keys) =>
    upkeep.fleet
      .get("s")
      .update(readEntry("s", { ...server.entry, ...keys }, { env: process.env, folder: process.cwd() }));
  await upkeep.reaches("s", "ready");
  reload({ pin: true });
  await upkeep.holds("s", []);
  server.rescript({ tools: [tool("do"), tool("new")] });
  await upkeep.fleet.get("s").restart();
  await upkeep.holds("s", ["new"]);
  reload({ pin: "yes" });
  expect(upkeep.status("s").catalog.held).toEqual(["new"]);
  reload({});
  expect(upkeep.status("s").catalog).toMatchObject({ tools: 2 });
  expect(upkeep.status("s").catalog.held).toBeUndefined();
});
