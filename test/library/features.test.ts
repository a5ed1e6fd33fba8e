import { describe, expect, test, vi } from "vitest";
import { Fleet, supervise } from "../../src/index.ts";
import { scriptedStdio } from "../support/scripted.ts";
import { ERAS, failureOf, owned, sdkServer, textOf } from "./support.ts";

const ANSWERS = {
  elicitation: { action: "accept", content: {} },
  sampling: { role: "assistant", model: "test", content: { type: "text", text: "Hi" } },
  roots: { roots: [{ uri: "file:///project" }] },
};

describe.each(ERAS)("with a %s server", (era) => {
  test("prompts, resources, completions and info", async () => {
    const server = owned(supervise(sdkServer(era)));
    expect(await server.listPrompts()).toEqual([{ name: "hello" }]);
    expect(await server.listResources()).toEqual([{ name: "note", uri: "note://one" }]);
    expect(await server.listResourceTemplates()).toEqual([{ name: "notes", uriTemplate: "note://{id}" }]);
    expect(await server.getPrompt("hello", { to: "you" })).toMatchObject({ description: "you" });
    expect(await server.readResource("note://one")).toMatchObject({ contents: [{ text: "Noted" }] });
    expect(
      await server.complete({ ref: { type: "ref/prompt", name: "hello" }, argument: { name: "to", value: "wor" } }),
    ).toMatchObject({ completion: { values: ["world"] } });
    expect(server.info).toMatchObject({ serverInfo: { name: "sdk" }, instructions: "Be brief." });
  });

  test.each([
    ["supervise", (handlers) => supervise(sdkServer(era), { handlers }), "ask"],
    ["a fleet", (handlers) => new Fleet({ mcpServers: { server: sdkServer(era) } }, { handlers }), "server__ask"],
  ])("the handlers of %s answer elicitation, sampling and roots", async (_, open, tool) => {
    const sampling = vi.fn(async () => ANSWERS.sampling);
    const endpoint = owned(
      open({ elicitation: () => ANSWERS.elicitation, sampling, roots: () => ANSWERS.roots.roots }),
    );
    for (const [what, answer] of Object.entries(ANSWERS))
      expect(JSON.parse(await textOf(endpoint.callTool(tool, { what })))).toEqual(answer);
    expect(sampling.mock.calls).toMatchObject([[{ maxTokens: 7 }, { server: "server", signal: { aborted: false } }]]);
  });

  test("a shared server's request reaches the fleet's handler", async () => {
    const handlers = { elicitation: () => ({ action: "accept", content: { name: "world" } }) };
    const fleet = owned(new Fleet({ mcpServers: { a: scriptedStdio({ era }).entry } }, { handlers }));
    expect(await textOf(fleet.callTool("a__greet"))).toBe("Hello, world");
  });

  test("a handler that throws fails only its call", async () => {
    const elicitation = () => Promise.reject(new Error("Nobody is home"));
    const server = owned(supervise(scriptedStdio({ era }).entry, { handlers: { elicitation } }));
    await expect(server.callTool("greet")).rejects.toMatchObject({
      name: era === "legacy" ? "ServerError" : "UpkeepError",
      message: expect.stringContaining("Nobody is home"),
    });
    expect(server.status).toMatchObject({ state: "ready", restarts: 0 });
  });

  test("a handler's signal is aborted when its answer is no longer needed", async () => {
    const elicitation = vi.fn(() => new Promise(() => {}));
    const server = owned(
      supervise({ ...scriptedStdio({ era }).entry, drainTimeout: 0 }, { handlers: { elicitation } }),
    );
    const failure = failureOf(server.callTool("greet"));
    await expect.poll(() => elicitation.mock.calls).toHaveLength(1);
    await server.close();
    await failure;
    expect(elicitation.mock.calls[0][1].signal.aborted).toBe(true);
  });

  test("subscriptions and the log level outlive a restart, and listings follow changes", async () => {
    const server = owned(supervise(sdkServer(era)));
    await server.ready();
    const heard = [];
    const updated = vi.fn(() => Promise.reject(new Error("harmless")));
    server.on("notification", ({ method, params }) => heard.push(params.data ?? method));
    const unsubscribe = await server.subscribe("note://one", updated);
    await server.setLogLevel("warning");
    await server.restart();
    // A second subscription resolves once the new process has taken note of the topic.
    (await server.subscribe("note://one", () => {}))();
    await server.callTool("touch");
    await expect.poll(() => updated.mock.calls).toEqual([[{ uri: "note://one" }]]);
    unsubscribe();
    for (const tool of ["touch", "log", "grow"]) await server.callTool(tool);
    await expect.poll(() => heard).toEqual(["loud", "notifications/tools/list_changed"]);
    expect(await server.listTools()).toContainEqual(expect.objectContaining({ name: "grown" }));
    expect(updated).toHaveBeenCalledOnce();
    await expect(server.setLogLevel("chatty")).rejects.toThrow(RangeError);
  });
});

test("a server is told of the host's name and of only the handlers that it has", async () => {
  const peer = scriptedStdio();
  const clientInfo = { name: "agent", version: "2" };
  await owned(supervise(peer.entry, { clientInfo, handlers: { roots: () => [] } })).ready();
  const [{ params }] = peer.received("initialize");
  expect([params.clientInfo, params.capabilities]).toEqual([clientInfo, { roots: {} }]);
});

test("a refused subscription is a ServerError", async () => {
  const server = owned(supervise(scriptedStdio().entry));
  await expect(server.subscribe("note://one", () => {})).rejects.toMatchObject({ name: "ServerError", code: -32601 });
});
