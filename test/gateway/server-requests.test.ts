import { spawn } from "node:child_process";
import { once } from "node:events";
import { pathToFileURL } from "node:url";
import { describe, expect, onTestFinished, test } from "vitest";
import { needsPosix } from "../support/posix.ts";
import { scratchFolder } from "../support/scratch.ts";
import { spawnUpkeep } from "../support/upkeep.ts";
import { CLIENTS, connect, form, report, SAMPLING } from "./clients.ts";
import { ERAS, node, official, puppet, start, TOKEN } from "./harness.ts";
import { call, META, modern, notification, request, session } from "./raw.ts";

const BEARER = { authorization: `Bearer ${TOKEN}` };
const ACCEPTED = { action: "accept", content: {} };

describe("who is asked", () => {
  test.each([
    ["a shared modern", { era: "modern" }, {}],
    ["an isolated legacy", {}, { isolation: "client" }],
  ])("%s server sends each concurrent client its own request", async (_, script, settings) => {
    const upkeep = await start({ s: puppet(script, settings) });
    const clients = await Promise.all(CLIENTS.map((kind) => connect(kind, upkeep.http("s"), { token: TOKEN })));
    const answers = await Promise.all(
      clients.map((client, index) =>
        Promise.all([1, 2, 3].map(() => client.call("do", { ask: form(CLIENTS[index]) }))),
      ),
    );
    for (const [index, kind] of CLIENTS.entries()) {
      expect(answers[index].map(({ answer }) => answer.content.by)).toEqual([kind, kind, kind]);
      expect(clients[index].asked.map(({ params }) => params.message)).toEqual([kind, kind, kind]);
    }
  });

  test("a shared legacy HTTP server asks each client by the stream of its call", async () => {
    const { command, args } = node("../conformance/fixture/main.mjs", "legacy", "http");
    const child = spawn(command, args);
    onTestFinished(() => void child.kill("SIGKILL"));
    const upkeep = await start({ s: { url: String(await once(child.stdout, "data")).trim() } });
    const greet = async (kind) => {
      const client = await connect(kind, upkeep.http("s"));
      const { content } = await client.callTool({ name: "test_sampling", arguments: { prompt: kind } });
      expect(client.asked).toMatchObject([{ params: { messages: [{ content: { text: kind } }] } }]);
      expect(content[0].text).toContain(`"model":"${kind}"`);
    };
    await Promise.all(CLIENTS.map(greet));
  });

  test("nobody, by a server that is being closed", async () => {
    const { method, params } = form("Still there?");
    const upkeep = await start(
      { s: puppet({ lastWords: `${JSON.stringify(request("last", method, params))}\n` }) },
      { dedicated: true },
    );
    const client = await connect("v1", upkeep.stdio("s"));
    await client.call("do");
    await upkeep.fleet.get("s").stop();
    await client.sdk.ping();
    expect(client.asked).toEqual([]);
  });

  test("nobody, while another client's call is unanswered, even a cancelled one", async () => {
    const server = puppet();
    const upkeep = await start({ s: server });
    const [other, client] = [await session(upkeep.http("s")), await connect("v1", upkeep.http("s"))];
    const waiting = other.post(call(1, { wait: true }));
    await server.called(1);
    const ask = async () => (await client.call("do", { ask: form("Who?") })).answer;
    expect((await ask()).message).toContain('isolation: "client"');
    await other.send(notification("notifications/cancelled", { requestId: 1 }));
    expect((await ask()).message).toContain('isolation: "client"');
    await client.call("do", { release: true });
    await expect.poll(ask).toMatchObject({ action: "accept" });
    const { ended, messages } = await waiting;
    await ended;
    expect(messages).toEqual([]);
  });

  test.each(ERAS)("nobody who lacks the capability, by a %s server", async (era) => {
    const client = await connect("v1", (await start({ s: puppet({ era }) })).http("s"), { capabilities: {} });
    const { content } = await client.callTool({ name: "do", arguments: { ask: SAMPLING } });
    expect(content[0].text).toContain("has not declared the capability");
    expect(client.asked).toEqual([]);
  });

  test("a legacy client is told when a server request ends with its connection", async () => {
    const server = puppet();
    const client = await session((await start({ s: server })).http("s"));
    const stream = await client.get();
    const { ended, messages } = await client.post(call(1, { ask: form("Who?") }));
    server.kill();
    expect((await ended).result._meta["upkeep/failure"].delivery).toBe("unknown");
    const withdrawn = notification("notifications/cancelled", { requestId: messages[0].id });
    await expect.poll(() => [...messages, ...stream.messages]).toContainEqual(withdrawn);
  });
});

