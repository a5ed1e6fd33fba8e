import { context, propagation, SpanKind, SpanStatusCode, trace } from "@opentelemetry/api";
import { InMemorySpanExporter, NodeTracerProvider, SimpleSpanProcessor } from "@opentelemetry/sdk-trace-node";
import { expect, onTestFinished, test } from "vitest";
import { supervise } from "../../src/index.ts";
import { owned } from "../library/support.ts";
import { scriptedHttp, scriptedStdio } from "../support/scripted.ts";
import { observed, rpc } from "./support.ts";

const [TRACE_ID, PARENT_ID] = ["0af7651916cd43dd8448eb211c80319c", "00f067aa0ba902b7"];
const meta = { traceparent: `00-${TRACE_ID}-${PARENT_ID}-01`, tracestate: "a=1", baggage: "user=7" };

function registerSdk() {
  const exporter = new InMemorySpanExporter();
  new NodeTracerProvider({ spanProcessors: [new SimpleSpanProcessor(exporter)] }).register();
  onTestFinished(() => {
    for (const api of [trace, context, propagation]) api.disable();
  });
  return () => exporter.getFinishedSpans();
}

const traceparentOf = (span) => `00-${span.spanContext().traceId}-${span.spanContext().spanId}-01`;

test("with no SDK, trace context passes through as it came", async () => {
  const peer = scriptedStdio();
  await (await observed({ one: peer })).call("one", "echo", {}, { meta });
  expect(peer.received("tools/call")[0].params._meta).toMatchObject(meta);
});

test.each(["legacy", "modern"])("the gateway joins its client's trace, and a %s server joins it too", async (era) => {
  const spans = registerSdk();
  const peer = scriptedStdio({ era });
  const { url } = await observed({ one: peer });
  await rpc(`${url}/mcp`, "tools/call", { name: "one__echo", arguments: { text: "private" } }, { meta });
  const [client, server] = spans();
  const [sent] = peer.received("tools/call");
  expect(server).toMatchObject({
    name: "tools/call one__echo",
    kind: SpanKind.SERVER,
    parentSpanContext: { traceId: TRACE_ID, spanId: PARENT_ID },
    attributes: { "jsonrpc.request.id": "7" },
  });
  expect(client).toMatchObject({ name: "tools/call echo", kind: SpanKind.CLIENT, status: { code: 0 } });
  expect(client.parentSpanContext.spanId).toBe(server.spanContext().spanId);
  expect(client.attributes).toEqual({
    "mcp.method.name": "tools/call",
    "mcp.protocol.version": era === "modern" ? "2026-07-28" : "2025-11-25",
    "gen_ai.operation.name": "execute_tool",
    "gen_ai.tool.name": "echo",
    "jsonrpc.request.id": String(sent.id),
    "network.transport": "pipe",
    "upkeep.server": "one",
  });
  expect(sent.params._meta).toMatchObject({ ...meta, traceparent: traceparentOf(client) });
});

test("the library's span is a child of the active one", async () => {
  const spans = registerSdk();
  const peer = await scriptedHttp();
  const server = owned(supervise(peer.entry));
  const outer = trace.getTracer("host").startSpan("agent");
  await context.with(trace.setSpan(context.active(), outer), () => server.callTool("echo"));
  expect(spans()).toMatchObject([
    {
      name: "tools/call echo",
      kind: SpanKind.CLIENT,
      parentSpanContext: { spanId: outer.spanContext().spanId },
      attributes: { "network.transport": "tcp", "server.address": "127.0.0.1" },
    },
  ]);
  expect(peer.received("tools/call")[0].params._meta.traceparent).toBe(traceparentOf(spans()[0]));
});

test("every way to fail ends the span with its error.type", async () => {
  const spans = registerSdk();
  const peer = scriptedStdio();
  const server = owned(supervise(peer.entry));
  const { pid } = await server.ready();
  const ignore = () => {};
  await server.callTool("complain");
  await server.callTool("refuse", { code: -32602, message: "No" }).catch(ignore);
  await server.readResource("db://user:word@host/table?key=1").catch(ignore);
  await server.callTool("unlisted");
  const leaving = new AbortController();
  const hanging = [leaving, {}].map(({ signal }) => server.callTool("write", { tag: "h", hang: true }, { signal }));
  const ended = Promise.allSettled(hanging);
  await expect.poll(() => peer.runs("h")).toHaveLength(2);
  leaving.abort();
  process.kill(pid, "SIGKILL");
  await ended;
  const code = SpanStatusCode.ERROR;
  expect(spans()).toMatchObject([
    { status: { code }, attributes: { "error.type": "tool_error" } },
    { status: { code, message: "No" }, attributes: { "error.type": "-32602", "rpc.response.status_code": "-32602" } },
    { name: "resources/read", attributes: { "mcp.resource.uri": "db://host/table" } },
    { name: "tools/call", attributes: { "gen_ai.tool.name": "unlisted" } },
    { attributes: { "error.type": "cancelled" } },
    { status: { code }, attributes: { "error.type": "exited", "upkeep.delivery": "unknown" } },
  ]);
});
