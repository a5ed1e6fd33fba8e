import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setImmediate } from "node:timers/promises";
import { describe, expect, test } from "vitest";
import { readEntry } from "../../src/config/entry.ts";
import { MergedView } from "../../src/gateway/views/merged.ts";
import { fileStore } from "../../src/store/files.ts";
import { scratchFolder } from "../support/scratch.ts";
import { connect } from "./clients.ts";
import { puppet, resource, start, tool } from "./harness.ts";
import { call, initialize, lines, notification, request, session } from "./raw.ts";

const LIST = request(1, "tools/list");
const CHANGED = ["notifications/tools/list_changed"];

describe("names", () => {
  test("long, illegal and clashing ones get distinct, stable aliases that reach their own tools", async () => {
    const names = ["plain", "b__c", "with.dot", "with dot", "日本語", `${"x".repeat(60)}1`, `${"x".repeat(60)}2`];
    const servers = {
      a: puppet({ name: "a", tools: names.map((name) => tool(name)) }),
      a__b: puppet({ name: "a__b", tools: [tool("c")] }),
    };
    const client = await connect("v1", (await start(servers)).http());
    const shown = await client.toolNames();
    for (const name of shown) expect(name).toMatch(/^[\w-]{1,48}$/);
    const reached = await Promise.all(shown.map((name) => client.call(name)));
    expect(reached.map((each) => `${each.server} ${each.tool}`).sort()).toEqual(
      [...names.map((name) => `a ${name}`), "a__b c"].sort(),
    );
    servers.a.rescript({ tools: names.toReversed().map((name) => tool(name)) });
    expect(await (await connect("v1", (await start(servers)).http())).toolNames()).toEqual(shown);
  });

  test("include and exclude hold for calls too, however they are spelt", async () => {
    const tools = ["get_a", "get_secret", "put"].map((name) => tool(name));
    const server = puppet({ tools }, { tools: { include: ["get_*"], exclude: ["*secret"] } });
    const upkeep = await start({ s: server });
    for (const [endpoint, prefix] of [
      [undefined, "s__"],
      ["s", ""],
    ]) {
      const client = await session(upkeep.http(endpoint));
      const allowed = `${prefix}get_a`;
      for (const params of [
        { name: `${prefix}get_secret` },
        { name: `${prefix}put` },
        { name: allowed, Name: "put" },
        {},
      ])
        expect((await client.send(request(2, "tools/call", params))).error.code).toBe(-32602);
      await client.send(notification("tools/call", { name: "put" }));
      expect((await client.send(LIST)).result.tools).toEqual([tool(allowed)]);
      await client.send(call(3, {}, allowed));
    }
    expect(server.received("tools/call").map(({ params }) => params.name)).toEqual(["get_a", "get_a"]);
  });

  test("two servers with one URI each keep their resource, template, subscription and app", async () => {
    const uri = "ui://app/main";
    const script = {
      resources: [resource(uri)],
      resourceTemplates: [{ name: "notes", uriTemplate: "note://{id}" }],
      tools: [tool("do", { _meta: { ui: { resourceUri: uri, visibility: ["app"] }, "ui/resourceUri": uri } })],
    };
    const upkeep = await start({
      a: puppet({ ...script, name: "a" }),
      b: puppet({ ...script, name: "b", era: "modern" }),
    });
    const client = await connect("v1", upkeep.stdio());
    const { sdk } = client;
    const read = async (shown) => (await sdk.readResource({ uri: shown })).contents;
    const aliases = (await sdk.listResources()).resources.map((each) => each.uri);
    expect(aliases).toEqual([`ui://upkeep--a/${uri}`, `ui://upkeep--b/${uri}`]);
    expect(await read(aliases[1])).toEqual([{ uri: aliases[1], text: `b ${uri}` }]);
    expect((await sdk.listTools()).tools.map(({ _meta }) => _meta)).toEqual(
      aliases.map((resourceUri) => ({ ui: { resourceUri, visibility: ["app"] }, "ui/resourceUri": resourceUri })),
    );

    const { uriTemplate } = (await sdk.listResourceTemplates()).resourceTemplates[1];
    expect(await read(uriTemplate.replace("{id}", "7"))).toMatchObject([{ text: "b note://7" }]);
    const completed = await sdk.complete({
      ref: { type: "ref/resource", uri: uriTemplate },
      argument: { name: "id", value: "" },
    });
    expect(completed.completion.values).toEqual(["b", "note://{id}"]);

    await client.subscribe(aliases[1]);
    for (const name of ["a__do", "b__do"])
      await client.call(name, { notify: [["notifications/resources/updated", { uri }]] });
    expect(client.heard("resources/updated")).toEqual([{ uri: aliases[1] }]);

    await client.callTool({
      name: "b__do",
      arguments: { result: { content: [{ type: "resource_link", name: "it", uri }] } },
    });
    expect(await read(uri)).toMatchObject([{ text: `b ${uri}` }]);
    await expect(read("none://1")).rejects.toMatchObject({ code: -32002 });
  });
});