describe("a suspended call", () => {
  async function suspend(settings, limits) {
    const server = puppet({}, settings);
    const upkeep = await start({ s: server }, limits);
    const params = { name: "do", arguments: { ask: form("Who?") } };
    const { result } = await modern(upkeep.http("s"), "tools/call", params, BEARER);
    const [key] = Object.keys(result.inputRequests);
    const continuation = { ...params, requestState: result.requestState, inputResponses: { [key]: ACCEPTED } };
    const resume = (changes, headers = BEARER) =>
      modern(upkeep.http("s"), "tools/call", { ...continuation, ...changes }, headers);
    return { server, upkeep, resume, result };
  }
  const UNKNOWN = { error: { code: -32602, message: expect.stringContaining("may have run") } };

  test("runs once, and its handle works once, for its own caller and request", async () => {
    const { server, resume, result } = await suspend();
    expect(result).toMatchObject({ resultType: "input_required", inputRequests: { "input-1": form("Who?") } });
    expect(await resume({}, {})).toMatchObject(UNKNOWN);
    expect(await resume({ name: "other" })).toMatchObject(UNKNOWN);
    expect(await resume({ requestState: "made up" })).toMatchObject(UNKNOWN);
    expect((await resume({ inputResponses: { "input-1": 5 } })).error.code).toBe(-32602);
    const { requestState } = (await resume({ inputResponses: {} })).result;
    expect(await resume()).toMatchObject(UNKNOWN);
    expect(report((await resume({ requestState })).result).answer).toEqual(ACCEPTED);
    expect(await resume({ requestState })).toMatchObject(UNKNOWN);
    expect(server.received("tools/call")).toHaveLength(1);
  });

  test("is cancelled if its client does not come back", async () => {
    const { server, upkeep, resume } = await suspend();
    upkeep.clock.skip(600_000);
    await expect.poll(() => server.received("notifications/cancelled")).toHaveLength(1);
    expect(await resume()).toMatchObject(UNKNOWN);
  });

  test("ends with its connection, is not replayed, and keeps the cause for its client", async () => {
    needsPosix("signals");
    const { server, upkeep, resume } = await suspend({ replay: "always" });
    server.kill();
    await expect.poll(() => upkeep.status("s")).toMatchObject({ state: "ready", restarts: 1 });
    const failure = (await resume()).result._meta["upkeep/failure"];
    expect(failure).toMatchObject({ delivery: "unknown", cause: { kind: "exited", signal: "SIGKILL" } });
    expect(server.received("tools/call")).toHaveLength(1);
  });

  test("is dropped if its request and result don't fit in maxBufferedSize", async () => {
    const server = puppet();
    const upkeep = await start({ s: server }, { maxBufferedSize: 100_000 });
    const { method, params } = form("Who?");
    const raw = [
      `${JSON.stringify(request("q", method, params))}\n{"jsonrpc":"2.0","id":$ID,"result":{"a":"${"a".repeat(60_000)}"}}\n`,
    ];
    const { result } = await modern(upkeep.http("s"), "tools/call", { name: "do", arguments: { raw } });
    const continuation = { name: "do", requestState: result.requestState };
    expect(await modern(upkeep.http("s"), "tools/call", continuation)).toMatchObject(UNKNOWN);
    await expect.poll(() => server.received(undefined)).toMatchObject([{ id: "q", error: { code: -32603 } }]);
  });

  test("shows a server request that comes together with its result, since it may be another call's", async () => {
    const server = puppet();
    const endpoint = (await start({ s: server })).http("s");
    const { method, params } = form("Who?");
    const raw = [
      `${JSON.stringify(request("q", method, params))}\n{"jsonrpc":"2.0","id":$ID,"result":{"content":[]}}\n`,
    ];
    const first = { name: "do", arguments: { raw } };
    const { requestState } = (await modern(endpoint, "tools/call", first)).result;
    const { result } = await modern(endpoint, "tools/call", {
      ...first,
      requestState,
      inputResponses: { "input-1": ACCEPTED },
    });
    expect(result).toMatchObject({ resultType: "complete", content: [] });
    await expect.poll(() => server.received(undefined)).toMatchObject([{ id: "q", result: ACCEPTED }]);
  });

  test("a call that fails for want of a capability says which", async () => {
    const endpoint = (await start({ s: puppet() })).http("s");
    const steps = { ask: SAMPLING, result: { content: [], isError: true } };
    expect(await modern(endpoint, "tools/call", { name: "do", arguments: steps })).toMatchObject({
      status: 400,
      error: { code: -32021, data: { requiredCapabilities: { sampling: {} } } },
    });
  });
});

