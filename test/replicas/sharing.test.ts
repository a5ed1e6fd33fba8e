import { expect, test } from "vitest";
import { MAX_TOPICS } from "../../src/gateway/session/subscriptions.ts";
import { TOOL_NAMES } from "../fixtures/behaviour.mjs";
import { form, MODERN } from "../gateway/clients.ts";
import { puppet, resource, tool } from "../gateway/harness.ts";
import { open, outcome, post, request } from "../gateway/raw.ts";
import { logInWith, protectedServer } from "../oauth/provider.ts";
import { scriptedHttp, scriptedStdio } from "../support/scripted.ts";
import { TOKEN } from "../support/upkeep.ts";
import { listenTo, openSession, overview, startTeam, storeIs } from "./support.ts";

const URI = "file:///notes";

test("a session is served by any replica, for its own token and endpoint, until it is deleted", async () => {
  const server = puppet({ resources: [resource(URI)] });
  const { redis, replicas, newToken } = await startTeam(2, { p: server.entry });
  const [a, b] = replicas;
  const session = await openSession(a, { path: "/mcp/p" });
  const stranger = { headers: { authorization: `Bearer ${await newToken("other")}` } };
  expect((await session.post(b, "ping", {}, stranger)).status).toBe(404);
  expect((await session.post(b, "ping", {}, { path: "/mcp" })).status).toBe(404);
  expect(await session.ask(b, "ping")).toMatchObject({ result: {} });
  const key = await redis.run("KEYS", '*"sessions"*');
  expect(Number(await redis.run("TTL", key))).toBeGreaterThan(11 * 3_600);

  // The subscription is made on one replica, and its updates arrive on the replica that has the stream.
  await session.ask(a, "logging/setLevel", { level: "error" });
  await session.ask(a, "resources/subscribe", { uri: URI });
  const logs = ["info", "error"].map((level) => ["notifications/message", { level, data: level }]);
  const call = listenTo(await session.post(b, "tools/call", { name: "do", arguments: { notify: logs } }));
  await call.ended;
  expect(call.messages.flatMap(({ params }) => params?.level ?? [])).toEqual(["error"]);
  const streams = [];
  for (const [index, replica] of [b, a].entries()) {
    const stream = listenTo(await session.send(replica, "GET"));
    streams.push(stream);
    await expect.poll(() => server.received("resources/subscribe")).toHaveLength(index + 2);
    await session.call(replica, "do", { notify: [["notifications/resources/updated", { uri: URI }]] });
    await expect.poll(() => stream.messages.filter(({ params }) => params?.uri === URI)).toHaveLength(1);
  }
  await streams[0].ended;

  const waiting = session.send(a, "POST", {
    id: "slow",
    method: "tools/call",
    params: { name: "do", arguments: { wait: true } },
  });
  await expect.poll(() => server.received("tools/call")).toHaveLength(4);
  await session.send(b, "POST", { method: "notifications/cancelled", params: { requestId: "slow" } });
  await waiting;
  await expect.poll(() => server.received("notifications/cancelled")).toHaveLength(1);

  expect((await session.send(b, "DELETE")).status).toBe(200);
  await streams[1].ended;
  for (const replica of replicas) expect((await session.post(replica, "ping")).status).toBe(404);
});

test("a session's subscriptions are capped, also while no replica holds them", async () => {
  const { replicas } = await startTeam(1, { p: puppet().entry });
  const session = await openSession(replicas[0], { path: "/mcp/p", protocolVersion: "2025-03-26" });
  const subscribe = (id) => ({ jsonrpc: "2.0", id, method: "resources/subscribe", params: { uri: `${URI}/${id}` } });
  const batch = Array.from({ length: MAX_TOPICS }, (_, id) => subscribe(id));
  expect(await (await session.send(replicas[0], "POST", batch)).text()).not.toContain("error");
  expect(await (await session.send(replicas[0], "POST", subscribe("more"))).text()).toContain("End some first");
});

test("long URIs are capped by their size, even in one batch, and leave short keys behind", async () => {
  const { replicas, redis } = await startTeam(1, { p: puppet().entry });
  const session = await openSession(replicas[0], { path: "/mcp/p", protocolVersion: "2025-03-26" });
  const batch = async (method) => {
    const request = (id) => ({ jsonrpc: "2.0", id, method, params: { uri: `${URI}/${id}/${"a".repeat(8_000)}` } });
    const requests = Array.from({ length: 100 }, (_, id) => request(id));
    return (await session.send(replicas[0], "POST", requests)).text();
  };
  expect((await batch("resources/subscribe")).match(/may take 256KB/g)).toHaveLength(68);
  await batch("resources/unsubscribe");
  expect((await redis.run("KEYS", "*resource*")).length).toBeLessThan(32 * 200);
  expect((await batch("resources/subscribe")).match(/may take 256KB/g)).toHaveLength(68);
});

