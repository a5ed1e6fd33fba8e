// biome-ignore-all lint/suspicious/noTemplateCurlyInString: these are the config's own placeholders
import { basename, dirname } from "node:path";
import { expect, test } from "vitest";
import { ActiveToken } from "../../src/auth/active-token.ts";
import { readEntry } from "../../src/config/entry.ts";
import { isRunning, puppet, TOKEN, tool } from "../gateway/harness.ts";
import { call, initialize, modern, notification, open, outcome, post, request } from "../gateway/raw.ts";
import { startWithSso } from "./issuer.ts";
import { bearer, keyedServer, RELIST, startWithStore } from "./support.ts";

const textOf = ({ result }) => result.content[0].text;
const namesOf = ({ result }) => result.tools.map(({ name }) => name);
const remoteEntry = ({ url }) => ({ url, headers: { authorization: "Bearer ${caller:KEY}" } });
const folderOf = ({ entry }) => entry.args[1];
/** The caller's value picks the folder, and so which of the puppets answers. */
const entryOf = (one, settings) => ({
  ...one.entry,
  args: [one.entry.args[0], `${dirname(folderOf(one))}/\${caller:WHO}`],
  ...settings,
});
const tokenFor = (upkeep, name, one) => upkeep.token(name, ["*"], { values: { WHO: basename(folderOf(one)) } });
const specOf = (entry) => readEntry("s", entry, { env: process.env, folder: process.cwd() });

async function sessionOf(endpoint, token, capabilities) {
  const greeted = await post(endpoint, initialize(undefined, capabilities), bearer(token));
  const headers = { ...bearer(token), "mcp-session-id": greeted.headers.get("mcp-session-id") };
  const greeting = (await greeted.ended).result;
  await post(endpoint, notification("notifications/initialized"), headers);
  const { messages } = await open(endpoint.url, { headers: { ...headers, accept: "text/event-stream" } });
  const send = (message, more) => outcome(post(endpoint, message, { ...headers, ...more }));
  return { greeting, send, heard: () => messages.map(({ method, params }) => params?.uri ?? method) };
}

test("each caller reaches a remote server with its own key, and a bad or limited key stops only its caller", async () => {
  const remote = await keyedServer();
  const upkeep = await startWithStore({ s: remoteEntry(remote) });
  const as = async (name) => {
    const token = await upkeep.token(name, ["*"], { values: { KEY: `key-of-${name}` } });
    return () => modern(upkeep.http(), "tools/call", { name: "s__whoami" }, bearer(token));
  };
  const [ada, bob, bad, busy] = await Promise.all(["ada", "bob", "bad", "busy"].map(as));
  expect(upkeep.status("s")).toMatchObject({ state: "idle", transport: "http", perCaller: { values: ["KEY"] } });
  expect(remote.requests).toEqual([]);

  expect(textOf(await bad())).toMatch(/401.*own KEY/s);
  expect(upkeep.status("s").state).toBe("idle");
  await busy();
  expect((await Promise.all([ada(), bob()])).map(textOf)).toEqual(["Bearer key-of-ada", "Bearer key-of-bob"]);
  const { state, cause, perCaller } = upkeep.status("s");
  expect([state, cause]).toEqual(["ready", undefined]);
  expect(perCaller.faults).toMatchObject([
    { callers: ["bad"], cause: { kind: "unauthorized" } },
    { callers: ["busy"], cause: { status: 429 } },
  ]);
  const history = await (await upkeep.api("/servers/s/history")).json();
  expect(history.incidents).toEqual([]);
  expect(JSON.stringify([perCaller, history, upkeep.fleet.get("s").logs()])).not.toContain("key-of-");

  remote.stop();
  await Promise.all([ada(), bob()]);
  expect(upkeep.status("s").cause).toBeDefined();
});

