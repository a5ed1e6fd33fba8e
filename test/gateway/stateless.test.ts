import { expect, test } from "vitest";
import { HANDSHAKE_MS, MAX_HANDSHAKES, MAX_SESSIONS, Sessions } from "../../src/gateway/wire/http/sessions.ts";
import { bearer, startWithStore } from "../access/support.ts";
import { form, report } from "./clients.ts";
import { isRunning, puppet, start, TOKEN } from "./harness.ts";
import { call, initialize, notification, outcome, post, request, session } from "./raw.ts";

const ADMIN = bearer(TOKEN);
const PING = request(1, "ping");
const cancel = (requestId) => notification("notifications/cancelled", { requestId });

test("a client with no handshake lists and calls, with progress and in batches", async () => {
  const endpoint = (await start({ s: puppet() })).http();
  const send = (message, headers) => outcome(post(endpoint, message, headers));
  for (const headers of [{ accept: "*/*" }, { accept: "application/json", "mcp-session-id": "" }])
    expect((await send(request(1, "tools/list"), headers)).result.tools).toMatchObject([{ name: "s__do" }]);
  const params = { name: "s__do", arguments: { progress: 3 }, _meta: { progressToken: "p" } };
  const called = await post(endpoint, request(2, "tools/call", params), { "mcp-protocol-version": "2025-06-18" });
  await called.ended;
  expect(called.messages).toMatchObject([{ params: { progressToken: "p", progress: 3 } }, { id: 2 }]);
  expect((await send([PING, call(2, {}, "s__do")])).batch).toHaveLength(2);
  expect(await send(notification("notifications/initialized"))).toEqual({ status: 202 });
  expect((await send(request(1, "logging/setLevel", { level: "info" }))).result).toEqual({});
  expect((await send(request(1, "resources/subscribe", { uri: "a://b" }))).error.message).toContain("needs a session");
  expect((await send([PING], { "mcp-protocol-version": "2025-06-18" })).batch).toHaveLength(1);
  expect((await send(PING, { "mcp-protocol-version": "1999-01-01" })).status).toBe(400);
});

test("a client that has dropped its session id is asked, and nobody else can answer", async () => {
  const endpoint = (await start({ s: puppet() })).http("s");
  const asking = call(1, { ask: form("Who?") });
  await outcome(post(endpoint, initialize()));
  await session(endpoint, undefined, {});
  const stranger = await outcome(post(endpoint, asking, { "user-agent": "curl" }));
  expect(report(stranger.result).answer.code).toBe(-32601);

  const asked = await post(endpoint, asking);
  await expect.poll(() => asked.messages.length).toBe(1);
  const answer = (id, action, headers) => post(endpoint, { jsonrpc: "2.0", id, result: { action } }, headers);
  await answer(1, "cancel");
  await answer(asked.messages[0].id, "cancel", ADMIN);
  await answer(asked.messages[0].id, "decline");
  expect(report((await asked.ended).result).answer).toEqual({ action: "decline" });
});

test("a shared server's request is refused while two calls with one token are open", async () => {
  const server = puppet();
  const endpoint = (await start({ s: server })).http("s");
  await outcome(post(endpoint, initialize(), ADMIN));
  const waiting = outcome(post(endpoint, call(1, { wait: true }), ADMIN));
  await server.called(1);
  const { result } = await outcome(post(endpoint, call(1, { ask: form("Who?") }), ADMIN));
  expect(report(result).answer.message).toContain("can't tell");
  await post(endpoint, call(2, { release: true }));
  expect((await waiting).result).toBeDefined();
});