describe("roots", () => {
  const allowed = async (client) =>
    (await client.callTool({ name: "list_allowed_directories", arguments: {} })).content[0].text;
  const rooted = (folder) => ({ roots: [pathToFileURL(folder).href] });

  test("the filesystem server gets a client's only if it is that client's own", async () => {
    const [given, configured, own] = [scratchFolder(), scratchFolder(), scratchFolder()];
    const entry = official("filesystem", given);
    const upkeep = await start({
      shared: entry,
      set: { ...entry, roots: [configured] },
      own: { ...entry, isolation: "client" },
    });
    for (const [name, folder] of Object.entries({ shared: given, set: configured, own })) {
      const client = await connect("v1", upkeep.http(name), rooted(own));
      await expect.poll(() => allowed(client)).toBe(`Allowed directories:\n${folder}`);
      expect(client.asked).toHaveLength(name === "own" ? 1 : 0);
    }
  });

  test("under wrap, it follows its client's changes, and asks again after a restart", async () => {
    const { command, args } = official("filesystem", scratchFolder());
    const wrap = spawnUpkeep(["wrap", "--name", "fs", "--", command, ...args]);
    const [first, second] = [scratchFolder(), scratchFolder()];
    const options = rooted(first);
    const client = await connect("v1", { input: wrap.child.stdin, output: wrap.child.stdout }, options);
    await expect.poll(() => allowed(client)).toContain(first);
    options.roots[0] = pathToFileURL(second).href;
    await client.sdk.sendRootsListChanged();
    await expect.poll(() => allowed(client)).toContain(second);
    await wrap.cli("restart", "fs");
    await expect.poll(() => allowed(client)).toContain(second);
    expect(client.asked).toHaveLength(3);
  });

  test("a shared modern server hears of a modern client's only on its own endpoint", async () => {
    const server = puppet({ era: "modern" });
    const upkeep = await start({ s: server });
    const _meta = { [`${META}clientCapabilities`]: { roots: {} } };
    await modern(upkeep.http("s"), "tools/call", { name: "do", _meta });
    await modern(upkeep.http(), "tools/call", { name: "s__do", _meta });
    const told = server.received("tools/call").map(({ params }) => params._meta[`${META}clientCapabilities`]);
    expect(told).toEqual([{ roots: {} }, {}]);
  });

  test("programs that share a token are each described as they describe themselves", async () => {
    const server = puppet({ era: "modern" });
    const endpoint = (await start({ s: server })).http("s");
    const profile = (name, capabilities) => ({
      [`${META}clientInfo`]: { name, version: "1" },
      [`${META}clientCapabilities`]: capabilities,
    });
    const profiles = [profile("a", {}), profile("a", {}), profile("b", {}), profile("b", { roots: {} })];
    for (const _meta of profiles)
      await modern(endpoint, "tools/call", { name: "do", _meta }, { authorization: `Bearer ${TOKEN}` });
    const told = server.received("tools/call").map(({ params: { _meta } }) => _meta);
    expect(told.map((_meta) => profile(_meta[`${META}clientInfo`].name, _meta[`${META}clientCapabilities`]))).toEqual(
      profiles,
    );
  });
});
