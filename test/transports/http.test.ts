import { once } from "node:events";
import { describe, expect, test } from "vitest";
import { encode } from "../../src/protocol/json.ts";
import { openStreamable } from "../../src/transports/http/streamable.ts";
import { answer, call, event, JSON_TYPE, note, pair, SSE } from "../support/http-peer.ts";

describe("answers", () => {
  test.each([
    ["JSON", JSON_TYPE, (json: string) => json],
    ["mislabelled JSON", { "content-type": "text/plain" }, (json: string) => json],
    ["JSON with a made-up coding", { ...JSON_TYPE, "content-encoding": "none" }, (json: string) => json],
    ["an event stream", { "content-type": "Text/Event-Stream; charset=utf-8" }, event],
    ["an event with a name of its own", SSE, (json: string) => `event: ping\ndata: 1\n\nevent: rpc\n${event(json)}`],
    ["an event without its blank line", SSE, (json: string) => `data: ${json}`],
  ])("come as %s with their bytes unchanged, and sockets are used again", async (_, headers, frame) => {
    const { transport, requests, messages } = await pair(openStreamable);
    const result = '{"z":9007199254740993,"a":"é😀"}';
    for (let id = 1; id <= 8; id++) {
      transport.request(id, call(id, "tools/call", { text: "ü" }));
      const { res, body } = await requests.next();
      expect(JSON.parse(body).params).toEqual({ text: "ü" });
      res.writeHead(200, headers).end(frame(`{"jsonrpc":"2.0","id":${id},"result":${result}}`));
      const json = Buffer.from(result).toString("latin1");
      expect(await messages.next()).toMatchObject({ stream: id, message: { result: { json } } });
    }
    expect(new Set(requests.all.map(({ req }) => req.socket)).size).toBeLessThanOrEqual(3);
  });

  test.each([
    ["JSON", JSON_TYPE, (json: string) => json],
    ["an event", SSE, event],
  ])("of 40 MB arrive whole as %s", async (_, headers, frame) => {
    const { transport, requests, messages } = await pair(openStreamable);
    transport.request(1, call(1));
    (await requests.next()).res.writeHead(200, headers).end(frame(answer(1, { text: "x".repeat(40e6) })));
    expect(((await messages.next()).result as { text: string }).text.length).toBe(40e6);
  });

  test("on another request's stream are passed on with that stream's id", async () => {
    const { transport, requests, messages, failures } = await pair(openStreamable);
    transport.request(1, call(1));
    (await requests.next()).res.writeHead(200, SSE).end(event(answer(2)));
    expect(await messages.next()).toMatchObject({ stream: 1, message: { id: "2" } });
    expect(await failures.next()).toMatchObject({ id: 1, fault: { kind: "stream-closed" }, delivery: "unknown" });
  });

  test("include an error without an id", async () => {
    const { transport, requests, messages, failures } = await pair(openStreamable);
    transport.request(7, call(7));
    (await requests.next()).res.writeHead(200, JSON_TYPE).end('{"jsonrpc":"2.0","id":null,"error":{"code":-32600}}');
    expect(await messages.next()).toMatchObject({ stream: 7, message: { id: "7", error: '{"code":-32600}' } });
    expect(failures.all).toEqual([]);
  });

  test.each([1, "1"])("with the id %j don't keep a stream that the server leaves open", async (id) => {
    const { transport, requests, messages, failures, clock } = await pair(openStreamable);
    transport.request(1, call(1));
    const { res } = await requests.next();
    res.writeHead(200, SSE).write(event(JSON.stringify({ jsonrpc: "2.0", id, result: {} })));
    await messages.next();
    await clock.fire(1_000);
    await once(res, "close");
    expect(failures.all).toEqual([]);
  });

  test("don't queue behind long calls", async () => {
    const { transport, requests, messages } = await pair(openStreamable);
    for (let id = 1; id <= 100; id++) transport.request(id, call(id));
    await expect.poll(() => requests.all.length).toBe(100);
    transport.request(101, call(101, "ping"));
    await expect.poll(() => requests.all.length).toBe(101);
    requests.all[100]?.res.end(answer(101));
    expect((await messages.next()).stream).toBe(101);
  });
});

