import { text } from "node:stream/consumers";
import { describe, expect, test } from "vitest";
import { MODERN, respond } from "../fixtures/behaviour.mjs";
import { event, JSON_TYPE, SSE, serve } from "../support/http-peer.ts";
import { scriptedHttp, scriptedStdio } from "../support/scripted.ts";
import { eventually, MINUTE, readyHttp, readyStdio, refusing, runUntil, SECOND, supervise } from "./harness.ts";

const LEGACY = "2025-11-25";
const DISCOVER = "server/discover";
const methods = (peer) => peer.journal().map(({ method }) => method);

const forModernClient = (peer, settings = {}) => supervise(peer, settings, {}, { protocolVersion: MODERN });
const openings = (peer) => methods(peer).filter((method) => method === "initialize" || method === DISCOVER);
const refusingWith = (status, error) => (message, response) =>
  response.writeHead(status, JSON_TYPE).end(JSON.stringify({ jsonrpc: "2.0", id: message.id, error }));

describe("with no one client, or a legacy one", () => {
  test.each([
    ["a legacy server on stdio", readyStdio, {}, LEGACY, ["initialize"]],
    ["a server of both eras", readyStdio, { era: "both" }, LEGACY, ["initialize"]],
    ["a legacy server over HTTP", readyHttp, {}, LEGACY, ["initialize"]],
    ["a modern server on stdio", readyStdio, { era: "modern" }, MODERN, ["initialize", DISCOVER]],
    ["a modern server over HTTP", readyHttp, { era: "modern" }, MODERN, ["initialize", DISCOVER]],
    [
      "one that exits on initialize",
      readyStdio,
      { era: "modern", exitOn: ["initialize"] },
      MODERN,
      ["initialize", DISCOVER],
    ],
  ])("%s", async (_, ready, script, protocolVersion, sent) => {
    const { peer, server, call } = await ready(script);
    expect(server.status).toMatchObject({ protocolVersion, epoch: 1, failures: 0 });
    expect(server.status.cause).toBeUndefined();
    expect(openings(peer)).toEqual(sent);
    expect(await call("read")).toEqual({ text: "done" });
  });

  test.each([
    ["stdio", () => scriptedStdio({ era: "modern", ignore: ["initialize"] })],
    ["HTTP", () => scriptedHttp({ era: "modern", ignore: ["initialize"] })],
  ])("discover follows five seconds of silence on %s", async (_, create) => {
    const { peer, clock, reaches, receives } = await supervise(await create());
    await receives("initialize");
    await clock.advance(5 * SECOND - 1);
    expect(peer.received(DISCOVER)).toEqual([]);
    await clock.advance(1);
    await receives(DISCOVER);
    await runUntil(clock, reaches({ state: "ready", protocolVersion: MODERN, epoch: 1 }));
  });

  test("a slow legacy server that dies of that discover is started again, and waited for", async () => {
    const peer = scriptedStdio({ holdUntil: { initialize: "never" }, exitOn: [DISCOVER] });
    const { clock, reaches, receives } = await supervise(peer);
    await receives("initialize");
    peer.rescript({ exitOn: [DISCOVER] });
    await clock.advance(5 * SECOND);
    expect(await reaches({ state: "ready", protocolVersion: LEGACY, epoch: 1 })).not.toHaveProperty("cause");
    expect(openings(peer)).toEqual(["initialize", DISCOVER, "initialize"]);
  });

  test("that it dies of discover is remembered even through a failed start", async () => {
    const peer = scriptedStdio({ holdUntil: { initialize: "never" }, exitOn: [DISCOVER] });
    const { clock, reaches, receives } = await supervise(peer, { startTimeout: "20s" });
    await receives("initialize");
    await clock.advance(5 * SECOND);
    await receives("initialize", 2);
    await clock.advance(15 * SECOND);
    await receives("initialize", 3);
    await clock.advance(10 * SECOND);
    await reaches({ state: "starting", epoch: 2 });
    expect(peer.received(DISCOVER)).toHaveLength(1);
  });

  test("a refusal in the server's own words is not hidden by the 404 of HTTP+SSE", async () => {
    const intercept = ({ method }, response) =>
      response.writeHead(method === "(GET)" ? 404 : 400).end("Already initialized");
    const { reaches } = await supervise(await scriptedHttp({ intercept }), { maxFailures: 1 });
    await reaches({ state: "parked", cause: { status: 400, phase: "initialize" } });
  });

  test("a server that refuses both eras is reported with the versions that it offers", async () => {
    const intercept = refusingWith(400, { code: -32022, message: "Too old", data: { supported: ["2099-01-01"] } });
    const { peer, reaches } = await supervise(await scriptedHttp({ intercept }), { maxFailures: 1 });
    await reaches({ state: "parked", cause: { kind: "protocol", message: expect.stringContaining("2099-01-01") } });
    expect(methods(peer)).toEqual(["initialize", DISCOVER]);
  });

  test("a modern server's 5xx decides, and not its refusal of initialize", async () => {
    const peer = await scriptedHttp({ era: "modern", intercept: refusing({ [DISCOVER]: [503] }) });
    const { clock, reaches } = await supervise(peer);
    await reaches({ state: "backoff", failures: 2, cause: { kind: "http", status: 503, phase: "discover" } });
    peer.script.intercept = undefined;
    await clock.advance(250);
    await reaches({ state: "ready", protocolVersion: MODERN });
  });

  test("a server that crashes as it starts is spawned only twice", async () => {
    const { peer, reaches } = await supervise(scriptedStdio({ exitCode: 3 }), { maxFailures: 1 });
    await reaches({ state: "parked", cause: { kind: "exited", exitCode: 3, phase: "initialize" } });
    expect(peer.pids()).toHaveLength(2);
  });

  test("a server that dies with its answer to discover is never ready", async () => {
    const peer = scriptedStdio({ era: "modern", capabilities: { prompts: {} }, lastWords: DISCOVER });
    const { server } = await supervise(peer, { maxFailures: 1 });
    await eventually(() => server.status.state).not.toBe("starting");
    expect(server.status).toMatchObject({ state: "parked", cause: { kind: "exited", exitCode: 1 } });
  });
});

