import { writeFileSync } from "node:fs";
import { expect, test } from "vitest";
import { KEEP_MS, MAX_ACCESSES, MAX_ACCESSES_EACH, People } from "../../src/auth/oidc/people.ts";
import { systemClock } from "../../src/base/clock.ts";
import { form } from "../gateway/clients.ts";
import { isRunning, puppet, resource, tool } from "../gateway/harness.ts";
import { call, initialize, modern, open, outcome, post, postModern, request } from "../gateway/raw.ts";
import { configFile, startUpkeep } from "../support/upkeep.ts";
import { AUDIENCE, group, HOUR, signJwt, startIssuer, startWithSso } from "./issuer.ts";
import { bearer, reader } from "./support.ts";

const namesIn = ({ result }) => result.tools.map(({ name }) => name);
const pidIn = ({ result }) => JSON.parse(result.content[0].text).pid;
const UPDATED = { notify: [["notifications/resources/updated", { uri: "a://1" }]] };

/** Each request names the token that it is sent with. */
async function openSession(endpoint, first) {
  const id = { "mcp-session-id": (await post(endpoint, initialize(), first)).headers.get("mcp-session-id") };
  return {
    send: (token, message) => outcome(post(endpoint, message, { ...id, ...token })),
    get: (token) => open(endpoint.url, { headers: { ...id, ...token, accept: "text/event-stream" } }),
  };
}

test("grants add up, and each keeps its own readOnly", async () => {
  const tools = [reader("get"), tool("put"), tool("drop")];
  const grants = [group("readers", "*", { readOnly: true }), group("writers", ["b", "c:put"])];
  const servers = { a: puppet({ tools }), b: puppet({ tools }), c: puppet({ tools }) };
  const upkeep = await startWithSso(servers, { oidc: { grants } });
  const both = await upkeep.jwt({ groups: ["readers", "writers"] });
  const listed = namesIn(await modern(upkeep.http(), "tools/list", {}, both));
  expect(listed.sort()).toEqual(["a__get", "b__drop", "b__get", "b__put", "c__get", "c__put"]);
  expect((await modern(upkeep.http("a"), "tools/call", { name: "put" }, both)).error.message).toContain("Unknown");
  expect((await modern(upkeep.http("a"), "acme/echo", {}, both)).error.message).toContain("not granted");
  expect((await modern(upkeep.http("b"), "acme/echo", {}, both)).error).toBeUndefined();
  expect(servers.a.received("tools/call")).toEqual([]);
});

test("sessions, instances, tasks and unfinished calls outlive a token, and are nobody else's", async () => {
  const upkeep = await startWithSso({ own: puppet({}, { isolation: "client" }), s: puppet({ era: "modern" }) });
  const endpoint = upkeep.http();
  const first = await upkeep.jwt();
  const session = await openSession(endpoint, first);
  const pids = async (token) => [
    pidIn(await session.send(token, call(1, {}, "own__do"))),
    pidIn(await modern(endpoint, "tools/call", { name: "own__do" }, token)),
  ];
  const before = await pids(first);
  const task = { name: "s__do", arguments: { result: { resultType: "task", taskId: "1" } } };
  await modern(endpoint, "tools/call", task, first);
  const asking = { name: "s__do", arguments: { ask: form("?") } };
  const { requestState } = (await modern(endpoint, "tools/call", asking, first)).result;
  const continuation = { ...asking, requestState, inputResponses: { it: { action: "decline" } } };

  const bob = await upkeep.jwt({ sub: "bob" });
  expect((await session.send(bob, request(1, "ping"))).status).toBe(404);
  expect((await modern(endpoint, "tasks/get", { taskId: "s__1" }, bob)).error.message).toContain("Task not found");
  expect((await modern(endpoint, "tools/call", continuation, bob)).error.message).toContain("requestState");

  const refreshed = await upkeep.jwt({ email: "ann@example.com" });
  expect(await pids(refreshed)).toEqual(before);
  expect((await modern(endpoint, "tasks/get", { taskId: "s__1" }, refreshed)).result.status).toBe("working");
  expect((await modern(endpoint, "tools/call", continuation, refreshed)).result.content[0].text).toContain("decline");

  upkeep.clock.skip(HOUR + KEEP_MS);
  await expect.poll(() => before.map(isRunning)).toEqual([false, false]);
});