describe("the session", () => {
  test("comes from the answer to any legacy request, and is named with the version from then on", async () => {
    const { transport, requests, messages } = await pair(openStreamable);
    const exchange = async (id: number, session: string, headers?: Record<string, string>) => {
      transport.request(id, call(id), headers);
      const { req, res } = await requests.next();
      res.writeHead(200, { "mcp-session-id": session }).end(answer(id));
      await messages.next();
      return req.headers;
    };
    expect(await exchange(1, "a", { "mcp-method": "server/discover" })).toMatchObject({
      "mcp-method": "server/discover",
      authorization: "Bearer token",
      accept: "application/json, text/event-stream",
    });
    expect(transport.hasSession).toBe(false);
    await exchange(2, "b");
    expect(transport.hasSession).toBe(true);
    transport.setProtocolVersion("2025-11-25");
    transport.request(3, call(3));
    const slow = await requests.next();
    expect(await exchange(4, "c")).toMatchObject({ "mcp-session-id": "b", "mcp-protocol-version": "2025-11-25" });
    slow.res.writeHead(200, { "mcp-session-id": "b" }).end(answer(3));
    await messages.next();
    expect(await exchange(5, "")).toMatchObject({ "mcp-session-id": "c" });
    const posted = transport.post(note());
    (await requests.next()).res.writeHead(202, { "mcp-session-id": "d" }).end();
    await posted;
    expect(await exchange(6, "d")).toMatchObject({ "mcp-session-id": "d" });
  });

  test("is deleted after pending posts, and a server that ignores both can't hold up the close", async () => {
    const { transport, requests, messages, clock, sockets } = await pair(openStreamable);
    transport.request(1, call(1, "initialize"));
    (await requests.next()).res.writeHead(200, { "mcp-session-id": "s" }).end(answer(1));
    await messages.next();
    const posted = transport.post(note());
    const closed = transport.close(true);
    expect((await requests.next()).req.method).toBe("POST");
    await clock.fire(1_000);
    expect((await requests.next()).req).toMatchObject({ method: "DELETE", headers: { "mcp-session-id": "s" } });
    await clock.fire(2_000);
    await closed;
    expect(await posted).toMatchObject({ kind: "stopped" });
    await expect.poll(() => sockets.size).toBe(0);
  });
});

describe("giving up", () => {
  test("an unwritten request is never sent, and a written one loses its stream", async () => {
    const { transport, requests, failures } = await pair(openStreamable);
    transport.request(1, call(1));
    expect(transport.abandon(1)).toBe(false);
    transport.request(2, call(2));
    const { res } = await requests.next();
    expect(transport.abandon(2)).toBe(true);
    await once(res, "close");
    expect(requests.all.map(({ body }) => JSON.parse(body).id)).toEqual([2]);
    expect(failures.all).toEqual([]);
  });

  test("a close from within an event ends the reports, and leaves no timer or socket", async () => {
    const { transport, requests, messages, hooks, sockets } = await pair(openStreamable);
    hooks.onMessage = () => void transport.close(false);
    transport.request(1, call(1));
    (await requests.next()).res.writeHead(200, SSE).write(event(answer(1)) + event(note()));
    await expect.poll(() => sockets.size).toBe(0);
    expect(messages.all).toHaveLength(1);
  });

  test("posts are bounded in time and in number", async () => {
    const { transport, requests, clock } = await pair(openStreamable);
    const ignored = transport.post(note());
    await requests.next();
    await clock.fire(30_000);
    expect(await ignored).toMatchObject({ kind: "protocol", message: expect.stringContaining("30s") });
    const posts = Array.from({ length: 1_025 }, () => transport.post(encode({})));
    await transport.close(false);
    expect((await Promise.all(posts)).map((fault) => fault?.kind).slice(-2)).toEqual(["stopped", "overloaded"]);
  });
});