describe("listings", () => {
  test("a malformed entry is skipped and a repeated cursor ends the listing; both are reported", async () => {
    const tools = [tool("b"), { name: "broken", inputSchema: "no" }, tool("a", { description: null }), 7];
    const upkeep = await start({ s: puppet({ tools, pageSize: 2, endless: true }) });
    expect(await (await connect("v1", upkeep.http("s"))).toolNames()).toEqual(["a", "b"]);
    expect(upkeep.status("s").catalog.problems.join()).toMatch(/repeated a cursor.*"broken" is skipped/);
    const client = await session(upkeep.http());
    expect((await client.send(request(1, "tools/list", { cursor: "2" }))).error.code).toBe(-32602);
  });

  test("a failed one does not read as empty, and a server that never started gives its cause", async () => {
    const upkeep = await start({
      rude: puppet({ refuse: ["tools/list"] }),
      dead: puppet({ exitCode: 3 }, { maxFailures: 1 }),
    });
    expect((await (await session(upkeep.http("rude"))).send(LIST)).error.message).toContain("No tools/list today");
    await upkeep.reaches("dead", "parked");
    const failure = { server: "dead", delivery: "not-sent", cause: { kind: "exited", exitCode: 3 } };
    expect((await (await session(upkeep.http("dead"))).send(LIST)).error).toMatchObject({
      code: -32603,
      data: failure,
    });
    const { result } = await (await session(upkeep.http())).send(call(1, {}, "dead__do"));
    expect(result).toMatchObject({
      isError: true,
      content: [{ text: expect.stringContaining("no database") }],
      _meta: { "upkeep/failure": failure },
    });
  });

  test("reordering, floods of notifications and outages change nothing, and notify no client", async () => {
    const tools = [tool("do"), tool("other")];
    const server = puppet({ tools }, { maxFailures: 2 });
    const upkeep = await start({ s: server });
    await upkeep.reaches("s", "ready");
    const client = lines(upkeep.stdio());
    const listing = async (id) => JSON.stringify((await client.send(request(id, "tools/list"))).result);
    const first = await listing(1);
    server.rescript({ tools: tools.toReversed() });
    await client.send(call(2, { notify: [CHANGED], times: 500 }, "s__do"));
    upkeep.clock.skip(1_000);
    await expect.poll(() => upkeep.fleet.get("s").defaultPool.catalogLoader.isBehind("tools")).toBe(false);
    expect(server.received("tools/list").length).toBeLessThan(10);
    expect(await listing(3)).toBe(first);

    server.rescript({ exitCode: 1 });
    server.kill();
    await upkeep.reaches("s", "parked");
    expect(await listing(4)).toBe(first);
    server.rescript({});
    await upkeep.fleet.get("s").restart();
    expect(await listing(5)).toBe(first);
    expect(client.received.join()).not.toContain("list_changed");
  });

  test("a server that is still starting holds /mcp up only for listWait", async () => {
    const mute = { command: process.execPath, args: ["-e", "process.stdin.resume()"] };
    const upkeep = await start({ mute, s: puppet() }, { listWait: 50 });
    await upkeep.reaches("s", "ready");
    expect(await (await connect("v1", upkeep.http())).toolNames()).toEqual(["s__do"]);
    expect(upkeep.status("mute").state).toBe("starting");
  });

  test("a merged view with no gateway notices a change", async () => {
    const server = puppet();
    const { fleet } = await start({ s: server });
    const view = new MergedView(fleet);
    const list = async () => (await view.list("tools", { id: "a", key: "a" }, "legacy")).result.json;
    expect(await list()).toContain("s__do");
    server.rescript({ tools: [tool("new")] });
    await fleet.get("s").restart();
    expect(await list()).toContain("s__new");
  });
});