test("a start that fails before any has worked names its caller, and says that the value may be why", async () => {
  const [works, broken] = [puppet(), puppet({ exitCode: 1 })];
  const upkeep = await startWithStore({ s: entryOf(works, { maxFailures: 1 }) });
  const use = async (name, one) =>
    textOf(await modern(upkeep.http("s"), "tools/call", { name: "do" }, bearer(await tokenFor(upkeep, name, one))));
  const hint = /may only have refused.*own WHO/;
  expect(await use("eve", broken)).toMatch(hint);
  expect(upkeep.status("s")).toMatchObject({
    cause: { hint: expect.stringMatching(hint) },
    perCaller: { faults: [], downFor: ["eve"] },
  });
  await use("ada", works);
  expect(upkeep.status("s").perCaller).toMatchObject({ faults: [{ callers: ["eve"] }] });
  expect(upkeep.status("s").perCaller.downFor).toBeUndefined();
});

test.each([
  ["the key that callers share", "Bearer bad", true],
  ["their own keys", "Bearer bad-${caller:WHO}", false],
])("a 401 for all to %s: %s makes the server failing: %s", async (_, authorization, isFailing) => {
  const { url } = await keyedServer();
  const upkeep = await startWithStore({ s: { url, headers: { authorization, "x-user": "${caller:WHO}" } } });
  for (const name of ["ada", "bob"]) {
    expect(upkeep.status("s").failing).toBeUndefined();
    const token = await upkeep.token(name, ["*"], { values: { WHO: name } });
    const told = textOf(await modern(upkeep.http(), "tools/call", { name: "s__whoami" }, bearer(token)));
    expect(told.includes("which they share")).toBe(isFailing);
  }
  expect(upkeep.status("s").failing?.cause.kind).toBe(isFailing ? "unauthorized" : undefined);
  expect((await (await upkeep.api("/servers/s/history")).json()).incidents).toHaveLength(Number(isFailing));
});

test("a caller who lacks the value is told which, starts nothing, and keeps the other servers", async () => {
  const remote = await keyedServer();
  const upkeep = await startWithStore({ s: remoteEntry(remote), other: puppet() });
  const lacking = await upkeep.token("lacking", ["*"], { values: { ELSE: "value" } });
  const fix = /\$\{caller:KEY\}.*--set KEY/s;
  for (const headers of [bearer(lacking), bearer(TOKEN), {}]) {
    expect(textOf(await modern(upkeep.http(), "tools/call", { name: "s__whoami" }, headers))).toMatch(fix);
    expect((await modern(upkeep.http("s"), "tools/list", {}, headers)).error.message).toMatch(fix);
    expect(namesOf(await modern(upkeep.http(), "tools/list", {}, headers))).toEqual(["other__do"]);
  }
  expect((await sessionOf(upkeep.http(), lacking)).greeting.instructions).toMatch(fix);
  for (const command of ["restart", "stop", "start"]) await upkeep.fleet.get("s")[command]();
  expect([upkeep.status("s").state, upkeep.status("s").cause, remote.requests]).toEqual(["idle", undefined, []]);
});

test("callers share an instance, a catalog and notifications only if their values are equal", async () => {
  const [a, b] = ["a", "b"].map((name) => puppet({ name, tools: [tool("do"), tool(name)] }));
  const upkeep = await startWithStore({ s: entryOf(a) });
  const tokens = await Promise.all([a, a, b].map((one, index) => tokenFor(upkeep, `t${index}`, one)));
  const [ada, twin, bob] = await Promise.all(tokens.map((token) => sessionOf(upkeep.http("s"), token)));
  expect([ada, twin, bob].map(({ greeting }) => greeting.serverInfo.name)).toEqual(["a", "a", "b"]);
  expect(namesOf(await modern(upkeep.http(), "tools/list", {}, bearer(tokens[0])))).toEqual(["s__a", "s__do"]);
  expect(namesOf(await modern(upkeep.http(), "tools/list", {}, bearer(tokens[2])))).toEqual(["s__b", "s__do"]);
  for (const each of [twin, bob]) {
    for (const uri of ["file:///a", "file:///b"]) await each.send(request(2, "resources/subscribe", { uri }));
  }
  await ada.send(call(3, { notify: [["notifications/resources/updated", { uri: "file:///a" }]] }));
  await bob.send(call(3, { notify: [["notifications/resources/updated", { uri: "file:///b" }]] }));
  await expect.poll(twin.heard).toEqual(["file:///a"]);
  await expect.poll(bob.heard).toEqual(["file:///b"]);
  expect([a.pids().length, b.pids().length]).toEqual([1, 1]);

  await Promise.all([upkeep.revoke("t0"), upkeep.revoke("t2")]);
  await expect.poll(() => isRunning(b.pids()[0])).toBe(false);
  expect(JSON.parse(textOf(await twin.send(call(4)))).pid).toBe(a.pids()[0]);
});

