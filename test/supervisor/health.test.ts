import { describe, expect, test } from "vitest";
import { scriptedHttp } from "../support/scripted.ts";
import { eventually, MINUTE, readyHttp, refusing, SECOND, supervise } from "./harness.ts";

async function times(count, action) {
  for (let done = 0; done < count; done++) await action();
}

describe("a server that fails its calls", () => {
  test.for([500, 503, 403])("with %i is failing and still ready, until a call succeeds", async (status) => {
    const { call, server } = await readyHttp({ intercept: refusing({ bad: [status] }) });
    await times(2, () => call("write", { tag: "bad" }));
    expect(server.status.failing).toBeUndefined();
    await call("write", { tag: "bad" });
    expect(server.status).toMatchObject({ state: "ready", epoch: 1, failing: { cause: { kind: "http", status } } });
    await call("complain");
    expect((await server.restart()).failing).toBeDefined();
    await call("write");
    expect(server.status.failing).toBeUndefined();
  });

  test("takes a long run of errors, of which a caller's own mistakes are no part", async () => {
    const { call, server } = await readyHttp({
      intercept: ({ id, params }, response) =>
        params?.name === "missing" &&
        response
          .writeHead(200, { "content-type": "application/json" })
          .end(
            JSON.stringify({ jsonrpc: "2.0", id, result: { content: [{ type: "text", text: "" }], isError: true } }),
          ),
    });
    await times(9, () => call("complain"));
    await call("write");
    await times(9, () => call("complain"));
    await call("missing");
    await call("refuse", { code: -32602, message: "Bad" });
    expect(server.status.failing ?? server.status.cause).toBeUndefined();
    await call("refuse", { message: "private words" });
    expect(server.status).toMatchObject({ state: "ready", cause: { kind: "unhealthy" } });
    expect(server.status.failing.cause.message).toBe("10 calls in a row ended in an error");
  });
});

describe("healthCheck", () => {
  const healthCheck = { tool: "read", arguments: { tag: "check" }, interval: "10s" };
  const QUIET = { healthCheck, probeInterval: "1h" };

  test.for(["legacy", "modern"])("fails as unhealthy without a restart, until a check passes (%s)", async (era) => {
    const { clock, peer, reaches, server, call } = await readyHttp({ era, refuse: ["tools/call"] }, QUIET);
    await clock.advance(1);
    await reaches({ failing: { cause: { kind: "unhealthy", message: expect.stringContaining("-32603") } } });
    peer.script.refuse = [];
    await call("write");
    expect(server.status).toMatchObject({ state: "ready", epoch: 1, failing: {} });
    await clock.advance(10 * SECOND);
    await eventually(() => server.status.failing).toBeUndefined();
    expect(server.status.cause.kind).toBe("unhealthy");
    expect(peer.runs("check")).toHaveLength(2);
  });

  test("keeps an HTTP status as the cause behind it", async () => {
    const { clock, reaches } = await readyHttp({ intercept: refusing({ check: [502] }) }, QUIET);
    await clock.advance(1);
    await reaches({ state: "ready", cause: { kind: "unhealthy", previous: { kind: "http", status: 502 } } });
  });

  test("takes a lost session for what it is, and no failure", async () => {
    const { clock, peer, begins, server } = await readyHttp({}, QUIET);
    peer.sessions.clear();
    await eventually(async () => {
      await clock.advance(1);
      return peer.runs("check");
    }).toHaveLength(1);
    await begins("check");
    expect(server.status.epoch).toBe(2);
    expect(server.status.failing).toBeUndefined();
  });

  test.for([
    ["write", "is not listed as read-only"],
    ["put", "is not listed as read-only"],
    ["missing", "is not among the server's tools"],
  ])("refuses the tool %s", async ([tool, why]) => {
    const { clock, peer, server, logged } = await readyHttp({}, { ...QUIET, healthCheck: { tool } });
    await clock.advance(3 * MINUTE);
    expect(server.status.catalog.problems).toEqual([expect.stringContaining(`"${tool}" ${why}`)]);
    expect(logged("warn")).toHaveLength(1);
    expect(peer.received("tools/call")).toEqual([]);
  });

  test("may call a tool that is hidden from clients", async () => {
    const { clock, begins } = await readyHttp({}, { ...QUIET, tools: { exclude: ["read"] } });
    await clock.advance(1);
    await begins("check");
  });

  test("that hangs is sent once, is no call, and fails at its deadline", async () => {
    const hanging = { ...healthCheck, arguments: { tag: "check", hang: true } };
    const { clock, begins, server, peer } = await readyHttp({}, { ...QUIET, healthCheck: hanging });
    await clock.advance(29 * SECOND);
    await begins("check");
    expect(server.status).toMatchObject({ inFlight: 0, queued: 0 });
    expect(server.status.failing).toBeUndefined();
    await clock.advance(SECOND);
    expect(server.status.failing.cause.message).toMatch(/no answer within 30s/);
    expect(peer.runs("check")).toHaveLength(1);
  });

  test("waits while a call may be blocking the server, and not once the server has spoken", async () => {
    const { clock, call, begins, peer } = await readyHttp({}, QUIET);
    call("write", { tag: "long", hang: true });
    await begins("long");
    await clock.advance(1);
    await begins("check");
    await call("write");
    await clock.advance(MINUTE);
    await call("write");
    expect(peer.runs("check")).toHaveLength(1);
    await clock.advance(SECOND);
    await begins("check", 2);
  });

  test("neither starts a lazy server nor keeps it from going idle", async () => {
    const peer = await scriptedHttp();
    const { clock, call, reaches, begins } = await supervise(peer, { ...QUIET, lazy: true, idleTimeout: "5s" });
    await reaches({ state: "idle", epoch: 1 });
    await clock.advance(MINUTE);
    await call("write");
    expect(peer.runs("check")).toEqual([]);
    await clock.advance(4 * SECOND);
    await begins("check");
    await clock.advance(SECOND);
    await reaches("idle");
    await clock.advance(MINUTE);
    await reaches({ state: "idle", epoch: 2 });
  });
});
