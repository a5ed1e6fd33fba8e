import { describe, expect, test } from "vitest";
import { answer, event, JSON_TYPE, SSE } from "../support/http-peer.ts";
import { eventually, MINUTE, readyHttp, refusing, SECOND } from "./harness.ts";

const result = (id) => answer(id, { content: [{ type: "text", text: "late" }] });

/** Takes over the calls of `write`, to be answered by hand. */
function holdWrites(peer) {
  const held = [];
  peer.script.intercept = (message, response) =>
    message.params?.name === "write" && held.push({ ...message, response });
  return async () => {
    await eventually(() => held).toHaveLength(1);
    return held[0];
  };
}

const NO_SESSION = "Bad Request: No valid session ID provided";
const rpcError = (message) => JSON.stringify({ jsonrpc: "2.0", id: null, error: { code: -32000, message } });

describe("sessions", () => {
  test.each([
    [404, ""],
    [401, ""],
    [400, rpcError(NO_SESSION)],
    [400, rpcError("Bad Request: Server not initialized")],
    [400, NO_SESSION],
  ])("one that is lost with a %i %s is renewed once for all, and each call runs once", async (status, body) => {
    const { peer, server, call, logged } = await readyHttp({ lostSessionStatus: status, lostSessionBody: body });
    peer.sessions.clear();
    const tags = ["a", "b", "c", "d", "e"];
    expect(await Promise.all(tags.map((tag) => call("write", { tag })))).toEqual(tags.map((text) => ({ text })));
    for (const tag of tags) expect(peer.runs(tag)).toHaveLength(1);
    expect(peer.received("initialize")).toHaveLength(2);
    expect(server.status).toMatchObject({ state: "ready", epoch: 2, failures: 0 });
    expect(server.status.cause).toBeUndefined();
    expect(logged("warn")).toEqual([]);
  });

  describe.each([
    [400, ""],
    [410, ""],
    [400, rpcError("Session closed")],
  ])("one that ends under a running call, with a %i %s", (status, body) => {
    /** The first call runs, and only then is its POST refused. */
    async function losingSession() {
      const context = await readyHttp({ lostSessionStatus: status, lostSessionBody: body });
      const { peer } = context;
      peer.script.refusesAfterRun = ({ method }) => method === "tools/call" && peer.received(method).length === 1;
      return context;
    }

    test("is renewed, and a write is not sent again", async () => {
      const { peer, call } = await losingSession();
      const cause = { kind: "session-expired", status };
      expect(await call("write", { tag: "w" })).toMatchObject({ failure: { delivery: "unknown", cause } });
      expect(await call("write", { tag: "next" })).toEqual({ text: "next" });
      expect(peer.runs("w")).toHaveLength(1);
      expect(peer.received("initialize")).toHaveLength(2);
    });

    test("is renewed, and a read is replayed", async () => {
      const { peer, call } = await losingSession();
      expect(await call("read", { tag: "r" })).toEqual({ text: "r" });
      expect(peer.runs("r")).toHaveLength(2);
    });
  });

  test("an ordinary 400 is left alone, since a ping gets through", async () => {
    const { peer, server, call } = await readyHttp({ intercept: refusing({ bad: [400] }) });
    expect(await call("write", { tag: "bad" })).toMatchObject({ failure: { cause: { kind: "http", status: 400 } } });
    expect(peer.received("tools/call")).toHaveLength(1);
    expect(peer.received("ping")).toHaveLength(1);
    expect(server.status).toMatchObject({ state: "ready", epoch: 1 });
  });

  test("a server that rejects ping has not lost its session", async () => {
    const { server, call } = await readyHttp({ intercept: refusing({ bad: [400], ping: [400] }) });
    expect(await call("write", { tag: "bad" })).toMatchObject({ failure: { cause: { kind: "http" } } });
    expect(server.status).toMatchObject({ state: "ready", epoch: 1 });
  });

  test("a rejected call is sent once more, and no more", async () => {
    const { peer, call } = await readyHttp({ intercept: refusing({ "tools/call": [404] }) });
    const cause = { kind: "session-expired", status: 404 };
    expect(await call("write")).toMatchObject({ failure: { delivery: "rejected", cause } });
    expect(peer.received("tools/call")).toHaveLength(2);
  });

  test("a running call settles by itself while its session is renewed", async () => {
    const { peer, call } = await readyHttp();
    const held = holdWrites(peer);
    const writing = call("write");
    const { id, response } = await held();
    peer.sessions.clear();
    await call("read");
    response.writeHead(200, JSON_TYPE).end(result(id));
    expect(await writing).toEqual({ text: "late" });
  });

  test("an idle GET stream that is cut ten times is reopened, and is no fault", async () => {
    const streams = [];
    const intercept = ({ method }, response) => method === "(GET)" && streams.push(response);
    const { server, clock } = await readyHttp({ intercept }, { probeInterval: "1h" });
    for (let cuts = 0; cuts < 10; cuts++) {
      await eventually(() => clock.advance(500).then(() => streams.length)).toBe(cuts + 1);
      streams[cuts].writeHead(200, SSE).end();
    }
    expect(server.status).toMatchObject({ state: "ready", epoch: 1 });
    expect(server.status.cause).toBeUndefined();
  });
});

