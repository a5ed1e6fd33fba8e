import { once } from "node:events";
import { request as httpRequest } from "node:http";
import { describe, expect, test } from "vitest";
import { SESSION_IDLE_MS } from "../../src/gateway/wire/http/sessions.ts";
import { MODERN } from "./clients.ts";
import { puppet, start, TOKEN, tool } from "./harness.ts";
import { call, initialize, META, modern, notification, outcome, post, postModern, request, session } from "./raw.ts";

const PING = request(1, "ping");

describe("legacy clients", () => {
  test.each([
    ["2024-11-05", "2024-11-05"],
    ["2025-03-26", "2025-03-26"],
    ["2025-06-18", "2025-06-18"],
    ["2025-11-25", "2025-11-25"],
    ["1999-01-01", "2025-11-25"],
  ])("asking for %s agrees on %s, where a batch is taken", async (wanted, agreed) => {
    const client = await session((await start()).http(), wanted);
    expect(client.greeting.protocolVersion).toBe(agreed);
    expect((await client.send([PING])).batch).toHaveLength(1);
  });

  test("a batch has one answer a request, and sheds those that its client can't be sent", async () => {
    const client = await session((await start({ s: puppet() })).http("s"), "2025-03-26");
    const { batch } = await client.send([call("a"), notification("notifications/initialized"), PING]);
    expect(batch.map(({ id }) => id).sort()).toEqual([1, "a"]);
    expect(await client.send([notification("notifications/initialized")])).toEqual({ status: 202 });
    expect((await client.send([initialize()])).status).toBe(400);

    const large = [call(1, { size: 17 * 2 ** 20 }), call(2)];
    const unstreamed = await client.send(large, { accept: "application/json" });
    expect(unstreamed.batch.map(({ error }) => error?.message)).toEqual([
      undefined,
      expect.stringContaining("may have run"),
    ]);
  });

  test("a session belongs to its endpoint and its token, and ends with DELETE", async () => {
    const upkeep = await start({ s: puppet() });
    const client = await session(upkeep.http());
    expect((await post(upkeep.http("s"), PING, client.headers)).status).toBe(404);
    expect((await client.send(PING, { authorization: `Bearer ${TOKEN}` })).status).toBe(404);
    expect((await client.send(PING, { "mcp-protocol-version": "1999-01-01" })).status).toBe(400);
    expect(await client.send(PING)).toMatchObject({ status: 200, result: {} });
    expect((await client.end()).status).toBe(200);
    expect((await client.send(PING)).status).toBe(404);
  });

  test("a refused initialize makes no session", async () => {
    const refused = await post((await start()).http(), request(1, "initialize"));
    expect(refused.headers.has("mcp-session-id")).toBe(false);
    expect(await outcome(refused)).toMatchObject({ status: 400, id: 1, error: { code: -32602 } });
  });

  test("an idle session expires, and one with a GET stream does not", async () => {
    const upkeep = await start();
    const [idle, listening] = [await session(upkeep.http()), await session(upkeep.http())];
    await listening.get();
    upkeep.clock.skip(SESSION_IDLE_MS);
    await expect.poll(() => [...upkeep.clock.timers].every(({ at }) => at > upkeep.clock.now())).toBe(true);
    expect((await idle.send(PING)).status).toBe(404);
    expect((await listening.send(PING)).status).toBe(200);
  });

  test("subscriptions count against maxBufferedSize", async () => {
    const client = await session((await start({ s: puppet() }, { maxBufferedSize: 30_000 })).http("s"));
    const send = (method, name) => client.send(request(1, `resources/${method}`, { uri: `a://${name.repeat(8_000)}` }));
    expect((await send("subscribe", "a")).result).toEqual({});
    expect((await send("subscribe", "b")).error.message).toContain("overloaded");
    await send("unsubscribe", "a");
    expect((await send("subscribe", "b")).result).toEqual({});
  });

  test("a list_changed notification waits for the GET stream however many others do, and a new stream replaces the old", async () => {
    const server = puppet();
    const endpoint = (await start({ s: server })).http("s");
    const [client, witness] = [await session(endpoint), await session(endpoint)];
    const witnessed = await witness.get();
    const chatter = Array.from({ length: 1_000 }, (_, index) => [`acme/${index}`]);
    for (const each of [client, witness]) await each.send(request(1, "tools/list"));
    server.rescript({ tools: [tool("do"), tool("new")] });
    const changed = "notifications/tools/list_changed";
    await client.send(call(2, { notify: [...chatter, [changed]] }), { accept: "application/json" });
    await expect.poll(() => witnessed.messages).toMatchObject([{ method: changed }]);
    const stream = await client.get();
    await client.get();
    expect((await stream.ended).method).toBe(changed);
    expect(stream.messages.length).toBeLessThan(chatter.length);
  });
});

