// Servers that report a lost session with HTTP 200 and a JSON-RPC error.
import { expect, test } from "vitest";
import { JSON_TYPE } from "../support/http-peer.ts";
import { readyHttp, SECOND } from "./harness.ts";

async function erring(code, nullId, script = {}) {
  const context = await readyHttp(script);
  const { peer } = context;
  peer.script.intercept = ({ id, method }, response, { headers }) => {
    if (id === undefined || method === "initialize" || peer.sessions.has(headers["mcp-session-id"])) return false;
    const error = { code, message: "No" };
    return response.writeHead(200, JSON_TYPE).end(JSON.stringify({ jsonrpc: "2.0", id: nullId ? null : id, error }));
  };
  return context;
}

test.each([
  [-32600, false],
  [-32000, true],
  [-32001, false],
])("error %i (null id: %s) before any probe renews the session, and a read is replayed", async (code, nullId) => {
  const { peer, server, call } = await erring(code, nullId);
  peer.sessions.clear();
  expect(await call("read")).toEqual({ text: "done" });
  expect(server.status).toMatchObject({ state: "ready", epoch: 2, failures: 0 });
});

test("a write gets the server's error and is not repeated, and the next call is served", async () => {
  const { peer, call } = await erring(-32600, false, { refuse: ["ping"] });
  peer.sessions.clear();
  expect(await call("write")).toEqual({ error: { code: -32600, message: "No" } });
  expect(await call("write")).toEqual({ text: "done" });
  expect(peer.received("tools/call")).toHaveLength(2);
});

test("an idle server's session is renewed by the periodic probe", async () => {
  const { peer, clock, reaches } = await erring(-32603, false);
  peer.sessions.clear();
  await clock.advance(15 * SECOND);
  await reaches({ state: "ready", epoch: 2 });
});

test("a server that always errs on ping keeps its session, and is listed for it only once", async () => {
  const { peer, server, clock, call, receives } = await readyHttp({ refuse: ["ping"] });
  for (let round = 1; round <= 4; round++) {
    await clock.advance(15 * SECOND);
    await receives("ping", round);
    await receives("tools/list", 2);
    await call("pid");
  }
  expect(server.status).toMatchObject({ state: "ready", epoch: 1 });
  expect(peer.received("tools/list")).toHaveLength(2);
});

test("a tool's own errors reach the caller, and cost one ping a second", async () => {
  const { peer, server, call } = await readyHttp();
  const error = { code: -32000, message: "Session not found" };
  await call("complain", { text: "Session not found" });
  expect(peer.received("ping")).toHaveLength(0);
  for (let round = 0; round < 5; round++) expect(await call("refuse", error)).toEqual({ error });
  expect(peer.received("ping")).toHaveLength(1);
  expect(server.status.epoch).toBe(1);
});
