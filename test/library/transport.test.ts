import { createMCPClient } from "@ai-sdk/mcp";
import { Client } from "@modelcontextprotocol/client";
import { Client as ClientV1 } from "@modelcontextprotocol/sdk/client/index.js";
import { ElicitRequestSchema } from "@modelcontextprotocol/sdk/types.js";
import { describe, expect, test, vi } from "vitest";
import { Fleet, supervise } from "../../src/index.ts";
import { EMBEDDING } from "../../src/library/embedding.ts";
import { supervisedTransport } from "../../src/sdk.ts";
import { MODERN, TOOL_NAMES } from "../fixtures/behaviour.mjs";
import { needsPosix } from "../support/posix.ts";
import { scriptedHttp, scriptedStdio } from "../support/scripted.ts";
import { ERAS, failureOf, isAlive, owned, textOf } from "./support.ts";

const INFO = { name: "test", version: "1" };
const capabilities = { elicitation: { form: {} } };
const answer = () => ({ action: "accept", content: { name: "world" } });

function v1() {
  const client = new ClientV1(INFO, { capabilities });
  client.setRequestHandler(ElicitRequestSchema, answer);
  return { client, call: (name, args, options) => client.callTool({ name, arguments: args }, undefined, options) };
}

function v2(mode) {
  const client = new Client(INFO, { capabilities, versionNegotiation: { mode } });
  client.setRequestHandler("elicitation/create", answer);
  return { client, call: (name, args, options) => client.callTool({ name, arguments: args }, options) };
}

describe.each([
  ["the v1 Client", v1],
  ["the v2 Client in the legacy era", () => v2("legacy")],
  ["the v2 Client in the modern era", () => v2({ pin: MODERN })],
])("%s", (_, create) => {
  test.each(ERAS)("stays connected to a %s server through a kill and its own timeout", async (era) => {
    needsPosix("signals");
    const peer = scriptedStdio({ era });
    const transport = owned(supervisedTransport(peer.entry));
    const { client, call } = create();
    client.onclose = vi.fn();
    client.onerror = vi.fn();
    expect(transport.server.status.state).toBe("idle");
    await client.connect(transport);
    expect((await client.listTools()).tools.map(({ name }) => name)).toEqual(TOOL_NAMES);
    expect(await textOf(call("greet", {}))).toBe("Hello, world");
    const onprogress = vi.fn();
    await call("count", { to: 3 }, { onprogress });
    expect(onprogress).toHaveBeenCalledTimes(3);

    const lost = call("write", { tag: "once", hang: true });
    await expect.poll(() => peer.runs("once")).toHaveLength(1);
    process.kill(transport.server.status.pid, "SIGKILL");
    expect(await lost).toMatchObject({
      isError: true,
      _meta: { "upkeep/failure": { delivery: "unknown", cause: { kind: "exited", signal: "SIGKILL" } } },
    });
    expect(await textOf(call("pid", {}))).toBe(String(peer.pids()[1]));

    await expect(call("write", { hang: true }, { timeout: 30 })).rejects.toThrow(/timed out/);
    await expect.poll(() => peer.received("notifications/cancelled")).toHaveLength(1);
    expect(transport.server.status).toMatchObject({ state: "ready", inFlight: 0, cause: { kind: "exited" } });

    expect(client.onclose).not.toHaveBeenCalled();
    await client.close();
    expect(client.onclose).toHaveBeenCalledOnce();
    expect(client.onerror).not.toHaveBeenCalled();
    expect(peer.pids().map(isAlive)).toEqual([false, false]);
    expect(peer.runs("once")).toHaveLength(1);
  });

  test("connects to a server that can't start, whose cause is at hand", async () => {
    const { entry } = scriptedStdio({ stderr: "No API key", exitCode: 2 });
    const transport = owned(supervisedTransport({ ...entry, era: "legacy", maxFailures: 1 }));
    const { client, call } = create();
    await client.connect(transport);
    expect((await failureOf(transport.server.ready())).fault).toMatchObject({ kind: "exited", exitCode: 2 });
    expect(await textOf(call("pid", {}))).toContain("No API key");
  });
});

test("the cause is at hand when the SDK's timeout fires during the handshake", async () => {
  const peer = scriptedStdio({ stderr: "Database is locked", exitCode: 2 });
  const transport = owned(supervisedTransport({ ...peer.entry, era: "legacy", backoff: { initial: "1s" } }));
  // The SDK's timer is fired by hand, once the server has failed.
  const timers = vi.spyOn(globalThis, "setTimeout");
  const connecting = v1().client.connect(transport, { timeout: 54_321 });
  await new Promise((resolve) => transport.server.on("status", ({ cause }) => cause && resolve()));
  const [timeOut] = timers.mock.calls.find(([, delay]) => delay === 54_321);
  timers.mockRestore();
  timeOut();
  await expect(connecting).rejects.toThrow(/timed out/);
  expect(transport.server.status.cause).toMatchObject({ stderr: expect.stringContaining("Database is locked") });
});

test("the v2 Client negotiates the modern era, even with a legacy server", async () => {
  const { client } = v2("auto");
  await client.connect(owned(supervisedTransport(scriptedStdio().entry)));
  expect(client.getNegotiatedProtocolVersion()).toBe(MODERN);
});

