import { Server } from "@modelcontextprotocol/sdk/server/index.js";
import { SSEServerTransport } from "@modelcontextprotocol/sdk/server/sse.js";
import { CallToolRequestSchema, ListToolsRequestSchema } from "@modelcontextprotocol/sdk/types.js";
import { Headers as UndiciHeaders } from "undici";
import { describe, expect, test, vi } from "vitest";
import { systemClock } from "../../src/base/clock.ts";
import { DEFAULT_SETTINGS } from "../../src/config/settings.ts";
import { Fleet, supervise } from "../../src/index.ts";
import { HeaderCallback } from "../../src/supervisor/server/header-callback.ts";
import { protectedServer } from "../oauth/provider.ts";
import { host } from "../oauth/support.ts";
import { serve } from "../support/http-peer.ts";
import { scriptedHttp } from "../support/scripted.ts";
import { failureOf, owned, textOf } from "./support.ts";

/** Each takes only the token in `gate`, and repeats any other in its refusal. */
const PEERS = {
  "Streamable HTTP": (gate) => streamable(gate, "legacy"),
  "Streamable HTTP in the modern era": (gate) => streamable(gate, "modern"),
  async "HTTP+SSE"(gate) {
    const runs = [];
    let transport: SSEServerTransport;
    const { url } = await serve(async (request, response) => {
      if (refuses(gate, request, response)) return;
      if (request.method === "POST") return transport.handlePostMessage(request, response);
      const server = new Server({ name: "sse", version: "1" }, { capabilities: { tools: {} } });
      server.setRequestHandler(ListToolsRequestSchema, () => ({
        tools: [{ name: "write", inputSchema: { type: "object" } }],
      }));
      server.setRequestHandler(CallToolRequestSchema, ({ params: { arguments: args } }) => {
        runs.push(args.tag);
        return { content: [{ type: "text", text: args.tag }] };
      });
      transport = new SSEServerTransport("/messages", response);
      await server.connect(transport);
    });
    return { entry: { url, transport: "sse" }, runs: (tag) => runs.filter((each) => each === tag) };
  },
};

const streamable = (gate, era) =>
  scriptedHttp({ era, intercept: (_, response, request) => refuses(gate, request, response) });

function refuses(gate, { headers }, response) {
  if (headers.authorization === `Bearer ${gate.token}`) return false;
  gate.refused++;
  return response.writeHead(401).end(`Unknown: ${headers.authorization?.slice("Bearer ".length)}`);
}

const write = (server, tag) => textOf(server.callTool("write", { tag }));

describe.each(Object.keys(PEERS))("a headers callback on %s", (kind) => {
  async function setUp(settings = {}) {
    const gate = { token: "token-1", refused: 0 };
    const peer = await PEERS[kind](gate);
    const valid = () => ({ Authorization: `Bearer ${gate.token}` });
    const source = { headers: valid };
    const server = owned(supervise({ ...peer.entry, ...settings, headers: (context) => source.headers(context) }));
    await server.ready();
    return { gate, peer, valid, source, server };
  }

  test("brings each rotated token in the same session, even one that is rotated on the way", async () => {
    const { gate, peer, valid, source, server } = await setUp();
    gate.token = "token-2";
    expect(await write(server, "sync")).toBe("sync");
    source.headers = async () => new Headers(valid());
    gate.token = "token-3";
    expect(await write(server, "async")).toBe("async");
    expect(gate.refused).toBe(0);

    source.headers = () => {
      source.headers = valid;
      return { authorization: "Bearer token-1" };
    };
    expect(await write(server, "resent")).toBe("resent");
    expect(peer.runs("resent")).toHaveLength(1);
    expect(server.status).toMatchObject({ epoch: 1, restarts: 0 });
  });

  test("is told of a 401 once for all the calls in flight, and not of anything else", async () => {
    const { gate, peer, source, server } = await setUp();
    let [cached, renewals, requests] = [gate.token, 0, 0];
    source.headers = ({ unauthorized }) => {
      if (unauthorized) [cached, renewals] = [gate.token, renewals + 1];
      return { Authorization: `Bearer ${cached}`, "X-Request": `request-${requests++}` };
    };
    await write(server, "before");
    for (const round of [1, 2]) {
      gate.token = `rotated-${round}`;
      const tags = ["a", "b", "c"].map((tag) => tag + round);
      expect(await Promise.all(tags.map((tag) => write(server, tag)))).toEqual(tags);
      expect([renewals, tags.flatMap(peer.runs).length]).toEqual([round, 3]);
    }
  });

  test("that throws is the cause, with the call not sent, until it works again", async () => {
    const { peer, valid, source, server } = await setUp();
    const error = new Error("The vault has refused token-1");
    source.headers = () => Promise.reject(error);
    const failure = await failureOf(write(server, "never"));
    const fault = {
      code: "HEADERS_CALLBACK",
      message: "The headers callback failed: The vault has refused [redacted]",
    };
    expect(failure).toMatchObject({ delivery: "not-sent", fault });
    expect(failure.cause).toBe(error);
    expect(server.status.cause).toMatchObject(fault);
    source.headers = valid;
    expect(await write(server, "later")).toBe("later");
    expect(peer.runs("never")).toEqual([]);
    expect(server.status.epoch).toBe(1);
  });

  test("that hangs is given up, and told so", async () => {
    const { source, server } = await setUp({ callTimeout: 400 });
    const signals = [];
    source.headers = ({ signal }) => new Promise(() => signals.push(signal));
    const failure = await failureOf(write(server, "never"));
    expect(failure.delivery).toBe("not-sent");
    expect(failure.fault).toMatchObject({ code: "HEADERS_CALLBACK_TIMEOUT" });
    expect(signals).toHaveLength(1);
    await server.close();
    expect(signals.map(({ aborted }) => aborted)).toEqual(signals.map(() => true));
  });

  test("has its values masked, and is named when they are refused", async () => {
    const { source, server } = await setUp();
    source.headers = () => ({ Authorization: "Bearer a-wrong-token" });
    const { message, fault, delivery } = await failureOf(write(server, "never"));
    expect({ ...fault, delivery }).toMatchObject({
      kind: "unauthorized",
      hint: expect.stringContaining("headers callback"),
    });
    expect(delivery).not.toBe("unknown");
    expect(message).toContain("Unknown: [redacted]");
    expect(JSON.stringify([message, server.status, server.logs()])).not.toContain("a-wrong-token");
  });
});