test.each([{ isolation: "client" }, { isolation: "project" }, { capabilities: "client" }])(
  "with %j, a caller is not given another's instance or cached catalog",
  async (settings) => {
    const [a, b] = ["a", "b"].map((name) => puppet({ name, tools: [tool(name)] }));
    const upkeep = await startWithStore({ s: entryOf(a, settings) });
    for (const [name, one] of Object.entries({ a, b })) {
      const client = await sessionOf(upkeep.http("s"), await tokenFor(upkeep, name, one));
      expect(namesOf(await client.send(request(1, "tools/list")))).toEqual([name]);
      expect(JSON.parse(textOf(await client.send(call(2, {}, name)))).server).toBe(name);
    }
  },
);

test("tool search and pins go by the caller's own listing", async () => {
  const [a, b] = [puppet(), puppet({ tools: [tool("do"), tool("extra")] })];
  const upkeep = await startWithStore({ s: entryOf(a, { pin: true }) }, { toolSearch: true });
  const [ada, bob] = await Promise.all([tokenFor(upkeep, "ada", a), tokenFor(upkeep, "bob", b)]);
  const search = { name: "search_tools", arguments: { query: "extra" } };
  const found = async (token) =>
    (await modern(upkeep.http(), "tools/call", search, bearer(token))).result.structuredContent.matches;
  expect([await found(ada), await found(bob)]).toEqual([0, 0]);
  await upkeep.holds("s", ["extra"]);
  const { pins } = upkeep.fleet.get("s");
  await pins.approve((await pins.review()).digest);
  expect([await found(ada), await found(bob)]).toEqual([0, 1]);
});

test("a shortened name can be called in a process where its caller has not listed", async () => {
  const one = puppet({ tools: [tool("x".repeat(60))] });
  const first = await startWithStore({ s: entryOf(one) });
  const token = await tokenFor(first, "ada", one);
  const [name] = namesOf(await modern(first.http(), "tools/list", {}, bearer(token)));
  const second = await startWithStore({ s: entryOf(one) }, { home: first.home });
  const called = await modern(second.http(), "tools/call", { name }, bearer(token));
  expect(JSON.parse(textOf(called)).tool).toBe("x".repeat(60));
});

test("maxClients caps the callers' instances, which stop when idle, and a failed start is its caller's own", async () => {
  const [a, b, broken] = [puppet(), puppet(), puppet({ exitCode: 1 })];
  const upkeep = await startWithStore({ s: entryOf(a, { maxClients: 1, maxFailures: 1 }) });
  const [ada, bob, eve] = await Promise.all([a, b, broken].map((one, index) => tokenFor(upkeep, `t${index}`, one)));
  const use = (token, steps = {}) =>
    modern(upkeep.http("s"), "tools/call", { name: "do", arguments: steps }, bearer(token));
  const held = use(ada, { wait: true });
  await a.called(1);
  expect(textOf(await use(bob))).toContain("maxClients");
  await Promise.all([held, use(ada, { release: true, ...RELIST })]);
  await expect.poll(async () => (await use(bob)).result.isError).toBeUndefined();
  await expect.poll(() => isRunning(a.pids()[0])).toBe(false);

  upkeep.clock.skip(600_000);
  await upkeep.reaches("s", "idle");
  expect(textOf(await use(eve))).toContain("no database");
  expect(upkeep.status("s")).toMatchObject({ state: "idle", perCaller: { faults: [{ callers: ["t2"] }] } });
  upkeep.clock.skip(700_000);
  await expect.poll(() => upkeep.status("s").perCaller.faults).toEqual([]);
});