describe("for a modern client", () => {
  const overHttp = (status) => () => scriptedHttp({ intercept: refusing({ [DISCOVER]: [status] }) });

  test.each([
    ["a modern server", () => scriptedStdio({ era: "modern" }), MODERN],
    ["a server of both eras", () => scriptedStdio({ era: "both" }), MODERN],
    ["any JSON-RPC error", () => scriptedStdio({ refuse: [DISCOVER] }), LEGACY],
    ["an exit", () => scriptedStdio({ exitOn: [DISCOVER] }), LEGACY],
    ...[401, 403, 422, 500, 503].map((status) => [`a ${status} for discover alone`, overHttp(status), LEGACY]),
  ])("%s", async (_, create, protocolVersion) => {
    const { peer, call, reaches } = await forModernClient(await create());
    const status = await reaches({ state: "ready", protocolVersion, epoch: 1, failures: 0, restarts: 0 });
    expect(status.cause).toBeUndefined();
    expect(openings(peer)).toEqual(protocolVersion === LEGACY ? [DISCOVER, "initialize"] : [DISCOVER]);
    expect(await call("read")).toEqual({ text: "done" });
  });

  test.each([
    ["stdio", () => scriptedStdio({ ignore: [DISCOVER] })],
    ["HTTP", () => scriptedHttp({ intercept: ({ method }) => method === DISCOVER })],
  ])("initialize follows a second of silence on %s", async (_, create) => {
    const { peer, clock, reaches, receives } = await forModernClient(await create());
    await receives(DISCOVER);
    await clock.advance(SECOND - 1);
    expect(peer.received("initialize")).toEqual([]);
    await clock.advance(1);
    await reaches({ state: "ready", protocolVersion: LEGACY, epoch: 1 });
  });

  test.each([
    ["a slow modern server that refuses that initialize", "modern", 1],
    ["a slow server of both eras, which is started again for it,", "both", 2],
  ])("%s is spoken to in the modern era", async (_, era, starts) => {
    const peer = scriptedStdio({ era, holdUntil: { [DISCOVER]: "initialize" } });
    const { clock, reaches, receives } = await forModernClient(peer);
    await receives(DISCOVER);
    peer.rescript({ era });
    await clock.advance(SECOND);
    await reaches({ state: "ready", protocolVersion: MODERN, epoch: 1 });
    expect(peer.pids()).toHaveLength(starts);
  });

  test("complaints about discover stay out of later causes", async () => {
    const stderrOn = { [DISCOVER]: "validation error\n".repeat(1_200), "tools/call": "the real problem" };
    const peer = scriptedStdio({ stderrOn, exitOn: ["tools/call"], ignore: [DISCOVER] });
    const { server, clock, call } = await forModernClient(peer);
    let complaints = 0;
    server.onOutput((source) => source === "stderr" && complaints++);
    await eventually(() => complaints).toBe(1_200);
    await clock.advance(SECOND);
    expect(await call("write")).toMatchObject({ failure: { cause: { stderr: "the real problem" } } });
  });
});

