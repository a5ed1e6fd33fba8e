import { describe, expect, test } from "vitest";
import { readRequestMeta } from "../../src/gateway/eras/modern.ts";
import { Body } from "../../src/protocol/body.ts";
import { Meta, MODERN_VERSION } from "../../src/protocol/eras.ts";
import { MAX_MEMBERS } from "../../src/protocol/scanner.ts";
import { configFile, spawnUpkeep } from "../support/upkeep.ts";
import { connect, form, report } from "./clients.ts";
import { ERAS, puppet, start, tool } from "./harness.ts";
import { call, initialize, lines, META, modern, notification, request, requestMeta, session } from "./raw.ts";

const EXACT = '{"z":9007199254740993,"10":1.0,"2":[1e400,-0],"a":"\\ud83d"}';
const reply = (result) => `{"jsonrpc":"2.0","id":$ID,"result":${result}}`;
const says = (text) => reply(`{"content":[{"type":"text","text":"${text}"}]}`);

async function initialized(endpoint) {
  const client = lines(endpoint);
  await client.send(initialize());
  client.write(notification("notifications/initialized"));
  return client;
}

test.each(ERAS)("numbers, key order and unknown fields survive both ways, with a %s server", async (era) => {
  const server = puppet({ era });
  const client = await initialized((await start({ s: server })).stdio());
  await client.send(request(1, "tools/list"));
  const raw = JSON.stringify([`${reply(`{"content":[],"structuredContent":${EXACT},"_meta":{"acme/n":${EXACT}}}`)}\n`]);
  for (const [id, meta] of [
    ["18446744073709551615", ""],
    ["18446744073709551614", `,${JSON.stringify(requestMeta()).slice(1, -1)}`],
  ]) {
    const params = `{"name":"s__do","arguments":{"raw":${raw},"n":${EXACT}},"acme":${EXACT},"_meta":{"acme/m":${EXACT}${meta}}}`;
    client.write(`{"jsonrpc":"2.0","id":${id},"method":"tools/call","params":${params}}`);
    const answer = await client.lineWith(`"id":${id},`);
    for (const key of ["structuredContent", "acme/n"]) expect(answer).toContain(`"${key}":${EXACT}`);
    for (const key of ["n", "acme", "acme/m"])
      expect(server.received("tools/call").at(-1).line).toContain(`"${key}":${EXACT}`);
  }
});

test("a body with line breaks reaches the server as one line", async () => {
  const client = await session((await start({ s: puppet() })).http("s"));
  const { result } = await client.send(JSON.stringify(call(1, { tag: "a\nb" }), null, 2).replaceAll("\n", "\r\n"));
  expect(report(result).tag).toBe("a\nb");
});

test("unknown methods and capabilities pass on a server's own endpoint, and only there", async () => {
  const capabilities = { tools: {}, experimental: { acme: { level: 2 } }, acme: {} };
  const server = puppet({ capabilities });
  const upkeep = await start({ s: server });
  const [single, merged] = [await session(upkeep.http("s")), await session(upkeep.http())];
  expect(single.greeting).toMatchObject({ capabilities, serverInfo: { name: "puppet" } });
  expect((await single.send(request(1, "acme/echo", { value: 7 }))).result).toEqual({ echoed: 7 });
  expect((await modern(upkeep.http("s"), "acme/echo", { value: 8 })).result.echoed).toBe(8);
  expect((await merged.send(request(1, "acme/echo"))).error.code).toBe(-32601);
  for (const client of [merged, single]) await client.send(notification("acme/poke"));
  const error = { code: 42, message: "Mine", data: { acme: true } };
  expect((await single.send(call(2, { result: { error } }))).error).toEqual(error);
  expect(server.received("acme/poke")).toHaveLength(1);
});

test("a dirty stdout costs no answer, and an oversized one only its own call", async () => {
  const upkeep = await start({ s: puppet({}, { maxMessageSize: "64KB" }) });
  const client = await connect("v1", upkeep.http("s"));
  const run = (steps) => client.callTool({ name: "do", arguments: steps });
  const [head, tail] = says("\xc3|\xa9").split("|");
  for (const [raw, text] of [
    [["Welcome!\n", '{"level":"info","id":$ID}\n', `${says("banner")}\n`], "banner"],
    [["working...", `${says("run in")}\n`], "run in"],
    [[`\xef\xbb\xbf${says("windows")}\r\n`], "windows"],
    [[`${says("bad \xff")}\n`], "bad \ufffd"],
    [[head, `${tail}\n`], "é"],
  ]) {
    expect((await run({ raw })).content[0].text).toBe(text);
  }
  const oversized = await run({ size: 100_000 });
  expect(oversized._meta["upkeep/failure"].cause.kind).toBe("too-large");
  expect(oversized.content[0].text).toContain("maxMessageSize");
  expect(await client.call("do", { tag: "next" })).toMatchObject({ tag: "next" });
  expect(upkeep.status("s").noise).toBeGreaterThan(0);
});

