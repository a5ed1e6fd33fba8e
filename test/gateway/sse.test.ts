import { once } from "node:events";
import { createServer, get, request as httpRequest } from "node:http";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { SSEClientTransport } from "@modelcontextprotocol/sdk/client/sse.js";
import { expect, onTestFinished, test } from "vitest";
import { bearer, startWithStore } from "../access/support.ts";
import { form, MODERN, report } from "./clients.ts";
import { isRunning, puppet, start, TOKEN } from "./harness.ts";
import { call, initialize, open, post, request } from "./raw.ts";

const STREAM = { accept: "text/event-stream" };
const PING = request(1, "ping");

async function sse(url, headers = {}) {
  const stream = await open(url, { headers: { ...STREAM, ...headers } });
  await expect.poll(() => stream.messages.length).toBe(1);
  const endpoint = { url: new URL(stream.messages[0].endpoint, url).href };
  const send = async (message) => {
    expect((await post(endpoint, message, headers)).status).toBe(202);
    await expect.poll(() => stream.messages.some(({ id }) => id === message.id)).toBe(true);
    return stream.messages.find(({ id }) => id === message.id);
  };
  return { ...stream, endpoint, send, query: new URL(endpoint.url).search };
}

/** Serves upkeep under /team. */
async function prefixingProxy(target) {
  const proxy = createServer((incoming, response) => {
    const { method, headers, url } = incoming;
    if (!url.startsWith("/team/")) return response.writeHead(404).end();
    const outgoing = httpRequest(target + url.slice("/team".length), { method, headers, agent: false }, (answer) =>
      answer.pipe(response.writeHead(answer.statusCode, answer.headers)),
    );
    incoming.pipe(outgoing.on("error", () => response.destroy()));
    response.on("close", () => outgoing.destroy());
  });
  await once(proxy.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void proxy.close());
  return `http://127.0.0.1:${proxy.address().port}/team`;
}

test("the SDK's client works on every path, behind a proxy with a prefix", async () => {
  const upkeep = await start({ s: puppet() });
  const base = await prefixingProxy(upkeep.listener.url);
  for (const path of ["/mcp", "/mcp/s", "/sse", "/sse/s/"]) {
    const sdk = new Client({ name: "old", version: "1" }, { capabilities: { elicitation: {} } });
    sdk.fallbackRequestHandler = async () => ({ action: "decline" });
    await sdk.connect(new SSEClientTransport(new URL(base + path), { requestInit: { headers: bearer(TOKEN) } }));
    const [{ name }] = (await sdk.listTools()).tools;
    expect(name).toBe(path.length > 4 ? "do" : "s__do");
    const progress = [];
    const steps = { progress: 1, ask: form("Sure?"), size: 200_000 };
    const result = await sdk.callTool({ name, arguments: steps }, undefined, { onprogress: (it) => progress.push(it) });
    expect([report(result).answer, progress]).toEqual([{ action: "decline" }, [{ progress: 1 }]]);
    await sdk.close();
  }
});

test("a Streamable HTTP client's GET on /mcp still gets 405", async () => {
  const { url } = (await start()).listener;
  for (const [path, headers, status] of [
    ["/mcp", { ...STREAM, "mcp-protocol-version": "2025-06-18" }, 405],
    ["/mcp", { ...STREAM, "mcp-protocol-version": MODERN, pragma: "no-cache" }, 405],
    ["/mcp", { accept: "*/*" }, 405],
    ["/mcp", { ...STREAM, "mcp-protocol-version": "2024-11-05" }, 200],
    ["/mcp", { ...STREAM, "mcp-protocol-version": "2025-06-18", pragma: "no-cache" }, 200],
    ["/sse", { accept: "*/*", "mcp-protocol-version": "2025-06-18" }, 200],
    ["/sse", { ...STREAM, origin: "https://elsewhere.example" }, 403],
    ["/sse", { ...STREAM, ...bearer("wrong") }, 401],
    ["/sse/nobody", STREAM, 404],
  ])
    expect([path, headers, (await open(url + path, { headers })).status]).toEqual([path, headers, status]);
});

test("a session belongs to its token, endpoint and transport, and ends with its stream", async () => {
  const upkeep = await start({ s: puppet({}, { isolation: "client" }), t: puppet() });
  const client = await sse(upkeep.http("s").url);
  await client.send(initialize("2024-11-05"));
  const { pid } = report((await client.send(call(2))).result);
  const header = { "mcp-session-id": new URLSearchParams(client.query).get("sessionId") };
  expect((await post(client.endpoint, PING, bearer(TOKEN))).status).toBe(404);
  expect((await post({ url: upkeep.http("t").url + client.query }, PING)).status).toBe(404);
  expect((await post(upkeep.http("s"), PING, header)).status).toBe(404);
  expect((await post(client.endpoint, "{")).status).toBe(400);
  expect((await post({ url: upkeep.listener.url + client.query }, PING)).status).toBe(202);
  client.abort();
  await expect.poll(() => isRunning(pid)).toBe(false);
  expect((await post(client.endpoint, PING)).status).toBe(404);
});

test("a named token keeps its grant and rate limit, and its stream ends when it is revoked", async () => {
  const server = puppet();
  const upkeep = await startWithStore({ s: server, t: puppet() });
  const headers = bearer(await upkeep.token("a", ["s"], { rate: { requests: 3, perMs: 3_600_000 } }));
  const client = await sse(`${upkeep.listener.url}/sse`, headers);
  await client.send(initialize());
  expect((await client.send(call(1, {}, "t__do"))).error.code).toBe(-32602);
  await post(client.endpoint, call(2, { wait: true }, "s__do"), headers);
  await server.called(1);
  expect((await post(client.endpoint, PING, headers)).status).toBe(429);
  await upkeep.revoke("a");
  expect(await client.ended).toMatchObject({ id: 2, error: { message: expect.stringContaining("revoked") } });
});

test("a stream whose answers stay unread is cut", async () => {
  const upkeep = await start({ s: puppet() }, { maxBufferedSize: 2 ** 20 });
  const { url } = upkeep.http("s");
  const [stream] = await once(get(url, { headers: STREAM, agent: false }), "response");
  await once(
    stream.on("error", () => {}),
    "readable",
  );
  const endpoint = { url: url + /data: (\S+)/.exec(stream.read())[1] };
  for (const id of [1, 2]) await post(endpoint, call(id, { size: 12 * 2 ** 20 }));
  await expect.poll(async () => (await post(endpoint, PING)).status).toBe(404);
  stream.destroy();
});
