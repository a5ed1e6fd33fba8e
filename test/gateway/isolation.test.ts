import { expect, test } from "vitest";
import { connect } from "./clients.ts";
import { isRunning, puppet, start, TOKEN, tool } from "./harness.ts";

const isolated = (settings) => puppet({}, { isolation: "client", ...settings });
const causeOf = async (client) => (await client.callTool({ name: "do" }))._meta["upkeep/failure"].cause;

test("a session, a stdio connection and a token each keep an instance, which is told of that client", async () => {
  const server = isolated();
  const upkeep = await start({ s: server });
  const clients = [
    await connect("v1", upkeep.http("s"), { name: "session" }),
    await connect("v2 legacy", upkeep.stdio("s"), { name: "stdio" }),
    await connect("v2 modern", upkeep.http("s"), { name: "token", token: TOKEN }),
  ];
  const pids = () => Promise.all(clients.map(async (client) => (await client.call("do")).pid));
  const first = await pids();
  expect(await pids()).toEqual(first);
  const greetings = server.received("initialize");
  expect(first.map((own) => greetings.find(({ pid }) => pid === own).params.clientInfo.name)).toEqual([
    "session",
    "stdio",
    "token",
  ]);

  await clients[0].transport.terminateSession();
  await clients[1].sdk.close();
  await expect.poll(() => server.pids().filter(isRunning)).toEqual([first[2]]);
});

test("an anonymous modern caller may list, but not call", async () => {
  const client = await connect("v2 modern", (await start({ s: isolated() })).http("s"));
  expect(await client.toolNames()).toEqual(["do"]);
  expect(await causeOf(client)).toMatchObject({ kind: "config", hint: expect.stringContaining("token") });
});

test("instances are capped, and an idle one is stopped and makes room", async () => {
  const server = isolated({ maxClients: 1, idleTimeout: "1m" });
  const upkeep = await start({ s: server });
  const [first, second] = [await connect("v1", upkeep.http("s")), await connect("v1", upkeep.http("s"))];
  const { pid } = await first.call("do");
  expect(await causeOf(second)).toMatchObject({ kind: "overloaded", message: expect.stringContaining("maxClients") });
  upkeep.clock.skip(60_000);
  await upkeep.reaches("s", "idle");
  await expect.poll(() => second.call("do")).toMatchObject({ tool: "do" });
  expect(isRunning(pid)).toBe(false);
});

test("what one client's instance lists and says reaches no other client", async () => {
  const server = isolated();
  const upkeep = await start({ s: server });
  const [first, second] = [await connect("v1", upkeep.stdio()), await connect("v1", upkeep.stdio())];
  for (const client of [first, second]) await client.toolNames();
  server.rescript({ tools: [tool("do"), tool("mine")] });
  await first.call("s__do", {
    notify: [
      ["notifications/acme", {}],
      ["notifications/tools/list_changed", {}],
    ],
  });
  await expect.poll(() => first.heard("tools/list_changed")).toHaveLength(1);
  expect([await first.toolNames(), await second.toolNames()]).toEqual([["s__do", "s__mine"], ["s__do"]]);
  expect([first.heard("acme"), second.heard("acme"), second.heard("tools/list_changed")]).toEqual([[{}], [], []]);
});