test("with every slot in use, a merged listing waits for one, or its client is told why and hears of it later", async () => {
  const [a, ...others] = [puppet(), puppet(), puppet(), puppet()];
  const upkeep = await startWithStore({ s: entryOf(a, { maxClients: 1 }) }, { listWait: 60_000 });
  const [ada, late, ...team] = await Promise.all([a, ...others].map((one, at) => tokenFor(upkeep, `t${at}`, one)));
  const listings = await Promise.all(team.map((token) => modern(upkeep.http(), "tools/list", {}, bearer(token))));
  expect(listings.map(namesOf)).toEqual([["s__do"], ["s__do"]]);

  const use = (steps) => modern(upkeep.http("s"), "tools/call", { name: "do", arguments: steps }, bearer(ada));
  await expect.poll(async () => (await use({})).result.isError).toBeUndefined();
  const held = use({ wait: true });
  await a.called(2);
  const waits = () =>
    upkeep.fleet
      .get("s")
      .logs()
      .filter(({ text }) => text.includes("has to wait")).length;
  const before = waits();
  const opening = sessionOf(upkeep.http(), late);
  await expect.poll(waits).toBeGreaterThan(before);
  upkeep.clock.skip(60_000);
  const session = await opening;
  expect(session.greeting.instructions).toContain("maxClients");
  await session.send(request(1, "logging/setLevel", { level: "info" }));
  await Promise.all([held, use({ release: true, ...RELIST })]);
  await expect.poll(session.heard).toContain("notifications/tools/list_changed");
});

test("a reload can add and remove the placeholder, and a stop holds for new callers", async () => {
  const [shared, own] = [puppet({ name: "shared" }), puppet({ name: "own" })];
  const upkeep = await startWithStore({ s: shared });
  const server = upkeep.fleet.get("s");
  const ada = await sessionOf(upkeep.http("s"), await tokenFor(upkeep, "ada", own));
  const answerer = async () => JSON.parse(textOf(await ada.send(call(1)))).server;
  expect(await answerer()).toBe("shared");
  server.update(specOf(entryOf(own)));
  await expect.poll(ada.heard).toContain("notifications/tools/list_changed");
  expect(await answerer()).toBe("own");
  await expect.poll(() => isRunning(shared.pids()[0])).toBe(false);
  expect(server.update(specOf(entryOf(own)))).toBe(false);

  expect((await server.stop()).state).toBe("stopped");
  const bob = await sessionOf(upkeep.http("s"), await tokenFor(upkeep, "bob", shared));
  expect(textOf(await bob.send(call(1)))).toContain("stopped");
  await server.start();
  expect(await answerer()).toBe("own");
  server.update(specOf(shared.entry));
  expect(await answerer()).toBe("shared");
});

test("a caller whose values change moves to other pools, and the old ones close", async () => {
  const upkeep = await startWithStore({ s: remoteEntry(await keyedServer()) });
  const server = upkeep.fleet.get("s");
  const token = new ActiveToken({ id: "1", name: "ada", allow: [] }, upkeep.clock);
  const client = { id: "1", token, profile: {} };
  token.setValues({ KEY: "first" });
  const first = server.poolFor(client);
  token.setValues({ KEY: "first", UNUSED: "new" });
  expect(server.poolFor(client)).toBe(first);
  token.setValues({ KEY: "second" });
  expect([server.poolFor(client).context.launch.headers, first.isStopped]).toEqual([
    { authorization: "Bearer second" },
    true,
  ]);
  token.setValues({});
  expect(server.poolFor(client).cause.kind).toBe("config");
});

test("a person's session and subscriptions follow the claim in their latest token", async () => {
  const [a, b] = ["a", "b"].map((name) => puppet({ name }));
  const upkeep = await startWithSso({ s: entryOf(a) });
  const [first, second] = await Promise.all([a, b].map((one) => upkeep.jwt({ WHO: basename(folderOf(one)) })));
  const ann = await sessionOf(upkeep.http("s"), first.authorization.slice("Bearer ".length));
  await ann.send(request(1, "resources/subscribe", { uri: "file:///x" }));
  expect(JSON.parse(textOf(await ann.send(call(2)))).server).toBe("a");
  expect(JSON.parse(textOf(await ann.send(call(3), second))).server).toBe("b");
  await expect
    .poll(() => [a.received("resources/unsubscribe"), b.received("resources/subscribe")].flat())
    .toHaveLength(2);
  expect(textOf(await ann.send(call(4), await upkeep.jwt({})))).toContain("${caller:WHO}");
});
