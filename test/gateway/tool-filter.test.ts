import { describe, expect, test } from "vitest";
import { readEntry } from "../../src/config/entry.ts";
import { Body } from "../../src/protocol/body.ts";
import { EMPTY_OBJECT } from "../../src/protocol/json.ts";
import { connect } from "./clients.ts";
import { puppet, start, tool } from "./harness.ts";
import { request, session } from "./raw.ts";

const TOOLS = { tools: [tool("keep"), tool("drop")] };
const EXCLUDE = { tools: { exclude: ["drop"] } };
/** Only the client has this variable, so the entry is broken as upkeep itself reads it. */
const KEYED = { env: { KEY: `\${ONLY_IN_THE_CLIENT}` } };
const WORKSPACE = { folder: process.cwd(), env: { ONLY_IN_THE_CLIENT: "value" } };

const reload = ({ fleet }, entry) =>
  fleet.get("s").update(readEntry("s", entry, { env: process.env, folder: process.cwd() }));
const toolsRun = (server) => server.received("tools/call").map(({ params }) => params.name);

describe("a name over 1,024 characters", () => {
  test.each([
    ["s", ""],
    [undefined, "s__"],
  ])("is refused on endpoint %s, and not repeated", async (endpoint, prefix) => {
    const server = puppet(TOOLS, { tools: { exclude: ["*_*_*_delete*"] } });
    const client = await session((await start({ s: server })).http(endpoint));
    const name = prefix.padEnd(500_000, "_");
    for (const [method, what, params] of [
      ["tools/call", "tool", { name }],
      ["prompts/get", "prompt", { name }],
      ["completion/complete", "prompt", { ref: { type: "ref/prompt", name } }],
    ]) {
      expect((await client.send(request(1, method, params))).error).toEqual({
        code: -32602,
        message: `A ${what}'s name may have at most 1024 characters, and this one has 500000`,
      });
      expect(server.received(method)).toEqual([]);
    }
  });

  test("is not listed, while one at the limit is listed and runs", async () => {
    const longest = "x".repeat(1_024);
    const server = puppet({ tools: [tool(longest), tool(`${longest}x`)] });
    const upkeep = await start({ s: server });
    const client = await connect("v1", upkeep.http("s"));
    expect(await client.toolNames()).toEqual([longest]);
    await client.call(longest);
    expect(toolsRun(server)).toEqual([longest]);
    expect(JSON.stringify(upkeep.status("s"))).toContain("at most 1024 characters");
  });
});

describe("a tool that a reload excludes", () => {
  test.each([
    ["s", ""],
    [undefined, "s__"],
  ])("is unknown on endpoint %s to a client whose variables complete the entry", async (endpoint, prefix) => {
    const server = puppet(TOOLS, KEYED);
    const upkeep = await start({ s: server }, { clientWorkspaces: true });
    const client = await connect("v1", upkeep.stdio(endpoint, WORKSPACE));
    await client.call(`${prefix}drop`);
    reload(upkeep, { ...server.entry, ...EXCLUDE });
    const error = await client.call(`${prefix}drop`).catch((thrown) => thrown);
    expect(error).toMatchObject({ code: -32602, message: expect.stringContaining(`Unknown tool: ${prefix}drop`) });
    await client.call(`${prefix}keep`);
    expect(toolsRun(server)).toEqual(["drop", "keep"]);
  });

  test.each([
    ["the shared pool", {}, {}],
    ["a client's pool", { isolation: "client" }, {}],
    ["a project's pool", { isolation: "project" }, {}],
    ["a pool for a client's variables", KEYED, {}],
    ["a pool that the same reload closes", { isolation: "client" }, { isolation: "project" }],
  ])("is not run by a call that waits in %s", async (_pool, settings, changes) => {
    const server = puppet(TOOLS, settings);
    const upkeep = await start({ s: server }, { clientWorkspaces: true });
    const profile = { protocolVersion: "2025-11-25", capabilities: EMPTY_OBJECT };
    const client = { id: "client", workspace: { attached: WORKSPACE }, profile, notified() {}, asked() {} };
    const pool = upkeep.fleet.get("s").poolFor(client);
    const submit = (name) =>
      new Promise((resolve) => {
        const caller = { client, answered: resolve, failed: resolve, notified() {}, asked() {} };
        pool.submit({ method: "tools/call", params: Body.of({ name, arguments: {} }), caller });
      });
    const [dropped, kept] = [submit("drop"), submit("keep")];
    expect(pool.queued).toBe(2);
    reload(upkeep, { ...server.entry, ...EXCLUDE, ...changes });
    expect(await dropped).toMatchObject({
      delivery: "not-sent",
      cause: { kind: "config", message: expect.stringContaining("tools.exclude") },
    });
    expect(await kept).toHaveProperty("result");
    expect(toolsRun(server)).toEqual(["keep"]);
  });
});

test("a reload that breaks an attached client's entry hides what either filter hides", async () => {
  const server = puppet({ tools: [tool("keep"), tool("drop"), tool("later")] }, { ...KEYED, ...EXCLUDE });
  const upkeep = await start({ s: server }, { clientWorkspaces: true });
  const client = await connect("v1", upkeep.stdio("s", WORKSPACE));
  expect(await client.toolNames()).toEqual(["keep", "later"]);
  reload(upkeep, { ...server.entry, env: { ...KEYED.env, MORE: `\${SET_NOWHERE}` }, tools: { exclude: ["later"] } });
  expect(await client.toolNames()).toEqual(["keep"]);
});
