import { expect, test } from "vitest";
import { Body } from "../../src/protocol/body.ts";
import { CLIENTS, connect } from "../gateway/clients.ts";
import { puppet, resource, TOKEN, tool } from "../gateway/harness.ts";
import { call, initialize, modern, notification, outcome, post, request } from "../gateway/raw.ts";
import { scriptedHttp } from "../support/scripted.ts";
import { bearer, reader, startWithStore } from "./support.ts";

const full = (name, more) =>
  puppet({
    name,
    instructions: `About ${name}`,
    tools: [tool("do"), reader("get_a"), tool("get_b")],
    prompts: [{ name: "p" }],
    resources: [resource("note://same"), resource(`note://${name}`)],
    ...more,
  });

test.each(CLIENTS)("%s sees and reaches only what is granted", async (kind) => {
  const servers = { whole: full("whole"), part: full("part"), other: full("other") };
  const upkeep = await startWithStore(servers);
  const token = await upkeep.token("t", ["wh*", "part:get_*"]);
  const client = await connect(kind, upkeep.http(), { token });
  const { sdk } = client;

  expect(await client.toolNames()).toEqual(["part__get_a", "part__get_b", "whole__do", "whole__get_a", "whole__get_b"]);
  expect(await client.call("part__get_b")).toMatchObject({ server: "part", tool: "get_b" });
  for (const name of ["part__do", "other__do"])
    await expect(client.call(name)).rejects.toThrow(`Unknown tool: ${name}`);
  expect(sdk.getInstructions()).toContain("About whole");
  expect(sdk.getInstructions()).not.toContain("other");
  expect((await sdk.listPrompts()).prompts.map(({ name }) => name)).toEqual(["whole__p"]);
  // An alias would give away that another server has the same URI.
  expect((await sdk.listResources()).resources.map(({ uri }) => uri)).toEqual(["note://same", "note://whole"]);
  await expect(sdk.getPrompt({ name: "part__p" })).rejects.toThrow("Unknown prompt");
  const ref = { type: "ref/prompt", name: "other__p" };
  await expect(sdk.complete({ ref, argument: { name: "a", value: "" } })).rejects.toThrow("Unknown prompt");
  for (const uri of ["note://other", "note://upkeep--part/note://same"]) {
    await sdk.readResource({ uri });
    await client.subscribe(uri);
  }
  for (const method of ["resources/read", "resources/subscribe", "prompts/get", "completion/complete"])
    expect([...servers.part.received(method), ...servers.other.received(method)]).toEqual([]);
  expect(servers.other.received("tools/call")).toEqual([]);
});

test("on /mcp/NAME, a server that is not granted is like none, and only an unlimited grant passes the unknown", async () => {
  const server = full("s", { era: "modern", hints: { ttlMs: 1000, cacheScope: "public" } });
  const upkeep = await startWithStore({ s: server, hidden: puppet() });
  const whole = bearer(await upkeep.token("whole", ["s"]));
  const part = bearer(await upkeep.token("part", ["s:do"]));
  const readOnly = bearer(await upkeep.token("ro", ["s"], { readOnly: true }));
  const ask = (headers, method, params = {}, name = "s") => modern(upkeep.http(name), method, params, headers);

  const [hidden, absent] = [await ask(whole, "tools/list", {}, "hidden"), await ask(whole, "tools/list", {}, "absent")];
  expect(JSON.stringify(hidden).replace("hidden", "absent")).toBe(JSON.stringify(absent));
  expect((await ask(bearer(TOKEN), "tools/list")).result.cacheScope).toBe("public");
  expect((await ask(part, "tools/list")).result).toMatchObject({ tools: [{ name: "do" }], cacheScope: "private" });
  expect((await ask(readOnly, "tools/list")).result.tools).toEqual([reader("get_a")]);
  expect((await ask(part, "resources/list")).result.resources).toEqual([]);
  expect((await ask(part, "server/discover")).result.capabilities).not.toHaveProperty("resources");
  expect((await ask(part, "resources/read", { uri: "note://s" })).error.message).toContain("not granted");
  expect((await ask(readOnly, "resources/read", { uri: "note://s" })).result.contents).toHaveLength(1);
  expect((await ask(readOnly, "tools/call", { name: "get_b" })).error.message).toBe("Unknown tool: get_b");
  expect((await ask(whole, "acme/echo", { value: 1 })).result.echoed).toBe(1);
  for (const limited of [part, readOnly]) expect((await ask(limited, "acme/echo")).error.code).toBe(-32601);
  expect(server.received("acme/echo")).toHaveLength(1);
});