test.each([
  [undefined, "no object"],
  ["Bearer a-secret", "no object"],
  [["Authorization", "a-secret"], "no object"],
  [{ "X-Key": 1 }, "no string"],
  [{ "X-Key": "a-secret\r\nHost: other" }, "HTTP forbids"],
  [{ "Authorization: a-secret": "" }, "invalid header name"],
])("a callback that returns %j sends nothing, and says why", async (returned, reason) => {
  const peer = await scriptedHttp();
  const server = owned(supervise({ ...peer.entry, maxFailures: 1, headers: () => returned }));
  const { message } = await failureOf(server.ready());
  expect(message).toContain(reason);
  expect(message).not.toContain("a-secret");
  expect(peer.journal()).toEqual([]);
});

test("a callback is told of a 401 that comes while it runs, and again if its renewal fails", async () => {
  const context = { name: "s", clock: systemClock, settings: DEFAULT_SETTINGS };
  const told = [];
  const callback = ({ unauthorized }) => {
    if (told.push(unauthorized) === 3) throw new Error("The vault is sealed");
    return { "X-Key": unauthorized ? "new" : "old" };
  };
  const credentials = new HeaderCallback(context, callback, () => {}).addTo(undefined);
  const denial = { failure: { status: 401 }, provided: (await credentials.provide()).headers, repeated: false };
  void credentials.provide();
  expect(await credentials.denied(denial)).toMatchObject({ fault: { code: "HEADERS_CALLBACK" } });
  expect(await credentials.provide()).toEqual({ headers: { "x-key": "new" } });
  await credentials.denied(denial);
  expect(told).toEqual([false, false, true, true, false]);
});

test("a callback that hangs at the start is waited for once", async () => {
  const peer = await scriptedHttp();
  const headers = vi.fn(() => new Promise(() => {}));
  const server = owned(supervise({ ...peer.entry, startTimeout: 400, headers }));
  for (const failure of await Promise.all([failureOf(server.ready()), failureOf(write(server, "never"))]))
    expect(failure).toMatchObject({ delivery: "not-sent", fault: { code: "HEADERS_CALLBACK_TIMEOUT" } });
  expect(headers).toHaveBeenCalledOnce();
});

test.each([
  ["another package's Headers", new UndiciHeaders({ "X-Key": "mine" })],
  ["pairs", [["X-Key", "mine"]]],
])("a callback may return %s", async (_, returned) => {
  const peer = await scriptedHttp();
  await write(owned(supervise({ ...peer.entry, headers: () => returned })), "a");
  expect(peer.runs("a")[0].headers["x-key"]).toBe("mine");
});

test.each(["No lease", { message: "No lease" }])("a callback that throws %j has that as its cause", async (thrown) => {
  const peer = await scriptedHttp();
  const server = owned(supervise({ ...peer.entry, maxFailures: 1, headers: () => Promise.reject(thrown) }));
  expect((await failureOf(server.ready())).message).toContain("callback failed: No lease");
});

test("a callback that fails a probe takes the server down, and it recovers by itself", async () => {
  const peer = await scriptedHttp();
  let headers = {};
  const settings = { probeInterval: 20, backoff: { initial: 20, max: 20 } };
  const server = owned(supervise({ ...peer.entry, ...settings, maxFailures: 1_000, headers: () => headers }));
  await server.ready();
  headers = undefined;
  await expect.poll(() => server.status).toMatchObject({ state: "backoff", cause: { code: "HEADERS_CALLBACK" } });
  headers = {};
  await expect.poll(() => server.status.state).toBe("ready");
});

test("a fleet's callback is told its server, and can't replace the protocol's headers", async () => {
  const peer = await scriptedHttp();
  const headers = ({ server }) => ({ "X-Server": server, "X-Unset": undefined, "Mcp-Session-Id": "mine", Accept: "x" });
  const fleet = owned(new Fleet({ mcpServers: { one: { ...peer.entry, headers } } }));
  await fleet.callTool("one__write", { tag: "a" });
  const [{ headers: sent }] = peer.runs("a");
  expect(sent).toMatchObject({ "x-server": "one", "mcp-session-id": [...peer.sessions][0] });
  expect(sent).not.toHaveProperty("x-unset");
});

test("a stored login is used while the callback gives no credentials", async () => {
  const peer = await protectedServer();
  await peer.logIn();
  const server = host(peer, { headers: () => ({ Authorization: "Bearer ", "X-Tenant": "ours" }) });
  await server.ready();
  peer.live.clear();
  expect(await textOf(server.callTool("echo", { text: "hi" }))).toBe("hi");
  expect(peer.received("tools/call").at(-1).headers["x-tenant"]).toBe("ours");
});