describe("hard and soft", () => {
  test("a refused connection ends the connection at once, and the call waits for the server to be back", async () => {
    const { peer, clock, call, reaches } = await readyHttp();
    peer.down();
    const reading = call("read");
    await reaches({ state: "backoff", failures: 2, cause: { kind: "unreachable" } });
    await peer.up();
    await clock.advance(250);
    expect(await reading).toEqual({ text: "done" });
  });

  test("one 503 among three calls fails that call, and asks for one probe", async () => {
    const { peer, server, call, receives } = await readyHttp({ intercept: refusing({ b: [503] }) });
    expect(await call("read", { tag: "a" })).toEqual({ text: "a" });
    expect(await call("read", { tag: "b" })).toMatchObject({
      failure: { delivery: "unknown", cause: { status: 503 } },
    });
    await receives("ping");
    expect(await call("read", { tag: "c" })).toEqual({ text: "c" });
    expect(peer.received("tools/call")).toHaveLength(3);
    expect(server.status).toMatchObject({ state: "ready", epoch: 1, failures: 0, cause: { status: 503 } });
  });

  test("a 403 fails only its call", async () => {
    const { peer, server, call } = await readyHttp({ intercept: refusing({ no: [403] }) });
    expect(await call("write", { tag: "no" })).toMatchObject({
      failure: { delivery: "rejected", cause: { status: 403 } },
    });
    expect(await call("write")).toEqual({ text: "done" });
    expect(peer.received("ping")).toEqual([]);
    expect(server.status).toMatchObject({ state: "ready", epoch: 1 });
  });

  test("a 429 holds further calls until its Retry-After", async () => {
    const { server, clock, call } = await readyHttp({ intercept: refusing({ no: [429, { "retry-after": "10" }] }) });
    const retryAt = new Date(clock.date() + 10 * SECOND).toISOString();
    expect(await call("write", { tag: "no" })).toMatchObject({ failure: { delivery: "rejected", retryAt } });
    const held = call("write");
    await clock.advance(10 * SECOND - 1);
    expect(server.status).toMatchObject({ state: "ready", queued: 1, inFlight: 0 });
    await clock.advance(1);
    expect(await held).toEqual({ text: "done" });
  });

  test("a response stream that ends without an answer settles its call at once", async () => {
    const { peer, call } = await readyHttp();
    const held = holdWrites(peer);
    const writing = call("write");
    (await held()).response.writeHead(200, SSE).end();
    expect(await writing).toMatchObject({ failure: { delivery: "unknown", cause: { kind: "stream-closed" } } });
  });
});

describe("a long call", () => {
  /** A call whose server reports progress every four minutes, three times. */
  async function progressing(settings) {
    const { peer, clock, call } = await readyHttp({}, settings);
    const held = holdWrites(peer);
    const writing = call("write", {}, { progressToken: "mine" });
    const { id, params, response } = await held();
    response.writeHead(200, SSE);
    for (let progress = 1; progress <= 3; progress++) {
      await clock.advance(4 * MINUTE);
      const notification = { method: "notifications/progress", params: { ...params._meta, progress } };
      response.write(event(JSON.stringify({ jsonrpc: "2.0", ...notification })));
      await eventually(() => writing.notifications).toHaveLength(progress);
    }
    return { clock, writing, finish: () => response.end(event(result(id))) };
  }

  test("outlives callTimeout while it reports progress", async () => {
    const { writing, finish } = await progressing();
    finish();
    expect(await writing).toEqual({ text: "late" });
  });

  test.each([
    ["callTimeout", {}, 5 * MINUTE],
    ["maxCallTime", { maxCallTime: "13m" }, MINUTE],
  ])("ends at %s, which its failure names", async (budget, settings, left) => {
    const { clock, writing } = await progressing(settings);
    await clock.advance(left);
    expect(await writing).toMatchObject({ failure: { delivery: "unknown", cause: { kind: "timeout", budget } } });
  });
});