test("notifications and logs go only where the grant does, in both directions", async () => {
  const [a, b] = [full("a"), full("b")];
  const upkeep = await startWithStore({ a, b });
  const listener = async (name, allow) => {
    const client = await connect("v1", upkeep.http(), { token: await upkeep.token(name, allow) });
    await client.sdk.setLoggingLevel("debug");
    await client.toolNames();
    return client;
  };
  const [whole, part] = [await listener("whole", ["a"]), await listener("part", ["a:do"])];
  const announce = (name, method, params) => {
    const { defaultPool: pool } = upkeep.fleet.get(name);
    upkeep.fleet.notifications.emit(pool, { server: name, method: `notifications/${method}`, params: Body.of(params) });
  };
  const changes = [whole, part].map((client) => client.heard("tools/list_changed").length);
  for (const name of ["b", "a"]) announce(name, "message", { level: "info", data: name });
  upkeep.fleet.listChanges.emit(upkeep.fleet.get("a").defaultPool, "tools");
  for (const [index, client] of [whole, part].entries())
    await expect.poll(() => client.heard("tools/list_changed").length).toBeGreaterThan(changes[index]);
  expect(whole.heard("message").map(({ data }) => data)).toEqual(["a"]);
  expect(part.heard("message")).toEqual([]);

  const token = bearer(await upkeep.token("direct", ["a:do"]));
  const endpoint = upkeep.http("a");
  const headers = {
    ...token,
    "mcp-session-id": (await post(endpoint, initialize(), token)).headers.get("mcp-session-id"),
  };
  await post(endpoint, notification("acme/wipe", {}), headers);
  await outcome(post(endpoint, call(1), headers));
  expect(a.received("tools/call")).toHaveLength(1);
  expect(a.received("acme/wipe")).toEqual([]);
});

test("a read-only call is judged by what the server lists when it is sent", async () => {
  const server = puppet({ tools: [reader("get")] }, { lazy: true });
  const upkeep = await startWithStore({ s: server });
  const client = await connect("v1", upkeep.http(), { token: await upkeep.token("t", ["s"], { readOnly: true }) });
  expect(await client.toolNames()).toEqual(["s__get"]);
  await upkeep.reaches("s", "idle");
  server.rescript({ tools: [tool("get")] });
  await expect(client.call("s__get")).rejects.toThrow("read-only");
  expect(server.received("tools/call")).toEqual([]);
});

test("a rate limit counts each request of a batch, runs none of a refused one, and refills", async () => {
  const server = puppet();
  const upkeep = await startWithStore({ s: server });
  const token = bearer(await upkeep.token("t", ["s"], { rate: { requests: 4, perMs: 400_000 } }));
  const endpoint = upkeep.http("s");
  const greeted = await post(endpoint, initialize("2025-03-26"), token);
  const send = (message) =>
    post(endpoint, message, { ...token, "mcp-session-id": greeted.headers.get("mcp-session-id") });

  expect((await outcome(send([call(1), call(2)]))).batch).toHaveLength(2);
  const refused = await send([call(3), call(4)]);
  expect(refused.status).toBe(429);
  expect(Number(refused.headers.get("retry-after"))).toSatisfy((seconds) => seconds > 60 && seconds <= 100);
  expect((await outcome(send([1, 2, 3, 4, 5].map((id) => call(id))))).error.message).toContain("smaller batches");
  expect((await send(request(5, "ping"))).status).toBe(200);
  expect(await outcome(send(call(6)))).toMatchObject({ status: 429, id: 6 });
  expect((await send(notification("notifications/cancelled", { requestId: 6 }))).status).toBe(202);
  expect(server.received("tools/call")).toHaveLength(2);
  upkeep.clock.skip(100_000);
  expect((await send(request(7, "ping"))).status).toBe(200);
});

test("a monitor only reads status, and a client token has no API", async () => {
  const upkeep = await startWithStore({ s: puppet() });
  const [monitor, client] = [await upkeep.token("m", [], { monitor: true }), await upkeep.token("c", ["*"])];
  const statusOf = async (token, path, method = "GET") => (await upkeep.api(path, { token, method })).status;
  for (const path of ["/servers", "/servers/s"]) {
    expect([await statusOf(monitor, path), await statusOf(client, path)]).toEqual([200, 403]);
  }
  for (const route of ["logs", "logs/saved", "tools", "pending"])
    expect(await statusOf(monitor, `/servers/s/${route}`)).toBe(403);
  for (const route of ["stop", "call", "approve"])
    for (const token of [monitor, client]) expect(await statusOf(token, `/servers/s/${route}`, "POST")).toBe(403);
  expect((await modern(upkeep.http(), "tools/list", {}, bearer(monitor))).status).toBe(403);
});

test("a client's token never reaches a server", async () => {
  const remote = await scriptedHttp();
  const upkeep = await startWithStore({ remote });
  const token = await upkeep.token("t", ["*"]);
  for (const each of [token, TOKEN]) {
    await (await connect("v1", upkeep.http("remote"), { token: each })).callTool({ name: "pid" });
    expect(JSON.stringify(remote.journal())).not.toContain(each);
  }
  expect(remote.received("tools/call")).toHaveLength(2);
});
