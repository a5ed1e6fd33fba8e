import { describe, expect, test } from "vitest";
import { scriptedHttp, scriptedStdio } from "../support/scripted.ts";
import { CLIENTS, connect, MODERN } from "./clients.ts";
import { start } from "./harness.ts";

const FORM = { elicitation: { form: {} } };
const say = async (client, name) => (await client.callTool({ name, arguments: {} })).content[0].text;
const handshakes = (peer) => peer.received("initialize").map(({ params }) => params);

describe('with capabilities: "client"', () => {
  const serve = async (settings = {}) => {
    const peer = scriptedStdio();
    return { peer, upkeep: await start({ s: { ...peer.entry, capabilities: "client", ...settings } }) };
  };

  test("clients share a process only where they declare the same, and the server is told just that", async () => {
    const { peer, upkeep } = await serve();
    const declared = [{ ...FORM, sampling: {} }, { sampling: {}, ...FORM }, FORM, {}];
    const pids = [];
    for (const capabilities of declared)
      pids.push(await say(await connect("v1", upkeep.http(), { capabilities }), "s__pid"));
    expect(pids.map((pid) => pids.indexOf(pid))).toEqual([0, 0, 2, 3]);
    expect(handshakes(peer).map(({ capabilities }) => capabilities)).toEqual([declared[0], FORM, {}]);
    expect(upkeep.status("s").instances).toHaveLength(3);
  });

  test("clients of different eras don't share, and stateless ones of the same do", async () => {
    const { upkeep } = await serve();
    const pid = async (kind) => say(await connect(kind, upkeep.http("s"), { capabilities: FORM }), "pid");
    const [legacy, modern] = [await pid("v1"), await pid("v2 modern")];
    expect([modern === legacy, await pid("v2 modern")]).toEqual([false, modern]);
  });

  test("clients that declare roots share only where those are the same", async () => {
    const { upkeep } = await serve();
    const pid = async (root) => say(await connect("v1", upkeep.http("s"), { roots: [root] }), "pid");
    const pids = [await pid("file:///a"), await pid("file:///b"), await pid("file:///a")];
    expect(pids.map((each) => pids.indexOf(each))).toEqual([0, 1, 0]);
  });

  test("clients with roots that leave without a word don't use up maxClients", async () => {
    const { upkeep } = await serve({ maxClients: 2 });
    for (const root of ["a", "b", "c", "d"])
      expect(await say(await connect("v1", upkeep.http("s"), { roots: [`file:///${root}`] }), "read")).toBe("done");
  });

  test("past maxClients an unused instance makes room, and one in use does not", async () => {
    const { peer, upkeep } = await serve({ maxClients: 1 });
    const first = await connect("v1", upkeep.http("s"), { capabilities: FORM });
    const second = await connect("v1", upkeep.http("s"), { capabilities: { sampling: {} } });
    expect(await say(second, "pid")).not.toBe(await say(first, "pid"));
    first.callTool({ name: "write", arguments: { tag: "long", hang: true } }).catch(() => {});
    await expect.poll(() => peer.runs("long")).toHaveLength(1);
    expect(await say(second, "pid")).toContain("maxClients");
  });
});

test.each(CLIENTS)("%s: a request refused for a missing capability names the setting", async (kind) => {
  const upkeep = await start({ s: scriptedStdio().entry });
  const client = await connect(kind, upkeep.http("s"), { capabilities: {} });
  await expect(say(client, "greet")).rejects.toThrow('capabilities: "client"');
});

test('with isolation: "client", the handshake and the first listing are the client\'s own', async () => {
  const peer = scriptedStdio();
  const upkeep = await start({ s: { ...peer.entry, isolation: "client" } });
  await (await connect("v1", upkeep.http(), { name: "editor", capabilities: FORM })).toolNames();
  const own = peer.received("initialize").find(({ params }) => params.clientInfo.name === "editor");
  expect(own.params.capabilities).toEqual(FORM);
  expect(peer.received("tools/list").map(({ pid }) => pid)).toContain(own.pid);
});

test("a lazy server's own instance stops again after its client has listed it", async () => {
  const upkeep = await start({ s: { ...scriptedStdio().entry, isolation: "client", lazy: true } });
  expect(await (await connect("v1", upkeep.http())).toolNames()).toContain("s__read");
  await expect.poll(() => upkeep.status("s").instances.map(({ state }) => state)).toEqual(["idle"]);
});

describe("a shared server over HTTP", () => {
  const erasOfCalls = (peer) => peer.received("tools/call").map(({ headers }) => headers["mcp-protocol-version"]);

  test("that speaks both eras is spoken to in each caller's", async () => {
    const peer = await scriptedHttp({ era: "both" });
    const upkeep = await start({ s: peer.entry });
    await say(await connect("v1", upkeep.http()), "s__read");
    expect(peer.received("server/discover")).toEqual([]);
    await say(await connect("v2 modern", upkeep.http()), "s__read");
    await say(await connect("v1", upkeep.http("s")), "read");
    expect(erasOfCalls(peer)).toEqual(["2025-11-25", MODERN, "2025-11-25"]);
    expect(upkeep.status("s").instances).toHaveLength(2);
  });

  test("that is unavailable when first asked for its eras is asked again", async () => {
    const peer = await scriptedHttp({
      era: "both",
      intercept: ({ method }, response) => method === "server/discover" && response.writeHead(503).end(),
    });
    const upkeep = await start({ s: peer.entry });
    const client = await connect("v2 modern", upkeep.http("s"));
    peer.script.intercept = undefined;
    upkeep.clock.skip(10_000);
    await expect.poll(() => say(client, "read").then(() => erasOfCalls(peer).at(-1))).toBe(MODERN);
  });

  test.each([400, 401, 500])(
    "that answers server/discover with %i keeps its one session, and no cause",
    async (status) => {
      const peer = await scriptedHttp({
        intercept: ({ method }, response) => method === "server/discover" && response.writeHead(status).end(),
      });
      const upkeep = await start({ s: peer.entry });
      for (let count = 0; count < 2; count++) await say(await connect("v2 modern", upkeep.http("s")), "read");
      expect([peer.received("server/discover").length, peer.sessions.size]).toEqual([1, 1]);
      expect(upkeep.status("s")).not.toHaveProperty("cause");
    },
  );
});
