// Servers with room for one session.
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { StreamableHTTPServerTransport } from "@modelcontextprotocol/sdk/server/streamableHttp.js";
import { describe, expect, test } from "vitest";
import { answer, JSON_TYPE, serve } from "../support/http-peer.ts";
import { scriptedHttp } from "../support/scripted.ts";
import { eventually, refusing, SECOND, supervise } from "./harness.ts";

const SETTINGS = { headers: { "x-key": "first" }, maxFailures: 1_000, backoff: { max: "1s" } };

const passUntil = ({ clock, server }, state) =>
  eventually(() => clock.advance(SECOND / 2).then(() => server.status.state)).toBe(state);

/** `status` refuses a second session. `peer.fault` can take over any request first. */
async function oneRoom(status, fault?) {
  const peer = Object.assign(await scriptedHttp(), { fault });
  peer.script.intercept = (message, response, request) => {
    if (message.method === "initialize")
      response.setHeader("set-cookie", `backend=${peer.received("initialize").length}`);
    if (peer.fault?.(message, response, request)) return true;
    if (message.method === "initialize" && peer.sessions.size > 0) return response.writeHead(status).end("Busy");
    if (message.method !== "(DELETE)") return false;
    return response.writeHead(peer.sessions.delete(request.headers["mcp-session-id"]) ? 200 : 404).end();
  };
  return supervise(peer, SETTINGS);
}

async function readyOneRoom(status) {
  const context = await oneRoom(status);
  await context.reaches("ready");
  return { ...context, first: [...context.peer.sessions][0] };
}

describe.each([400, 409, 503])("a server that refuses a second session with %i", (status) => {
  test.each([502, 404])("keeps its session through an outage of %i, and gets no request id twice", async (outage) => {
    const context = await readyOneRoom(status);
    const { peer, call, first } = context;
    peer.fault = refusing({ "*": [outage] });
    void call("write");
    await passUntil(context, "backoff");
    peer.fault = undefined;
    await passUntil(context, "ready");
    expect(await call("write")).toEqual({ text: "done" });
    expect([...peer.sessions]).toEqual([first]);
    const ids = peer.journal().flatMap(({ id, headers }) => (id && headers["mcp-session-id"] ? [id] : []));
    expect(new Set(ids).size).toBe(ids.length);
  });

  test("gets a new one at a restart, and has none after the close", async () => {
    const { peer, server, first } = await readyOneRoom(status);
    expect(await server.restart()).toMatchObject({ state: "ready", epoch: 2 });
    expect(peer.sessions.has(first)).toBe(false);
    await server.close();
    expect(peer.sessions.size).toBe(0);
  });
});

test("a start that failed leaves no session in the way", async () => {
  const context = await oneRoom(409, refusing({ "tools/list": [503] }));
  await context.reaches("backoff");
  context.peer.fault = undefined;
  await passUntil(context, "ready");
});

test("a session that has stopped answering is deleted to make room", async () => {
  const context = await readyOneRoom(409);
  const { peer, clock, server, first } = context;
  peer.fault = ({ id }, _, { headers }) => id && headers["mcp-session-id"] === first;
  await eventually(() => clock.advance(SECOND).then(() => server.status.epoch)).toBeGreaterThan(1);
  await passUntil(context, "ready");
  expect(peer.sessions.has(first)).toBe(false);
});

test("a reload deletes the old session with its own headers and cookies", async () => {
  const { peer, server, reaches } = await readyOneRoom(409);
  server.update({ ...server.spec, launch: { ...server.spec.launch, headers: { "x-key": "second" } } });
  await reaches({ state: "ready", epoch: 2 });
  expect(peer.received("(DELETE)")).toMatchObject([{ headers: { "x-key": "first", cookie: "backend=1" } }]);
});

test("a DELETE that fails at a stop is sent again", async () => {
  const { peer, server, clock } = await readyOneRoom(409);
  peer.fault = refusing({ "*": [503] });
  await server.stop();
  peer.fault = undefined;
  await clock.advance(SECOND);
  await eventually(() => peer.sessions.size).toBe(0);
});

test("a session is not deleted while a call on it may answer", async () => {
  const { peer, call, reaches, first } = await readyOneRoom(409);
  const held = [];
  peer.fault = ({ id, params }, response) => params?.name === "write" && held.push({ id, response });
  const writing = call("write");
  await eventually(() => held).toHaveLength(1);
  peer.fault = (message, response, { headers }) =>
    message.id && headers["mcp-session-id"] === first && response.writeHead(410).end();
  void call("read");
  await reaches("backoff");
  expect(peer.received("(DELETE)")).toEqual([]);
  held[0].response.writeHead(200, JSON_TYPE).end(answer(held[0].id, { content: [{ text: "late" }] }));
  expect(await writing).toEqual({ text: "late" });
});

test("the SDK's single transport keeps its session and its state through an outage and a restart", async () => {
  let count = 0;
  const mcp = new McpServer({ name: "single", version: "1" });
  mcp.registerTool("count", {}, () => ({ content: [{ type: "text", text: String(++count) }] }));
  const transport = new StreamableHTTPServerTransport({ sessionIdGenerator: randomUUID });
  await mcp.connect(transport);
  const http = await serve((request, response) => void transport.handleRequest(request, response));
  const context = await supervise({ entry: { url: http.url } }, SETTINGS);
  const { server, call, reaches } = context;
  expect(await call("count")).toEqual({ text: "1" });
  http.stop();
  await passUntil(context, "backoff");
  await once(http.server.listen(http.port, "127.0.0.1"), "listening");
  await passUntil(context, "ready");
  expect(await call("count")).toEqual({ text: "2" });
  await server.restart();
  await reaches("ready");
  expect(await call("count")).toEqual({ text: "3" });
});
