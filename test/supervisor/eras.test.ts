import { text } from "node:stream/consumers";
import { describe, expect, test } from "vitest";
import { MODERN, respond } from "../fixtures/behaviour.mjs";
import { event, JSON_TYPE, SSE, serve } from "../support/http-peer.ts";
import { scriptedHttp, scriptedStdio } from "../support/scripted.ts";
import { eventually, MINUTE, readyHttp, readyStdio, refusing, SECOND, supervise } from "./harness.ts";

const LEGACY = "2025-11-25";
const DISCOVER = "server/discover";
const methods = (peer) => peer.journal().map(({ method }) => method);

describe("finding the era", () => {
  test.each([
    ["a modern answer on stdio", readyStdio, { era: "modern" }, MODERN],
    ["a modern answer over HTTP", readyHttp, { era: "modern" }, MODERN],
    ["any other JSON-RPC error", readyStdio, { refuse: [DISCOVER] }, LEGACY],
    ["a 4xx", readyHttp, { intercept: refusing({ [DISCOVER]: [422] }) }, LEGACY],
    ["a 5xx and a good initialize", readyHttp, { intercept: refusing({ [DISCOVER]: [500] }) }, LEGACY],
  ])("%s", async (_, ready, script, protocolVersion) => {
    const { peer, server, call } = await ready(script);
    expect(server.status).toMatchObject({ protocolVersion, epoch: 1 });
    expect(server.status.cause).toBeUndefined();
    expect(peer.received("initialize")).toHaveLength(protocolVersion === LEGACY ? 1 : 0);
    expect(await call("read")).toEqual({ text: "done" });
  });

  test("a modern error means modern, so initialize is not tried", async () => {
    const error = { code: -32022, message: "Too old", data: { supported: ["2099-01-01"] } };
    const intercept = ({ id }, response) =>
      response.writeHead(400, JSON_TYPE).end(JSON.stringify({ jsonrpc: "2.0", id, error }));
    const { peer, reaches } = await supervise(await scriptedHttp({ intercept }), { maxFailures: 1 });
    await reaches({ state: "parked", cause: { kind: "protocol", message: expect.stringContaining("2099-01-01") } });
    expect(methods(peer)).toEqual([DISCOVER]);
  });

  test("after a 5xx and a refused initialize, the 5xx decides", async () => {
    const peer = await scriptedHttp({ era: "modern", intercept: refusing({ [DISCOVER]: [503] }) });
    const { clock, reaches } = await supervise(peer);
    await reaches({ state: "backoff", failures: 2, cause: { kind: "http", status: 503, phase: "discover" } });
    peer.script.intercept = undefined;
    await clock.advance(250);
    await reaches({ state: "ready", protocolVersion: MODERN });
  });

  test("after a second of silence on stdio, initialize is sent too", async () => {
    const { peer, clock, reaches, receives } = await supervise(scriptedStdio({ ignore: [DISCOVER] }));
    await receives(DISCOVER);
    await clock.advance(SECOND - 1);
    expect(peer.received("initialize")).toEqual([]);
    await clock.advance(1);
    await reaches({ state: "ready", protocolVersion: LEGACY, epoch: 1 });
  });

  test("a slow modern server that refuses that initialize is modern", async () => {
    const peer = scriptedStdio({ era: "modern", holdUntil: { [DISCOVER]: "initialize" } });
    const { clock, reaches, receives } = await supervise(peer);
    await receives(DISCOVER);
    await clock.advance(SECOND);
    await reaches({ state: "ready", protocolVersion: MODERN, epoch: 1 });
  });

  test("a server that exits on discover gets one legacy attempt that is not counted as a failure", async () => {
    const { peer, server } = await readyStdio({ exitOn: [DISCOVER] });
    expect(server.status).toMatchObject({ protocolVersion: LEGACY, epoch: 1, failures: 0, restarts: 0 });
    expect(server.status.cause).toBeUndefined();
    expect(peer.pids()).toHaveLength(2);
  });

  test("a server that dies with its answer to discover is never ready", async () => {
    const peer = scriptedStdio({ era: "modern", capabilities: { prompts: {} }, lastWords: DISCOVER });
    const { server } = await supervise(peer, { maxFailures: 1 });
    await eventually(() => server.status.state).not.toBe("starting");
    expect(server.status).toMatchObject({ state: "parked", cause: { kind: "exited", exitCode: 1 } });
  });

  test("complaints about discover stay out of later causes", async () => {
    const stderrOn = { [DISCOVER]: "validation error\n".repeat(1_200), "tools/call": "the real problem" };
    const peer = scriptedStdio({ stderrOn, exitOn: ["tools/call"], ignore: [DISCOVER] });
    const { server, clock, call } = await supervise(peer);
    let complaints = 0;
    server.onOutput((source) => source === "stderr" && complaints++);
    await eventually(() => complaints).toBe(1_200);
    await clock.advance(SECOND);
    expect(await call("write")).toMatchObject({ failure: { cause: { stderr: "the real problem" } } });
  });
});

