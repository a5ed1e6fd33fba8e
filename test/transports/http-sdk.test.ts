import { randomUUID } from "node:crypto";
import { InMemoryEventStore } from "@modelcontextprotocol/sdk/examples/shared/inMemoryEventStore.js";
import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { SSEServerTransport } from "@modelcontextprotocol/sdk/server/sse.js";
import { StreamableHTTPServerTransport } from "@modelcontextprotocol/sdk/server/streamableHttp.js";
import { expect, onTestFinished, test } from "vitest";
import { systemClock } from "../../src/base/clock.ts";
import { openSse } from "../../src/transports/http/sse.ts";
import { openStreamable } from "../../src/transports/http/streamable.ts";
import { call, connect, note, serve } from "../support/http-peer.ts";

const content = [{ type: "text" as const, text: "héllo" }];

function sdkServer() {
  const server = new McpServer({ name: "sdk", version: "1" });
  server.registerTool("greet", {}, ({ closeSSEStream }) => {
    // With an event store, this leaves the answer to be fetched by a resuming GET.
    closeSSEStream?.();
    return { content };
  });
  onTestFinished(() => server.close());
  return server;
}

async function callGreet({ transport, messages }: ReturnType<typeof connect>) {
  const protocolVersion = "2025-11-25";
  const clientInfo = { name: "test", version: "1" };
  transport.request(1, call(1, "initialize", { protocolVersion, capabilities: {}, clientInfo }));
  expect((await messages.next()).result).toMatchObject({ protocolVersion });
  transport.setProtocolVersion(protocolVersion);
  expect(await transport.post(note())).toBeUndefined();
  transport.listen();
  transport.request(2, call(2, "tools/call", { name: "greet" }));
  return (await messages.next()).result;
}

/** The SDK's example store orders the events of one millisecond at random. */
function orderedStore() {
  let count = 1_000;
  return Object.assign(new InMemoryEventStore(), { generateEventId: (stream: string) => `${stream}_${count++}` });
}

test.each([
  ["streamed answers", () => ({})],
  ["JSON answers", () => ({ enableJsonResponse: true })],
  ["resumed answers", () => ({ eventStore: orderedStore(), retryInterval: 10 })],
])("the official SDK's Streamable HTTP server, with %s", async (_, options) => {
  const deleted: string[] = [];
  const transport = new StreamableHTTPServerTransport({
    sessionIdGenerator: randomUUID,
    onsessionclosed: (id) => void deleted.push(id),
    ...options(),
  });
  await sdkServer().connect(transport);
  const { url } = await serve((req, res) => void transport.handleRequest(req, res));
  const client = connect(openStreamable, url, { clock: systemClock });
  expect(await callGreet(client)).toEqual({ content });
  await client.transport.close(true);
  expect(deleted).toEqual([transport.sessionId]);
});

test("the official SDK's HTTP+SSE server", async () => {
  const server = sdkServer();
  let transport: SSEServerTransport | undefined;
  const { url } = await serve((req, res) => {
    if (transport) return void transport.handlePostMessage(req, res);
    transport = new SSEServerTransport("/messages", res);
    return void server.connect(transport);
  });
  expect(await callGreet(connect(openSse, url))).toEqual({ content });
});