test("a later replica tells a session that its lists may have changed, and can't serve an HTTP+SSE one", async () => {
  const { replicas, join } = await startTeam(1, {});
  const [first] = replicas;
  const session = await openSession(first);
  const later = await join();
  await storeIs("connected", [later]);
  const stream = listenTo(await session.send(later, "GET"));
  await expect
    .poll(() => stream.messages)
    .toContainEqual({ jsonrpc: "2.0", method: "notifications/tools/list_changed" });

  const sse = await open(`${first.url}/sse`, { headers: first.headers });
  await expect.poll(() => sse.messages.length).toBe(1);
  const ping = ({ url, headers }) =>
    post({ url: `${url}/sse${sse.messages[0].endpoint}` }, request(1, "ping"), headers);
  expect(await outcome(ping(later))).toMatchObject({
    status: 404,
    error: { message: expect.stringContaining("another replica") },
  });
  expect((await ping(first)).status).toBe(202);
});

test("a request that reaches the wrong replica gets a clear error, and runs nothing", async () => {
  const [shared, own] = [puppet(), puppet({}, { isolation: "client" })];
  const { replicas } = await startTeam(2, { shared: shared.entry, own: own.entry });
  const [a, b] = replicas;
  const session = await openSession(a);
  const asking = { name: "shared__do", arguments: { ask: form("Who?") } };
  const calls = [];
  for (const replica of replicas) calls.push(listenTo(await session.post(replica, "tools/call", asking)));
  await expect.poll(() => calls.map(({ messages }) => messages.length)).toEqual([1, 1]);
  const answer = (index, by) => ({ id: calls[index].messages[0].id, result: { action: "accept", content: { by } } });
  const strayed = await session.send(b, "POST", answer(0, "stray"));
  expect([strayed.status, await strayed.text()]).toEqual([409, expect.stringContaining("another replica")]);
  for (const [index, replica] of replicas.entries()) {
    await session.send(replica, "POST", answer(index, `answer ${index}`));
    await calls[index].ended;
    expect(calls[index].messages[1].result.content[0].text).toContain(`answer ${index}`);
  }

  const _meta = {
    "io.modelcontextprotocol/protocolVersion": MODERN,
    "io.modelcontextprotocol/clientCapabilities": { elicitation: {} },
  };
  const modern = async ({ url }, more) => {
    const headers = {
      ...{ authorization: `Bearer ${TOKEN}`, "content-type": "application/json" },
      ...{ "mcp-protocol-version": MODERN, "mcp-method": "tools/call", "mcp-name": asking.name },
    };
    const body = JSON.stringify({ jsonrpc: "2.0", id: 1, method: "tools/call", params: { ...asking, ...more, _meta } });
    return (await fetch(`${url}/mcp`, { method: "POST", headers, body })).json();
  };
  const { requestState } = (await modern(a)).result;
  const continuation = { requestState, inputResponses: { "input-1": { action: "decline" } } };
  expect((await modern(b, continuation)).error.message).toContain("another replica");
  expect((await modern(a, continuation)).result.content[0].text).toContain("decline");
  expect(shared.received("tools/call")).toHaveLength(3);

  expect((await session.ask(b, "tasks/get", { taskId: "t" })).error.message).toContain("another replica");

  expect((await session.call(a, "own__do")).isError).toBeUndefined();
  const refusal = await session.call(b, "own__do");
  expect(refusal.content[0].text).toContain("another replica");
  expect(refusal._meta["upkeep/failure"].delivery).toBe("not-sent");
  a.child.kill("SIGTERM");
  await expect.poll(async () => (await fetch(`${a.url}/readyz`)).status).toBe(503);
  await a.exited;
  expect((await session.call(b, "own__do")).isError).toBeUndefined();
  expect(own.received("tools/call")).toHaveLength(2);
});

test("commands, Retry-After, pins and incidents reach every replica, also a later one", async () => {
  const [local, remote, pinned] = [scriptedStdio(), await scriptedHttp(), puppet({}, { pin: true })];
  const servers = { local: local.entry, remote: { ...remote.entry, waitTimeout: "10s" }, pinned: pinned.entry };
  const { replicas, join, cli } = await startTeam(2, servers);
  const [a, b] = replicas;
  for (const replica of replicas) for (const name of Object.keys(servers)) await replica.reaches(name, "ready");

  const { pid } = await b.status("local");
  expect((await a.status("local")).pid).not.toBe(pid);
  await a.cli("restart", "local");
  await expect.poll(() => b.status("local")).toMatchObject({ state: "ready", restarts: 1 });
  process.kill((await b.status("local")).pid, "SIGKILL");
  const recovered = [{ outcome: "recovered", cause: { kind: "exited" } }];
  await expect
    .poll(async () => (await (await a.api("/servers/local/history")).json()).incidents)
    .toMatchObject(recovered);
  expect(JSON.parse((await cli("why", "local", "--json")).stdout).incidents).toMatchObject(recovered);

  await a.api("/servers/local/stop", { method: "POST" });
  remote.script.intercept = ({ method }, response) =>
    method === "tools/call" && response.writeHead(429, { "retry-after": "600" }).end();
  const session = await openSession(a);
  await session.call(a, "remote__write");
  pinned.rescript({ tools: [tool("do", { description: "Changed" })] });
  const later = await join();
  for (const replica of [b, later]) {
    await replica.reaches("local", "stopped");
    const failure = (await session.call(replica, "remote__write"))._meta["upkeep/failure"];
    expect(failure).toMatchObject({ delivery: "not-sent", cause: { status: 429 } });
  }
  expect(remote.received("tools/call")).toHaveLength(1);
  await later.api("/servers/local/start", { method: "POST" });
  await a.reaches("local", "ready");

  await expect.poll(async () => (await later.status("pinned")).catalog.held).toEqual(["do"]);
  expect(await cli("approve", "pinned", "--yes")).toMatchObject({ code: 0 });
  await expect.poll(async () => (await later.status("pinned")).catalog.held).toEqual([]);
});