describe("remembering the era", () => {
  test("legacy is remembered until the server rejects it", async () => {
    const { peer, server } = await readyStdio();
    await server.restart();
    expect(peer.received(DISCOVER)).toHaveLength(1);
    peer.rescript({ era: "modern" });
    expect(await server.restart()).toMatchObject({ state: "ready", protocolVersion: MODERN, failures: 0 });
    peer.rescript({});
    expect(await server.restart()).toMatchObject({ state: "ready", protocolVersion: LEGACY, failures: 0 });
  });

  test("the crash of a server known to be modern is its cause, and is not put down to discover", async () => {
    const { peer, server } = await readyStdio({ era: "modern" }, { maxFailures: 1 });
    peer.rescript({ era: "modern", exitOn: [DISCOVER] });
    expect(await server.restart()).toMatchObject({ state: "parked", cause: { kind: "exited", exitCode: 1 } });
    expect(peer.received("initialize")).toEqual([]);
  });

  test("a late modern answer counts, and the next start waits for it", async () => {
    const peer = scriptedStdio({ era: "both", holdUntil: { [DISCOVER]: "tools/call" } });
    const { server, clock, call, signal, reaches, receives } = await supervise(peer);
    await receives(DISCOVER);
    await clock.advance(SECOND);
    await reaches({ state: "ready", protocolVersion: LEGACY });
    await call("pid");
    await call("pid");
    signal("SIGKILL");
    await receives(DISCOVER, 2);
    await clock.advance(MINUTE);
    expect(server.status.state).toBe("starting");
    await clock.advance(MINUTE);
    expect(server.status.cause).toMatchObject({ budget: "startTimeout", phase: "discover" });
  });
});

describe("the older HTTP+SSE", () => {
  async function sseServer() {
    const streams = [];
    const handshakes = [];
    const { url } = await serve(async (request, response) => {
      if (request.method === "GET") {
        return response.writeHead(200, SSE).write(`event: endpoint\ndata: /messages/${streams.push(response) - 1}\n\n`);
      }
      const message = JSON.parse(await text(request));
      const stream = streams[request.url.split("/")[2]];
      response.writeHead(stream ? 202 : 405).end();
      if (stream && message.method === "initialize") handshakes.push(request.url);
      return stream && message.id !== undefined && stream.write(event(JSON.stringify(await respond(message, {}, {}))));
    });
    return { entry: { url }, streams, handshakes };
  }

  test("is tried on a mismatch, and each new stream gets a new handshake", async () => {
    const { peer, call, reaches } = await supervise(await sseServer());
    expect(await reaches({ state: "ready", transport: "sse", epoch: 1 })).not.toHaveProperty("cause");
    peer.streams[0].end();
    await reaches({ state: "ready", epoch: 2 });
    expect(peer.handshakes).toEqual(["/messages/0", "/messages/1"]);
    expect(await call("read")).toEqual({ text: "done" });
  });

  test.each([401, 403, 429, 500])("is not tried after a %i", async (status) => {
    const peer = await scriptedHttp({ intercept: refusing({ initialize: [status] }) });
    const { reaches } = await supervise(peer, { maxFailures: 1 });
    await reaches({ cause: status === 401 ? { kind: "unauthorized" } : { kind: "http", status } });
    expect(methods(peer)).toEqual([DISCOVER, "initialize"]);
  });

  test("is not tried where the config names the transport", async () => {
    const peer = await scriptedHttp({ intercept: refusing({ "*": [405] }) });
    const { reaches } = await supervise(peer, { maxFailures: 1, transport: "http" });
    await reaches({ state: "parked", cause: { status: 405 } });
    expect(peer.received("(GET)")).toEqual([]);
  });

  test.each([
    [503, { kind: "http", status: 503 }],
    [401, { kind: "unauthorized" }],
  ])("failing with a %i gives the cause, and the mismatch is previous", async (status, cause) => {
    const peer = await scriptedHttp({ intercept: refusing({ "(GET)": [status], "*": [405] }) });
    const { reaches } = await supervise(peer, { maxFailures: 1 });
    await reaches({ cause: { ...cause, previous: { kind: "http", status: 405 } } });
  });
});