describe("the handshake on /mcp", () => {
  /** Only a skip of the clock can reach these limits. */
  const [LIST_WAIT, SETTINGS] = [100_000, { startTimeout: 1_000_000, era: "legacy" }];

  /** Sends a request, and skips time once it is waiting. */
  async function sendAndSkip(upkeep, client, message, ms) {
    const response = client.send(message);
    await client.send(request(`after ${message.method}`, "ping"));
    upkeep.clock.skip(ms);
    return { response };
  }

  test("waits for the instructions of a slow server, but not for one that has failed", async () => {
    const startsAfterFile = join(scratchFolder(), "go");
    const slow = puppet({ instructions: "Worth the wait", startsAfterFile }, SETTINGS);
    const upkeep = await start({ slow, failing: puppet({ exitCode: 1 }) }, { listWait: LIST_WAIT });
    const { response } = await sendAndSkip(upkeep, lines(upkeep.stdio()), initialize(), LIST_WAIT / 10);
    writeFileSync(startsAfterFile, "");
    expect((await response).result.instructions).toContain("Worth the wait");
  });

  test("waits listWait for a server that hangs, and the listing after it does not wait as long again", async () => {
    const mute = { command: process.execPath, args: ["-e", "process.stdin.resume()"], ...SETTINGS };
    const upkeep = await start({ mute, s: puppet({ instructions: "About s" }) }, { listWait: LIST_WAIT });
    await upkeep.reaches("s", "ready");
    const client = lines(upkeep.stdio());
    const handshake = await sendAndSkip(upkeep, client, initialize(), LIST_WAIT);
    expect((await handshake.response).result.instructions).toContain("About s");
    const listing = await sendAndSkip(upkeep, client, LIST, 1_500);
    expect((await listing.response).result.tools).toEqual([tool("s__do")]);
    expect(upkeep.status("mute").state).toBe("starting");
    expect(upkeep.fleet.get("mute").logs().at(-1).text).toContain("a client has missed any instructions");
  });
});

describe("the cache", () => {
  const holding = (text) => ({ get: async () => text, set: async () => {}, delete: async () => {} });

  test("a lazy server is started once to be listed, and after that only for a call", async () => {
    const server = puppet({}, { lazy: true });
    const store = fileStore(scratchFolder());
    const first = await start({ s: server }, { store });
    expect(await (await connect("v1", first.stdio())).toolNames()).toEqual(["s__do"]);
    await first.reaches("s", "idle");
    await first.close();
    const client = await connect("v1", (await start({ s: server }, { store })).stdio());
    expect(await client.toolNames()).toEqual(["s__do"]);
    expect(server.pids()).toHaveLength(1);
    expect((await client.call("s__do")).pid).toBe(server.pids()[1]);

    const changed = { ...server.entry, env: { MODE: "other" } };
    await (await connect("v1", (await start({ s: changed }, { store })).stdio())).toolNames();
    expect(server.pids()).toHaveLength(3);
  });

  test("closing waits for a write that began before a reload", async () => {
    const events = [];
    let finishWrite = () => {};
    const written = new Promise<void>((resolve) => {
      finishWrite = resolve;
    }).then(() => events.push("written"));
    const upkeep = await start({ s: puppet() }, { store: { ...holding(undefined), set: () => written } });
    await upkeep.reaches("s", "ready");
    const server = upkeep.fleet.get("s");
    server.update(readEntry("s", { command: 5 }, { env: {}, folder: process.cwd() }));
    const closed = server.close().then(() => events.push("closed"));
    await upkeep.reaches("s", "stopped");
    await setImmediate();
    finishWrite();
    await Promise.all([written, closed]);
    expect(events).toEqual(["written", "closed"]);
  });

  test("format version 1 still opens", async () => {
    const server = puppet({}, { lazy: true });
    const store = holding(readFileSync(new URL("catalog-v1.json", import.meta.url), "utf8"));
    const upkeep = await start({ s: server }, { store });
    const { greeting } = await session(upkeep.http("s"));
    expect(greeting).toMatchObject({ serverInfo: { name: "sample" }, instructions: "Written in format version 1." });
    const client = lines(upkeep.stdio("s"));
    client.write(LIST);
    expect(await client.lineWith("café")).toContain('"maximum":9007199254740993');
    expect(server.pids()).toEqual([]);
  });

  test.each(['{"version":1,"ident', '{"version":2}', '{"version":1,"identity":{"capabilities":"{"}}'])(
    "%s is ignored",
    async (text) => {
      const upkeep = await start({ s: puppet({}, { lazy: true }) }, { store: holding(text) });
      expect(await (await connect("v1", upkeep.stdio())).toolNames()).toEqual(["s__do"]);
    },
  );
});