describe("modern clients", () => {
  test("discover, and get cache hints: the server's own on its endpoint", async () => {
    const hints = { ttlMs: 60_000, cacheScope: "public" };
    const upkeep = await start({ new: puppet({ era: "modern", hints }), old: puppet() });
    const stale = { resultType: "complete", ttlMs: 0, cacheScope: "private" };
    expect((await modern(upkeep.http("old"), "server/discover")).result).toMatchObject({
      ...stale,
      supportedVersions: [MODERN],
      _meta: { [`${META}serverInfo`]: { name: "puppet" } },
    });
    expect((await modern(upkeep.http("new"), "tools/list")).result).toMatchObject(hints);
    expect((await modern(upkeep.http(), "tools/list")).result).toMatchObject(stale);
    expect((await modern(upkeep.http("old"), "resources/read", { uri: "a://b" })).result).toMatchObject(stale);
    const legacy = await session(upkeep.http("new"));
    expect(Object.keys((await legacy.send(request(1, "tools/list"))).result)).toEqual(["tools"]);
    expect(Object.keys((await legacy.send(call(2))).result)).toEqual(["content"]);
  });

  test("headers must agree with the body, or the server is sent nothing", async () => {
    const inputSchema = { type: "object", properties: { tag: { type: "string", "x-mcp-header": "Tag" } } };
    const server = puppet({ tools: [tool("do", { inputSchema })] });
    const endpoint = (await start({ s: server })).http();
    await modern(endpoint, "tools/list");
    const params = { name: "s__do", arguments: { tag: "é" } };
    const right = { "mcp-param-tag": `=?base64?${Buffer.from("é").toString("base64")}?=` };
    for (const wrong of [
      { "mcp-method": "tools/list" },
      { "mcp-name": "do" },
      { "mcp-protocol-version": "2025-11-25" },
      { "mcp-param-tag": "e" },
    ]) {
      expect(await modern(endpoint, "tools/call", params, { ...right, ...wrong })).toMatchObject({
        status: 400,
        error: { code: -32020 },
      });
    }
    expect(server.received("tools/call")).toEqual([]);
    expect((await modern(endpoint, "tools/call", params, right)).status).toBe(200);
  });

  test("a bad _meta and legacy methods get their own statuses", async () => {
    const endpoint = (await start()).http();
    const future = { _meta: { [`${META}protocolVersion`]: "2099-01-01" } };
    expect(await modern(endpoint, "tools/list", future, { "mcp-protocol-version": "2099-01-01" })).toMatchObject({
      status: 400,
      error: { code: -32022, data: { supported: [MODERN] } },
    });
    for (const _meta of [{ [`${META}clientCapabilities`]: 1 }, { [`${META}logLevel`]: "loud" }])
      expect(await modern(endpoint, "tools/list", { _meta })).toMatchObject({ status: 400, error: { code: -32602 } });
    expect(await modern(endpoint, "ping")).toMatchObject({ status: 404, error: { code: -32601 } });
    expect((await fetch(endpoint.url)).status).toBe(405);
  });

  test("a listen stream is granted what can be had, and is ended in order", async () => {
    const upkeep = await start();
    const notifications = {
      toolsListChanged: true,
      resourceSubscriptions: ["a://none", 5],
      taskIds: [{ toString: 1 }],
    };
    const stream = await postModern(upkeep.http(), "subscriptions/listen", { notifications });
    await upkeep.close();
    expect((await stream.ended).result._meta[`${META}subscriptionId`]).toBe(1);
    expect(stream.messages[0].params.notifications).toEqual({
      toolsListChanged: true,
      resourceSubscriptions: [],
      taskIds: [],
    });
  });

  test("open listen streams count against maxBufferedSize", async () => {
    const endpoint = (await start({}, { maxBufferedSize: 100_000 })).http();
    const listen = () =>
      postModern(endpoint, "subscriptions/listen", { notifications: {}, padding: "a".repeat(40_000) });
    const first = await listen();
    expect((await outcome(listen())).error.message).toContain("overloaded");
    first.abort();
    await expect.poll(async () => (await listen()).headers.get("content-type")).toBe("text/event-stream");
  });
});

test("what can't be read is refused", async () => {
  const upkeep = await start({}, { maxMessageSize: 1_000 });
  for (const [body, status, code] of [
    ["", 400, -32700],
    ['{"jsonrpc":', 400, -32700],
    [Buffer.from([0x22, 0xff, 0x22]), 400, -32700],
    ["[]", 400, -32600],
    ['{"jsonrpc":"2.0","id":1,"method":"ping","method":"tools/call"}', 400, -32600],
    [" ".repeat(1_001), 413, -32600],
  ]) {
    expect(await outcome(post(upkeep.http(), body))).toMatchObject({ status, error: { code } });
  }
  expect((await post(upkeep.http(), initialize(), { "content-type": "text/plain" })).status).toBe(415);
  expect((await post(upkeep.http("nobody"), initialize())).status).toBe(404);
});

test("a request that ends after the close opens no session", async () => {
  const upkeep = await start();
  const headers = { "content-type": "application/json", expect: "100-continue" };
  const late = httpRequest(upkeep.http().url, { method: "POST", headers, agent: false });
  await once(late, "continue");
  const closed = upkeep.stopServing();
  const [response] = await once(late.end(JSON.stringify(initialize())), "response");
  expect(response.resume().statusCode).toBe(503);
  await closed;
});

test("answers that clients leave unread are dropped, oldest first", async () => {
  const upkeep = await start({ s: puppet() }, { maxBufferedSize: 2 ** 20 });
  const client = await session(upkeep.http("s"));
  const unread = async (id) => {
    const headers = { ...client.headers, "content-type": "application/json" };
    const sent = httpRequest(upkeep.http("s").url, { method: "POST", headers, agent: false });
    return (await once(sent.end(JSON.stringify(call(id, { size: 24 * 2 ** 20 }))), "response"))[0];
  };
  const [older, newer] = [await unread(1), await unread(2)];
  await expect(once(older.resume(), "end")).rejects.toThrow("aborted");
  await once(newer.resume(), "end");
  expect(newer.complete).toBe(true);
});