test("an object with too many keys to take apart passes on, wherever it is", async () => {
  const crowd = Object.fromEntries(Array.from({ length: MAX_MEMBERS + 1 }, (_, index) => [`k${index}`, 0]));
  const server = puppet({ era: "modern", tools: [tool("do"), tool("crowded", crowd)] });
  const upkeep = await start({ s: server });
  const client = await session(upkeep.http("s"));
  expect((await client.send(request(1, "tools/list"))).result.tools).toEqual([tool("do")]);
  expect((await client.send(call(2, { result: { task: crowd } }))).result.task.k0).toBe(0);
  const _meta = { [`${META}clientCapabilities`]: { roots: {}, ...crowd } };
  expect(report((await modern(upkeep.http(), "tools/call", { name: "s__do", _meta })).result).tool).toBe("do");
  expect((await modern(upkeep.http(), "completion/complete", { ref: crowd })).error.code).toBe(-32602);
});

describe("colliding ids", () => {
  test("clients that use the same id and progress token each get their own", async () => {
    const server = puppet();
    const upkeep = await start({ s: server });
    const [first, second] = [await session(upkeep.http("s")), await session(upkeep.http("s"))];
    const posts = [first, first, second].map((client, tag) =>
      client.post(
        request(1, "tools/call", {
          name: "do",
          arguments: { wait: true, tag, progress: tag + 1 },
          _meta: { progressToken: "t" },
        }),
      ),
    );
    await server.called(3);
    await first.send(notification("notifications/cancelled", { requestId: 1 }));
    await second.send(call(2, { release: true }));
    for (const [tag, { ended, messages }] of (await Promise.all(posts)).entries()) {
      expect(report((await ended).result).tag).toBe(tag);
      expect(messages.slice(0, -1)).toMatchObject([{ params: { progressToken: "t", progress: tag + 1 } }]);
    }
  });

  test("a cancellation tells 64-bit ids apart, and a late answer goes nowhere", async () => {
    const server = puppet();
    const client = await initialized((await start({ s: server })).stdio("s"));
    const [cancelled, kept] = ["9007199254740993", "9007199254740992"];
    for (const id of [cancelled, kept]) client.write(JSON.stringify(call("ID", { wait: true })).replace('"ID"', id));
    client.write(`{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":${cancelled}}}`);
    await client.send(call(1, { release: true }));
    await client.lineWith(kept);
    expect(client.received.join()).not.toContain(cancelled);
  });
});

describe("stdio", () => {
  test("bad lines are answered, and the connection goes on", async () => {
    const client = await initialized((await start({}, { maxMessageSize: 1_000 })).stdio());
    client.write("\r\nnonsense");
    expect(await client.lineWith("-32700")).toContain('"id":null');
    expect((await client.send(call("large", { padding: "a".repeat(2_000) }))).error.message).toContain(
      "maxMessageSize",
    );
    expect((await client.send(request(2, "ping"))).result).toEqual({});
  });

  test("a client that ends its input still gets its answers, and its open server requests are refused", async () => {
    const endpoint = (await start({ s: puppet() })).stdio("s");
    const client = await initialized(endpoint);
    client.write(call(7, { ask: form("Who?") }));
    await client.lineWith("Who?");
    endpoint.input.end();
    await endpoint.left;
    expect(await client.lineWith('"id":7')).toContain("The client has left");
  });

  test("a client that stops reading loses logs, then its connection, and delays no other", async () => {
    const upkeep = await start({ s: puppet() }, { maxBufferedSize: 4 * 2 ** 20 });
    const endpoint = upkeep.stdio("s");
    const write = (message) => endpoint.input.write(`${JSON.stringify(message)}\n`);
    await upkeep.reaches("s", "ready");
    write(call(1, { times: 100, notify: [["notifications/message", { level: "info", data: "a".repeat(50_000) }]] }));
    await expect.poll(() => upkeep.status("s").inFlight).toBe(0);
    expect(endpoint.output.writableLength).toBeGreaterThan(2 ** 19);
    expect(endpoint.output.writableLength).toBeLessThan(2 ** 21);
    for (const id of [2, 3, 4]) write(call(id, { size: 2 ** 21 }));
    await endpoint.left;
    expect(await (await connect("v1", upkeep.http("s"))).call("do")).toMatchObject({ tool: "do" });
  });

  test("serve --stdio writes only protocol, and leaves with its client", async () => {
    const upkeep = spawnUpkeep(["serve", "--stdio", "--config", configFile({ mcpServers: { s: puppet().entry } })]);
    const client = await connect("v2 modern", { input: upkeep.child.stdin, output: upkeep.child.stdout });
    expect((await client.call("s__do", { ask: form("Who?") })).answer.action).toBe("accept");
    await client.sdk.close();
    const { code, stdout } = await upkeep.exited;
    expect(code).toBe(0);
    for (const line of stdout.trim().split("\n")) expect(JSON.parse(line).jsonrpc).toBe("2.0");
  });
});

test("a modern client's capabilities are refused past their limit", () => {
  const metaOf = (size) => {
    const _meta = { [Meta.version]: MODERN_VERSION, [Meta.capabilities]: { experimental: { a: Array(size).fill(1) } } };
    return readRequestMeta({ method: "tools/list", params: Body.of({ _meta }) });
  };
  expect([metaOf(60_000).error, metaOf(200_001).error]).toEqual([
    undefined,
    expect.stringContaining("at most 200000 values"),
  ]);
});