test("@ai-sdk/mcp's tools survive a kill", async () => {
  const peer = scriptedStdio();
  const transport = owned(supervisedTransport(peer.entry));
  const client = await createMCPClient({ transport });
  const tools = await client.tools();
  const pid = async () => Number(await textOf(tools.pid.execute({}, { toolCallId: "1", messages: [] })));
  expect(Object.keys(tools)).toEqual(TOOL_NAMES);
  process.kill(await pid(), "SIGKILL");
  expect(await pid()).toBe(peer.pids()[1]);
  await client.close();
  expect(peer.pids().map(isAlive)).toEqual([false, false]);
});

test("closing the server ends the transport, and stopping it does not", async () => {
  const transport = owned(supervisedTransport(scriptedStdio().entry));
  const { client } = v1();
  client.onclose = vi.fn();
  await client.connect(transport);
  await transport.server.stop();
  expect(await client.ping()).toEqual({});
  await transport.server.close();
  await expect.poll(() => client.onclose).toHaveBeenCalledOnce();
  await expect(transport.start()).rejects.toThrow("closed");
  await expect(transport.send({ jsonrpc: "2.0", id: 1, method: "ping" })).rejects.toThrow("closed");
});

test("what onmessage throws goes to onerror", async () => {
  const transport = owned(supervisedTransport(scriptedStdio().entry));
  transport.onmessage = () => JSON.parse("{");
  transport.onerror = vi.fn();
  await transport.send({ jsonrpc: "2.0", id: 1, method: "ping" });
  await expect.poll(() => transport.onerror).toHaveBeenCalledWith(expect.any(SyntaxError));
});

describe("a transport to what is already running", () => {
  const names = async (client) => (await client.listTools()).tools.map(({ name }) => name);
  async function connected(running, create = v1) {
    const { client, call } = create();
    const transport = owned(supervisedTransport(running));
    client.onclose = vi.fn();
    await client.connect(transport);
    return { client, call, transport };
  }

  test.each([
    ["the v1 Client", v1],
    ["a modern Client", () => v2({ pin: MODERN })],
  ])("%s gets a fleet's merged tools, and leaves the fleet running", async (_, create) => {
    const peer = scriptedStdio();
    const fleet = owned(new Fleet({ mcpServers: { one: peer.entry } }));
    const { client, call, transport } = await connected(fleet, create);
    const other = await connected(fleet);
    expect(transport.server).toBe(fleet);
    expect(await names(client)).toEqual(TOOL_NAMES.map((name) => `one__${name}`));
    expect(await textOf(call("one__greet", {}))).toBe("Hello, world");

    const lost = call("one__write", { tag: "once", hang: true });
    await expect.poll(() => peer.runs("once")).toHaveLength(1);
    process.kill(fleet.get("one").status.pid, "SIGKILL");
    expect((await lost)._meta["upkeep/failure"]).toMatchObject({ server: "one", delivery: "unknown" });

    const abandoned = call("one__write", { tag: "left", hang: true }).catch((error) => error);
    await expect.poll(() => peer.runs("left")).toHaveLength(1);
    await client.close();
    expect(await abandoned).toBeInstanceOf(Error);
    await expect.poll(() => peer.received("notifications/cancelled")).toHaveLength(1);
    expect(client.onclose).toHaveBeenCalledOnce();
    expect(await textOf(fleet.callTool("one__pid"))).toBe(String(peer.pids()[1]));

    await fleet.add("two", (await scriptedHttp()).entry).ready();
    await fleet.remove("one");
    expect(await names(other.client)).toEqual(TOOL_NAMES.map((name) => `two__${name}`));
    await fleet.close();
    await expect.poll(() => other.client.onclose.mock.calls).toHaveLength(1);
    await expect(supervisedTransport(fleet).start()).rejects.toThrow("closed");
  });

  test.each([
    ["a fleet's server", (entry) => owned(new Fleet({ mcpServers: { one: entry } })).get("one")],
    ["a server of its own", (entry) => owned(supervise(entry, { handlers: { elicitation: answer } }))],
  ])("%s keeps its own names, outlives one transport and ends another", async (_, start) => {
    const peer = scriptedStdio();
    const server = start(peer.entry);
    const [first, second] = [await connected(server), await connected(server)];
    expect(await names(first.client)).toEqual(TOOL_NAMES);
    await first.client.close();
    expect(await textOf(second.call("greet", {}))).toBe("Hello, world");
    expect(peer.pids()).toHaveLength(1);
    await server.close();
    await expect.poll(() => second.client.onclose.mock.calls).toHaveLength(1);
  });

  test("closed transports leave no listeners on the fleet", async () => {
    const fleet = owned(new Fleet());
    const { closings, fleet: inner } = fleet[EMBEDDING];
    const count = () => [closings, ...Object.values(inner)].map((each) => each?.size);
    const before = count();
    await (await connected(fleet)).client.close();
    expect(count()).toEqual(before);
    expect(() => supervisedTransport(fleet.get("mistyped"))).toThrow("got undefined");
  });
});
