import { expect, test } from "vitest";
import { CookieJar } from "../../src/transports/http/cookie-jar.ts";
import { openSse } from "../../src/transports/http/sse.ts";
import { openStreamable } from "../../src/transports/http/streamable.ts";
import { readyHttp, startFleet } from "../supervisor/harness.ts";
import { answer, call, note, pair, SSE } from "../support/http-peer.ts";
import { scriptedHttp } from "../support/scripted.ts";
import { VirtualClock } from "../support/virtual-clock.ts";

const HOME = new URL("http://mcp.example.com:8080/api/mcp");

async function jarWith(headers: string[], clock = new VirtualClock()) {
  const jar = new CookieJar(clock);
  jar.store(headers, HOME);
  await jar.loading;
  return jar;
}

test("a cookie from a redirect is sent at once, and on every later POST, GET and DELETE", async () => {
  const { transport, requests, messages } = await pair(openStreamable);
  const next = async () => {
    const { req, res } = await requests.next();
    expect(req.headers.cookie).toBe("lb=one");
    return res;
  };
  transport.request(1, call(1, "initialize"));
  (await requests.next()).res.writeHead(307, { location: "/mcp", "set-cookie": "lb=one; HttpOnly" }).end();
  (await next()).writeHead(200, { "mcp-session-id": "s" }).end(answer(1));
  await messages.next();
  transport.listen();
  (await next()).writeHead(405).end();
  const closed = transport.close(true);
  (await next()).end();
  await closed;
  expect(requests.all.map(({ req }) => req.method)).toEqual(["POST", "POST", "GET", "DELETE"]);
});

test("the cookie of an HTTP+SSE stream goes with its POSTs", async () => {
  const { transport, requests } = await pair(openSse);
  void transport.post(note());
  const { res } = await requests.next();
  res.writeHead(200, { ...SSE, "set-cookie": "lb=one; Path=/" }).write("event: endpoint\ndata: /messages\n\n");
  expect((await requests.next()).req.headers.cookie).toBe("lb=one");
});

test("cookies keep to their origin, path and lifetime, and join the configured ones", async () => {
  const clock = new VirtualClock();
  const jar = await jarWith(
    [
      "a=1; Path=/; Domain=example.com",
      "b=2; Max-Age=5",
      "c=3; Path=/other",
      "d=4; Domain=other.org",
      "e=\x01",
      "junk",
    ],
    clock,
  );
  expect(jar.header(HOME, "a=old; own=x")).toBe("own=x; b=2; a=1");
  for (const other of ["http://mcp.example.com:8081", "https://mcp.example.com:8080", "http://example.com:8080"])
    expect(jar.header(new URL("/api/mcp", other), undefined)).toBeUndefined();
  await clock.advance(5_000);
  expect(jar.header(HOME, undefined)).toBe("a=1");
  jar.store("a=; Path=/; Max-Age=0", HOME);
  expect(jar.header(HOME, "a=old")).toBe("a=old");
});

test.each([10, 1_000, 5_000])("a flood of cookies of %i bytes is bounded, and the pin stays", async (size) => {
  const jar = await jarWith(["lb=one", ...Array.from({ length: 200 }, (_, n) => `junk${n}=${"x".repeat(size)}`)]);
  const header = jar.header(HOME, undefined);
  expect(header).toContain("lb=one");
  expect(header.length).toBeLessThanOrEqual(8_000);
  expect(header.split(";").length).toBeLessThanOrEqual(50);
});

test("two connections keep their own pins, and the next starts with the newest", async () => {
  const pool = await jarWith([]);
  const [first, second] = [pool.forConnection(), pool.forConnection()];
  first.store("lb=one", HOME);
  second.store("lb=two", HOME);
  await first.loading;
  const headers = [first, second, pool.forConnection()].map((jar) => jar.header(HOME, undefined));
  expect(headers).toEqual(["lb=one", "lb=two", "lb=two"]);
});

const pinning = (message, response, request) => {
  if (!request.headers.cookie) response.setHeader("set-cookie", `lb=${crypto.randomUUID()}`);
  return message.params?.arguments?.tag === "echo" && response.writeHead(500).end(`Bad ${request.headers.cookie}`);
};

test("a pool's cookie outlives its session, and is masked", async () => {
  const { peer, call: callTool } = await readyHttp({ intercept: pinning });
  peer.sessions.clear();
  expect(await callTool("write", { tag: "a" })).toEqual({ text: "a" });
  expect(peer.received("initialize").map(({ headers }) => typeof headers.cookie)).toEqual(["undefined", "string"]);
  expect(JSON.stringify(await callTool("write", { tag: "echo" }))).toContain("Bad lb=[redacted]");
});

test("two pools on one URL share no cookie", async () => {
  const peer = await scriptedHttp({ intercept: pinning });
  const { servers } = await startFleet({ a: peer.entry, b: peer.entry });
  for (const tag of ["a", "b"]) await servers[tag].call("write", { tag });
  expect(peer.runs("a")[0].headers.cookie).not.toBe(peer.runs("b")[0].headers.cookie);
});