describe("a refused handshake is tried again with less", () => {
  const declared = (peer) => peer.received("initialize").map(({ params }) => params.capabilities);
  const BASIC = { elicitation: {}, sampling: {} };
  const strict = (refuse) => (message, response) =>
    message.params?.capabilities?.sampling?.tools && refuse(message, response);

  test.each([
    ["a JSON-RPC error", refusingWith(200, { code: -32602, message: 'Unrecognized field "tools"' })],
    ...[400, 422, 500].map((status) => [`HTTP ${status}`, (_, response) => response.writeHead(status).end()]),
  ])("after %s, and the next start remembers it", async (_, refuse) => {
    const { peer, server, logged } = await readyHttp({ intercept: strict(refuse) });
    expect(await server.restart()).toMatchObject({ state: "ready", failures: 0 });
    expect(server.status.cause).toBeUndefined();
    expect(declared(peer).slice(1)).toEqual([BASIC, BASIC]);
    expect(logged("warn").map(({ message }) => message)).toEqual([
      expect.stringContaining("only its basic capabilities"),
    ]);
  });

  test("with none, where the basic ones are refused too", async () => {
    const refuse = refusingWith(200, { code: -32602, message: "Unknown field" });
    const { peer } = await readyHttp({
      intercept: (message, response) => message.params?.capabilities?.elicitation && refuse(message, response),
    });
    expect(declared(peer).slice(1)).toEqual([BASIC, {}]);
  });

  test.each([
    { message: "Unsupported protocol version", data: { supported: ["2024-11-05", "2025-03-26"], requested: LEGACY } },
    { message: "Unsupported protocol version. Supported versions: 2025-03-26" },
  ])("with a revision that the refusal names: %j", async (error) => {
    const refuse = refusingWith(200, { code: -32602, ...error });
    const { peer, server } = await readyHttp({
      intercept: (message, response) => message.params?.protocolVersion === LEGACY && refuse(message, response),
    });
    expect(server.status.protocolVersion).toBe("2025-03-26");
    expect(declared(peer)).toEqual([declared(peer)[0], declared(peer)[0]]);
  });

  test("a 400 for notifications/initialized does not fail the start", async () => {
    const { call } = await readyHttp({ intercept: refusing({ "notifications/initialized": [400] }) });
    expect(await call("read")).toEqual({ text: "done" });
  });
});

describe("remembering the era", () => {
  test("an era is remembered until the server rejects it", async () => {
    const { peer, server } = await readyStdio({ era: "modern" });
    await server.restart();
    expect(peer.received("initialize")).toHaveLength(1);
    peer.rescript({});
    expect(await server.restart()).toMatchObject({ state: "ready", protocolVersion: LEGACY, failures: 0 });
    peer.rescript({ era: "modern" });
    expect(await server.restart()).toMatchObject({ state: "ready", protocolVersion: MODERN, failures: 0 });
  });

  test("the crash of a server known to be modern is its cause, and the next start doubts the era", async () => {
    const { peer, server } = await readyStdio({ era: "modern" }, { maxFailures: 1 });
    peer.rescript({ exitOn: [DISCOVER] });
    expect(await server.restart()).toMatchObject({ state: "parked", cause: { kind: "exited", exitCode: 1 } });
    expect(peer.received("initialize")).toHaveLength(1);
    expect(await server.restart()).toMatchObject({ state: "ready", protocolVersion: LEGACY });
  });

  test("a server that has taken an era is waited for in it", async () => {
    const { peer, server, clock, signal, receives } = await readyStdio();
    peer.rescript({ ignore: ["initialize"] });
    signal("SIGKILL");
    await receives("initialize", 2);
    await clock.advance(MINUTE);
    expect([server.status.state, peer.received(DISCOVER)]).toEqual(["starting", []]);
    await clock.advance(MINUTE);
    expect(server.status.cause).toMatchObject({ budget: "startTimeout", phase: "initialize" });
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
    expect(peer.received("(GET)")).toEqual([]);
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