test("a token with fewer groups loses tools, subscriptions, tasks and instances in its session", async () => {
  const servers = {
    a: puppet({ resources: [resource("a://1")] }),
    b: puppet(),
    own: puppet({}, { isolation: "client" }),
  };
  const upkeep = await startWithSso(servers, { oidc: { grants: [group("all", "*"), group("few", "b")] } });
  const [wide, narrow] = [await upkeep.jwt(), await upkeep.jwt({ groups: ["few"] })];
  const session = await openSession(upkeep.http(), wide);
  const pid = pidIn(await session.send(wide, call(1, {}, "own__do")));
  await session.send(wide, call(1, { result: { task: { taskId: "1", status: "working" } } }, "a__do"));
  const getTask = request(1, "tasks/get", { taskId: "a__1" });
  expect((await session.send(wide, getTask)).error).toBeUndefined();
  await session.send(wide, request(1, "resources/subscribe", { uri: "a://1" }));
  const stream = await session.get(wide);
  const heard = () => stream.messages.map(({ method }) => method);
  await session.send(wide, call(1, UPDATED, "a__do"));
  await expect.poll(heard).toContain("notifications/resources/updated");
  stream.messages.length = 0;

  expect(namesIn(await session.send(narrow, request(1, "tools/list")))).toEqual(["b__do"]);
  expect((await session.send(narrow, call(1, {}, "a__do"))).error.message).toContain("Unknown");
  expect((await session.send(narrow, getTask)).error.message).toContain("Task not found");
  expect((await session.send(narrow, request(1, "tasks/list"))).result.tasks).toEqual([]);
  await expect.poll(heard).toContain("notifications/tools/list_changed");
  await expect.poll(() => servers.a.received("resources/unsubscribe")).toHaveLength(1);
  await expect.poll(() => isRunning(pid)).toBe(false);

  // Both tokens are good, and neither lends the other anything.
  const tokens = [wide, narrow, wide, narrow, wide, narrow];
  const answers = await Promise.all(tokens.map((token, id) => session.send(token, call(id, {}, "a__do"))));
  expect(answers.map(({ error }) => error === undefined)).toEqual(tokens.map((token) => token === wide));
});

test("an HTTP+SSE session follows the grant of each token too", async () => {
  const grants = [group("all", "*"), group("few", "b")];
  const upkeep = await startWithSso({ a: puppet(), b: puppet() }, { oidc: { grants } });
  const stream = await open(`${upkeep.listener.url}/sse`, { headers: await upkeep.jwt() });
  await expect.poll(() => stream.messages).toHaveLength(1);
  const endpoint = { url: `${upkeep.listener.url}/sse${stream.messages[0].endpoint}` };
  await post(endpoint, request(1, "tools/list"), await upkeep.jwt({ groups: ["few"] }));
  await expect.poll(() => stream.messages.find(({ id }) => id === 1)).toBeDefined();
  expect(namesIn(stream.messages.find(({ id }) => id === 1))).toEqual(["b__do"]);
});

test("streams end with the person's last token, while running calls and sessions go on", async () => {
  const server = puppet();
  const upkeep = await startWithSso({ s: server });
  const endpoint = upkeep.http("s");
  const expiringIn = (seconds, sub = "ann") => upkeep.jwt({ sub, exp: upkeep.clock.date() / 1_000 + seconds });
  const listen = (token) => postModern(endpoint, "subscriptions/listen", { notifications: {} }, token);
  const first = await expiringIn(60);
  const session = await openSession(endpoint, first);
  const streams = [await session.get(first), await listen(first)];
  const bobs = await listen(await expiringIn(60, "bob"));
  const running = session.send(await expiringIn(120), call(1, { wait: true }));
  await server.called(1);
  let ended = 0;
  for (const stream of streams) void stream.ended.then(() => ended++);

  upkeep.clock.skip(60_000);
  expect((await bobs.ended).error.message).toContain("expired");
  expect(ended).toBe(0);
  upkeep.clock.skip(60_000);
  await expect.poll(() => ended).toBe(2);
  await session.send(await upkeep.jwt(), call(2, { release: true }));
  expect((await running).result.isError).toBeUndefined();
});

