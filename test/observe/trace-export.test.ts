import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { buffer } from "node:stream/consumers";
import { expect, onTestFinished, test } from "vitest";
import { silentLogger } from "../../src/base/logger.ts";
import { readExportSettings } from "../../src/cli/traces/settings.ts";
import { call, lines } from "../gateway/raw.ts";
import { scratchFolder } from "../support/scratch.ts";
import { scriptedStdio } from "../support/scripted.ts";
import { configFile, runUpkeep, spawnUpkeep } from "../support/upkeep.ts";

/** Keeps what it is sent. With `hangs`, it never answers. */
async function collector({ hangs = false, answer = "" } = {}) {
  const received = [];
  const server = createServer(async (request, response) => {
    received.push({ path: request.url, headers: request.headers, body: (await buffer(request)).toString("latin1") });
    if (!hangs) response.end(answer);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => server.close().closeAllConnections());
  return { received, url: `http://127.0.0.1:${server.address().port}` };
}

/** Makes one call over stdio, and leaves. */
async function callOnce(args, options, params = {}) {
  const upkeep = spawnUpkeep(args, options);
  const request = call(1, { text: "private" }, "echo");
  await lines({ input: upkeep.child.stdin, output: upkeep.child.stdout }).send({
    ...request,
    params: { ...request.params, ...params },
  });
  upkeep.child.stdin.end();
  return upkeep.exited;
}

test("wrap sends its spans as it exits, in its client's trace, and writes only the answer to stdout", async () => {
  const { url, received } = await collector();
  const { command, args } = scriptedStdio().entry;
  const traceId = "0af7651916cd43dd8448eb211c80319c";
  const env = {
    OTEL_EXPORTER_OTLP_TRACES_ENDPOINT: `${url}/own/path`,
    OTEL_EXPORTER_OTLP_PROTOCOL: "http/json",
    OTEL_EXPORTER_OTLP_HEADERS: "x-key=s3cret",
    OTEL_SERVICE_NAME: "edge",
    OTEL_BSP_SCHEDULE_DELAY: "600000",
  };
  const _meta = { traceparent: `00-${traceId}-00f067aa0ba902b7-01` };
  const { stdout } = await callOnce(["wrap", "--", command, ...args], { env }, { _meta });
  expect(JSON.parse(stdout).id).toBe(1);
  expect(received).toMatchObject([{ path: "/own/path", headers: { "x-key": "s3cret" } }]);
  const [{ resource, scopeSpans }] = JSON.parse(received[0].body).resourceSpans;
  expect(resource.attributes).toContainEqual({ key: "service.name", value: { stringValue: "edge" } });
  expect(scopeSpans[0].spans).toMatchObject([{ name: "tools/call echo", traceId }, { traceId }]);
  expect(received[0].body).not.toContain("private");
});

test("the daemon takes the variables of the client that starts it", async () => {
  const { url, received } = await collector();
  const home = scratchFolder();
  writeFileSync(join(home, "config.json"), JSON.stringify({ mcpServers: { s: scriptedStdio().entry } }));
  const env = { HOME: home, OTEL_EXPORTER_OTLP_ENDPOINT: url, OTEL_BSP_SCHEDULE_DELAY: "600000" };
  try {
    await callOnce(["attach", "s"], { home, env });
    expect(received).toHaveLength(1);
  } finally {
    await runUpkeep(["daemon", "stop"], { home });
  }
  const headers = { "content-type": "application/x-protobuf" };
  const body = expect.stringMatching(/upkeep.*tools\/call echo/s);
  await expect.poll(() => received[1]).toMatchObject({ path: "/v1/traces", headers, body });
});

test("a collector that never answers does not fail a command, or keep it from exiting", async () => {
  const { url, received } = await collector({ hangs: true });
  const file = configFile({ mcpServers: { s: scriptedStdio().entry } });
  const env = { OTEL_EXPORTER_OTLP_ENDPOINT: url, OTEL_EXPORTER_OTLP_TIMEOUT: "600000" };
  const ended = await runUpkeep(["call", "s", "echo", "text=hello", "--config", file], { env });
  expect(ended).toMatchObject({ code: 0, stdout: "hello\n", stderr: expect.stringContaining("spans may be lost") });
  expect(received).toHaveLength(1);
});

test("a collector's reason for rejecting spans is shown", async () => {
  const answer = JSON.stringify({ partialSuccess: { rejectedSpans: 1, errorMessage: "Over quota" } });
  const { url } = await collector({ answer });
  const file = configFile({ mcpServers: { s: scriptedStdio().entry } });
  const env = { OTEL_EXPORTER_OTLP_ENDPOINT: url, OTEL_EXPORTER_OTLP_PROTOCOL: "http/json" };
  expect((await runUpkeep(["call", "s", "echo", "--config", file], { env })).stderr).toContain("Over quota");
});

test.each([
  [{ OTEL_SDK_DISABLED: "TRUE" }, false, /^$/],
  [{ OTEL_TRACES_EXPORTER: "none" }, false, /^$/],
  [{ OTEL_TRACES_EXPORTER: "zipkin" }, false, /"zipkin", which upkeep lacks/],
  [{ OTEL_EXPORTER_OTLP_PROTOCOL: "grpc" }, false, /No traces are exported: .* is "grpc"/],
  [{ OTEL_EXPORTER_OTLP_PROTOCOL: "grpc", OTEL_EXPORTER_OTLP_TRACES_PROTOCOL: "http/json" }, true, /^$/],
  [{ OTEL_EXPORTER_OTLP_TRACES_ENDPOINT: "localhost:4318" }, false, /TRACES_ENDPOINT is not an http or https URL$/],
  [{ OTEL_PROPAGATORS: "b3, tracecontext" }, true, /"b3", which upkeep lacks/],
])("with %j, exporting is %s", (variables, exports, warning) => {
  const warnings = [];
  const env = { OTEL_EXPORTER_OTLP_ENDPOINT: "http://127.0.0.1:4318", ...variables };
  const settings = readExportSettings(env, { ...silentLogger, warn: (message) => warnings.push(message) });
  expect([settings !== undefined, warnings.join()]).toEqual([exports, expect.stringMatching(warning)]);
});