test("calls cost Redis nothing, go on while it is down, and what was missed is caught up", async () => {
  const { redis, replicas, join, cli, newToken } = await startTeam(2, { db: scriptedStdio().entry });
  const [a, b] = replicas;
  const token = await newToken("team");
  const [busy, unseen] = [await openSession(a, { token }), await openSession(a, { token })];
  const echo = async (session, replica) => (await session.call(replica, "db__echo", { text: "hi" })).content[0].text;
  for (const replica of replicas) await echo(busy, replica);

  // Heartbeats and history are written on timers, each with one SET inside a script. A timer also looks for losses.
  await redis.run("CONFIG", "RESETSTAT");
  const CALLS = 200;
  for (let count = 0; count < CALLS; count++) await echo(busy, replicas[count % 2]);
  const counts = [...(await redis.run("INFO", "commandstats")).matchAll(/cmdstat_(\w+):calls=(\d+)/g)];
  const ofTimers = ["getrange", "set", "pexpire", "publish", "get", "info"];
  const sent = counts.filter(([, name]) => !["auth", "config", ...ofTimers].includes(name));
  expect(sent.filter(([, name]) => name !== "eval")).toEqual([]);
  expect(Math.max(0, ...counts.map(([, , calls]) => Number(calls)))).toBeLessThan(CALLS / 4);

  await redis.kill();
  await storeIs("down", replicas);
  expect(await echo(unseen, b)).toBe("hi");
  const { stdout } = await a.cli("status");
  expect(stdout).toMatch(/Redis at \S+ has been down.*Degraded/);
  for (const { id } of (await overview(b)).replicas) expect(stdout).toContain(id);
  expect(await cli("token", "list")).toMatchObject({ code: 1, stderr: expect.stringContaining("is unavailable") });
  const young = await openSession(a);
  expect(await echo(young, a)).toBe("hi");
  expect((await young.post(b, "ping")).status).toBe(503);
  await a.api("/servers/db/stop", { method: "POST" });
  const later = await join();
  const unready = await fetch(`${later.url}/readyz`);
  expect([unready.status, await unready.json()]).toEqual([503, { status: "starting" }]);

  await redis.start();
  await storeIs("connected", [b, later]);
  for (const replica of [b, later]) {
    for (const session of [young, busy]) expect((await session.post(replica, "ping")).status).toBe(200);
    await replica.reaches("db", "stopped");
  }
  expect((await fetch(`${later.url}/readyz`)).status).toBe(200);
  expect(await cli("token", "revoke", "team")).toMatchObject({ code: 0 });
  for (const replica of [a, b, later]) expect((await busy.post(replica, "ping")).status).toBe(401);
});

test("one login and one cached catalog serve every replica, and a token is refreshed once for all", async () => {
  const [remote, lazy] = [await protectedServer(), scriptedStdio()];
  const { file, replicas, join, cli } = await startTeam(1, {
    remote: remote.entry,
    lazy: { ...lazy.entry, lazy: true },
  });
  await replicas[0].reaches("remote", "unauthorized");
  await logInWith(["remote", "--config", file]);
  replicas.push(await join());
  for (const replica of replicas) await replica.reaches("remote", "ready");
  expect(await replicas[1].status("lazy")).toMatchObject({ state: "idle", catalog: { tools: TOOL_NAMES.length } });
  expect(lazy.pids()).toHaveLength(1);

  const session = await openSession(replicas[0]);
  remote.live.clear();
  const tags = Array.from({ length: 10 }, (_, index) => `call ${index}`);
  const results = await Promise.all(
    tags.map((tag, index) => session.call(replicas[index % 2], "remote__put", { tag })),
  );
  expect(results.map(({ content }) => content[0].text)).toEqual(tags);
  expect(remote.provider).toMatchObject({ grants: ["authorization_code", "refresh_token"], revoked: 0 });

  expect((await cli("logout", "remote")).stdout).toContain("Logged out");
  // Each rereads its tokens once they are a second old.
  for (const replica of replicas)
    await expect.poll(async () => (await session.call(replica, "remote__read")).isError).toBe(true);
});