test("a cancellation counts only where it can be attributed", async () => {
  const server = puppet();
  const endpoint = (await start({ s: server })).http("s");
  const wait = (id, headers) => outcome(post(endpoint, call(id, { wait: true }), headers));
  const [own, ...others] = [wait(1, ADMIN), wait(1), wait(2, ADMIN), wait(2, ADMIN), wait(3, ADMIN)];
  await server.called(5);
  for (const [id, headers] of [[1], [2, ADMIN], [3, { ...ADMIN, "user-agent": "curl" }], [1, ADMIN]])
    await post(endpoint, cancel(id), headers);
  expect((await own).result).toBeUndefined();
  await post(endpoint, call(4, { release: true }));
  for (const other of others) expect((await other).result).toBeDefined();
  expect(server.received("notifications/cancelled")).toHaveLength(1);

  const params = { name: "do", arguments: { progress: 1, ask: form("Who?") }, _meta: { progressToken: 1 } };
  await outcome(post(endpoint, initialize()));
  (await post(endpoint, request(5, "tools/call", params))).abort();
  await expect.poll(() => server.received("notifications/cancelled")).toHaveLength(2);
});

test("each token has one instance of its own, which goes when the token is revoked", async () => {
  const server = puppet({}, { isolation: "client", maxClients: 2 });
  const upkeep = await startWithStore({ s: server });
  const named = bearer(await upkeep.token("a", ["s"]));
  const pidFor = async (headers) => {
    await outcome(post(upkeep.http("s"), initialize(), headers));
    return report((await outcome(post(upkeep.http("s"), call(1), headers))).result).pid;
  };
  const [first, second] = [await pidFor(named), await pidFor(ADMIN)];
  expect([await pidFor(named), await pidFor(ADMIN)]).toEqual([first, second]);
  expect(first).not.toBe(second);
  await expect(pidFor({})).rejects.toThrow("neither session nor token");
  const waiting = outcome(post(upkeep.http("s"), call(2, { wait: true }), named));
  await server.called(5);
  await upkeep.revoke("a");
  expect((await waiting).error.message).toContain("revoked");
  await expect.poll(() => isRunning(first)).toBe(false);
});

test("handshakes whose sessions are never used take no instance from a real session", async () => {
  const endpoint = (await start({ s: puppet({}, { isolation: "client", maxClients: 2 }) })).http("s");
  for (let count = 0; count < 4; count++) await outcome(post(endpoint, initialize()));
  expect(report((await (await session(endpoint)).send(call(1))).result).tool).toBe("do");
});

test("an unused session's instance ends when its client goes on without it, or soon", async () => {
  const server = puppet({}, { isolation: "client" });
  const upkeep = await start({ s: server });
  const handshake = async (headers) => {
    const response = await post(upkeep.http("s"), initialize(), headers);
    await response.ended;
    const { pid } = server.received("initialize").findLast(({ params }) => params.clientInfo.name === "raw");
    expect(isRunning(pid)).toBe(true);
    return { pid, headers: { "mcp-session-id": response.headers.get("mcp-session-id") } };
  };
  const [dropped, late, used] = [await handshake(ADMIN), await handshake(), await handshake()];
  await post(upkeep.http("s"), PING, used.headers);
  await post(upkeep.http("s"), PING, ADMIN);
  await expect.poll(() => isRunning(dropped.pid)).toBe(false);
  upkeep.clock.skip(HANDSHAKE_MS);
  await expect.poll(() => isRunning(late.pid)).toBe(false);
  const pidOf = async ({ headers }) => report((await outcome(post(upkeep.http("s"), call(1), headers))).result).pid;
  expect(await pidOf(used)).toBe(used.pid);
  expect(await pidOf(late)).not.toBe(late.pid);
});

test("unused sessions make room before those in use, however long those have been idle", () => {
  let now = 0;
  const sessions = new Sessions({ now: () => now++, after: () => ({ cancel() {} }) });
  const add = (id) => {
    expect(sessions.makeRoom()).toBe(true);
    return sessions.add({ id, exchanges: new Set(), close() {} }, { transport: "streamable", sender: "one" });
  };
  sessions.use(add("real"));
  for (let count = 0; count < MAX_SESSIONS + MAX_HANDSHAKES; count++) add(`unused ${count}`);
  expect([sessions.has("real"), sessions.has("unused 0")]).toEqual([true, false]);
});
