import { describe, expect, test } from "vitest";
import { CLIENTS, connect, form, SAMPLING } from "./clients.ts";
import { ERAS, node, official, puppet, resource, start, tool } from "./harness.ts";
import { META } from "./raw.ts";

const PAIRS = CLIENTS.flatMap((kind) => ["http", "stdio"].map((endpoint) => [kind, endpoint]));
const log = (level) => ["notifications/message", { level, data: level }];

describe.each(ERAS)("in front of a %s server", (era) => {
  test.each(PAIRS)("a %s client over %s has every feature", async (kind, endpoint) => {
    const server = puppet({
      era,
      instructions: "Be brief.",
      pageSize: 1,
      tools: [tool("other"), tool("do")],
      prompts: [{ name: "hello" }],
      resources: [resource("note://1")],
      resourceTemplates: [{ name: "notes", uriTemplate: "note://{id}" }],
    });
    const upkeep = await start({ s: server });
    const client = await connect(kind, upkeep[endpoint]());
    const { sdk } = client;

    expect(await client.toolNames()).toEqual(["s__do", "s__other"]);
    expect(await client.call("s__do", { tag: "é😀" })).toMatchObject({ tool: "do", tag: "é😀" });
    expect((await sdk.listPrompts()).prompts).toEqual([{ name: "s__hello" }]);
    expect((await sdk.getPrompt({ name: "s__hello" })).messages[0].content.text).toBe("puppet hello");
    expect((await sdk.listResources()).resources).toEqual([resource("note://1")]);
    expect((await sdk.listResourceTemplates()).resourceTemplates).toMatchObject([{ uriTemplate: "note://{id}" }]);
    expect((await sdk.readResource({ uri: "note://7" })).contents).toEqual([
      { uri: "note://7", text: "puppet note://7" },
    ]);
    const completed = await sdk.complete({
      ref: { type: "ref/prompt", name: "s__hello" },
      argument: { name: "a", value: "" },
    });
    expect(completed.completion.values).toEqual(["puppet", "hello"]);
    expect((await connect(kind, upkeep[endpoint]("s"))).sdk.getInstructions()).toBe("Be brief.");
    expect((await connect(kind, upkeep[endpoint]())).sdk.getInstructions()).toMatch(/prefix s__\n\nBe brief\.$/);

    expect((await client.call("s__do", { ask: form("Who?") })).answer).toEqual({
      action: "accept",
      content: { by: kind },
    });
    expect((await client.call("s__do", { ask: SAMPLING })).answer).toMatchObject({ model: kind });

    await client.subscribe("note://1");
    const updates = ["note://2", "note://1"].map((uri) => ["notifications/resources/updated", { uri }]);
    await client.call("s__do", { notify: updates });
    await expect.poll(() => client.heard("resources/updated")).toMatchObject([{ uri: "note://1" }]);

    if (!client.modern) await sdk.setLoggingLevel("warning");
    const _meta = client.modern ? { [`${META}logLevel`]: "warning" } : {};
    await client.callTool({ name: "s__do", arguments: { notify: [log("info"), log("error")] }, _meta });
    await expect.poll(() => client.heard("message")).toEqual([{ level: "error", data: "error" }]);

    if (client.modern) await sdk.listen({ toolsListChanged: true });
    server.rescript({ tools: [tool("do"), tool("new")] });
    await client.call("s__do", { notify: [["notifications/tools/list_changed"]] });
    await expect.poll(() => client.heard("tools/list_changed")).not.toEqual([]);
    expect(await client.toolNames()).toEqual(["s__do", "s__new"]);

    const abort = new AbortController();
    const progress = [];
    const onprogress = (each) => progress.push(each.progress) && abort.abort();
    const steps = { progress: 3, raw: [] };
    await expect(client.call("s__do", steps, { signal: abort.signal, onprogress })).rejects.toThrow();
    expect(progress).toEqual([3]);
    const cancelled = () => server.received("notifications/cancelled").map(({ params }) => params.requestId);
    await expect.poll(cancelled).toContain(server.received("tools/call").at(-1).id);
  });

  test("subscriptions and the log level outlive a kill", async () => {
    const server = puppet({ era, resources: [resource("note://1")] });
    const upkeep = await start({ s: server });
    const clients = await Promise.all(["v1", "v2 modern"].map((kind) => connect(kind, upkeep.http("s"))));
    for (const client of clients) await client.subscribe("note://1");
    await clients[0].sdk.setLoggingLevel("debug");
    server.kill();
    await expect.poll(() => upkeep.status("s")).toMatchObject({ state: "ready", restarts: 1 });

    const sinceKill = (method) =>
      server
        .received(method)
        .filter(({ pid }) => pid === server.pids()[1])
        .map(({ params }) => params);
    await clients[0].call("do", { notify: [["notifications/resources/updated", { uri: "note://1" }]] });
    for (const client of clients) await expect.poll(() => client.heard("resources/updated")).toHaveLength(1);
    if (era === "legacy") {
      expect(sinceKill("resources/subscribe")).toEqual([{ uri: "note://1" }]);
      expect(sinceKill("logging/setLevel")).toEqual([{ level: "debug" }]);
    } else {
      expect(sinceKill("subscriptions/listen").at(-1).notifications.resourceSubscriptions).toEqual(["note://1"]);
      expect(sinceKill("tools/call")[0]._meta[`${META}logLevel`]).toBe("debug");
    }
  });

  test("the official SDK's server asks each client over several rounds", async () => {
    const upkeep = await start({ s: node("../conformance/fixture/main.mjs", era, "stdio") });
    for (const kind of CLIENTS) {
      const client = await connect(kind, upkeep.http());
      const name = (await client.toolNames()).find((each) => each.includes("multi_round"));
      expect((await client.callTool({ name })).content[0].text).toContain("state-ok");
      expect(client.asked).toHaveLength(2);
      const code = client.modern ? -32602 : expect.toBeOneOf([-32002, -32602]);
      await expect(client.sdk.readResource({ uri: "test://none" })).rejects.toMatchObject({ code });
    }
  });
});

test("a resource is unsubscribed upstream only when its last client has left", async () => {
  const server = puppet();
  const upkeep = await start({ s: server });
  const [first, second] = await Promise.all([1, 2].map(() => connect("v1", upkeep.http("s"))));
  for (const client of [first, second]) await client.subscribe("note://1");
  await first.sdk.unsubscribeResource({ uri: "note://1" });
  await first.call("do");
  expect(server.received("resources/unsubscribe")).toEqual([]);
  await second.transport.terminateSession();
  await expect.poll(() => server.received("resources/unsubscribe")).toHaveLength(1);
  expect(server.received("resources/subscribe")).toHaveLength(1);
});

test("server-everything serves all three clients, and follows its own links", async () => {
  const upkeep = await start({ all: official("everything"), other: puppet({ resources: [resource("demo://x")] }) });
  for (const kind of CLIENTS) {
    const client = await connect(kind, upkeep.http());
    await client.toolNames();
    const run = async (name, input) => (await client.callTool({ name: `all__${name}`, arguments: input })).content;
    expect(await run("get-sum", { a: 2, b: 3 })).toMatchObject([{ text: expect.stringContaining("5") }]);
    expect(JSON.stringify(await run("trigger-sampling-request", { prompt: "Hi" }))).toContain(kind);
    const { uri } = (await run("get-resource-links", { count: 1 })).find(({ type }) => type === "resource_link");
    expect((await client.sdk.readResource({ uri })).contents).toMatchObject([{ uri }]);
  }
});