test("a rate belongs to the person, and the highest of their grants holds", async () => {
  const grants = [group("all", "*", { rate: "1/h" }), group("more", "*", { rate: "3/h" }), group("free", "*")];
  const upkeep = await startWithSso({}, { oidc: { grants } });
  const passes = async (claims) => {
    let count = 0;
    // Each request has a new token, under a new name.
    const next = () => upkeep.jwt({ ...claims, preferred_username: `name ${count}` });
    while (count < 5 && (await post(upkeep.http(), request(1, "ping"), await next())).status === 200) count++;
    return count;
  };
  expect(await passes({})).toBe(1);
  expect(await passes({ sub: "bob", groups: ["all", "more"] })).toBe(3);
  expect(await passes({ sub: "cy", groups: ["all", "free"] })).toBe(5);
});

test("one person's different tokens are capped, at no cost to their session", async () => {
  const upkeep = await startWithSso({});
  const first = await upkeep.jwt();
  const session = await openSession(upkeep.http(), first);
  const listening = await postModern(upkeep.http(), "subscriptions/listen", { notifications: {} }, first);
  for (let count = 0; count < MAX_ACCESSES_EACH; count++)
    await post(upkeep.http(), request(1, "ping"), await upkeep.jwt({ email: `${count}@example.com` }));
  expect((await listening.ended).error.message).toContain("revoked");
  expect((await session.send(first, request(1, "ping"))).status).toBe(200);
});

test("a full process admits a newcomer only in place of someone whose tokens have run out", () => {
  const people = new People({ clock: systemClock, secret: "secret", valueNames: () => [] });
  const admit = (subject) =>
    people.admit("issuer", { subject, keyId: subject, expiresAt: Date.now() + HOUR }, new Map(), []);
  const [first, second] = Array.from({ length: MAX_ACCESSES }, (_, index) => admit(`${index}`));
  expect(admit("newcomer")).toBeUndefined();
  expect(admit("0")).toBe(first);
  people.expire(({ keyId }) => keyId === "1");
  expect([admit("newcomer")?.name, admit("another")]).toEqual(["newcomer", undefined]);
  expect([first.isRevoked, second.isRevoked]).toEqual([false, true]);
  people.close();
});

test("changed grants hold at once, and disturb only those whom they concern", async () => {
  const kept = group("kept", "*");
  const upkeep = await startWithSso({ a: puppet(), b: puppet() }, { oidc: { grants: [group("all", "*"), kept] } });
  const [ann, bob] = [await upkeep.jwt(), await upkeep.jwt({ sub: "bob", groups: ["kept"] })];
  const [anns, bobs] = [await openSession(upkeep.http(), ann), await openSession(upkeep.http(), bob)];
  const [annsStream, bobsStream] = [await anns.get(ann), await bobs.get(bob)];
  await bobs.send(bob, request(1, "tools/list"));

  await upkeep.reconfigure({ grants: [kept, group("all", "b")] });
  await annsStream.ended;
  expect(namesIn(await anns.send(ann, request(1, "tools/list")))).toEqual(["b__do"]);
  await bobs.send(bob, request(1, "logging/setLevel", { level: "info" }));
  await upkeep.fleet.remove(upkeep.fleet.get("a"));
  await expect.poll(() => bobsStream.messages.length).toBeGreaterThan(0);

  await upkeep.reconfigure(undefined);
  await bobsStream.ended;
  expect((await bobs.send(bob, request(1, "ping"))).status).toBe(401);
});

test("`serve` applies `oidc` when the file changes, and no token reaches a log or a server", async () => {
  const [issuer, server] = [await startIssuer(), puppet()];
  const config = { mcpServers: { s: server.entry } };
  const file = configFile(config);
  const upkeep = await startUpkeep(file, { args: ["--log-level", "debug"] });
  const jwt = await signJwt(issuer);
  const send = () => modern({ url: `${upkeep.url}/mcp` }, "tools/call", { name: "s__do" }, bearer(jwt));
  expect((await send()).status).toBe(401);
  for (const [grants, status] of [
    [[group("all", "s")], 200],
    [[], 403],
  ]) {
    writeFileSync(file, JSON.stringify({ ...config, oidc: { issuer: issuer.url, audience: AUDIENCE, grants } }));
    await expect.poll(send).toMatchObject({ status });
  }
  expect(upkeep.output.stderr).not.toContain("restarted");
  expect(JSON.stringify([upkeep.output, server.received("tools/call")])).not.toContain(jwt.split(".")[2]);
});
