import { expect, test } from "vitest";
import { openSse } from "../../src/transports/http/sse.ts";
import type { TransportOptions } from "../../src/transports/transport.ts";
import { answer, call, connect, event, note, pair, peer, SSE } from "../support/http-peer.ts";

const endpoint = (url: string) => `event: endpoint\ndata: ${url}\n\n`;

async function opened(options?: Partial<TransportOptions>) {
  const both = await pair(openSse, options);
  const { res: stream } = await both.requests.next();
  stream.writeHead(200, SSE).write(endpoint("/messages?session=1"));
  return { ...both, stream };
}

test("requests and posts wait for the endpoint, and answers come on the stream", async () => {
  const { transport, requests, messages } = await pair(openSse);
  transport.request(1, call(1));
  transport.request(2, call(2));
  const posted = transport.post(note());
  expect(transport.abandon(2)).toBe(false);
  const { res: stream } = await requests.next();
  stream.writeHead(200, SSE).write(endpoint("messages?session=1"));
  for (const { req, res } of [await requests.next(), await requests.next()]) {
    expect(req).toMatchObject({ url: "/messages?session=1", headers: { authorization: "Bearer token" } });
    res.writeHead(202).end("Accepted");
  }
  expect(await posted).toBeUndefined();
  stream.write(event(answer(1)));
  expect(await messages.next()).toMatchObject({ stream: undefined, message: { id: "1" } });
  expect(requests.all.map(({ body }) => body).sort()).toEqual(["", call(1), note()]);
  expect(transport.hasSession).toBe(true);
});

test.each([
  [401, { "www-authenticate": "Bearer" }, { kind: "unauthorized", challenge: "Bearer" }],
  [429, { "retry-after": "2" }, { kind: "http", status: 429, retryAfterMs: 2_000 }],
  [200, { "content-type": "text/html" }, { kind: "protocol" }],
  [200, SSE, { kind: "stream-closed" }],
])("a GET that brings %i %j and no endpoint ends the transport with nothing sent", async (status, headers, fault) => {
  const { transport, requests, ends } = await pair(openSse);
  transport.request(1, call(1));
  const posted = transport.post(note());
  (await requests.next()).res.writeHead(status, headers).end();
  expect(await ends.next()).toMatchObject({ fault, unsent: [1] });
  expect(await posted).toMatchObject(fault);
});

test("a server that is down ends the transport as unreachable", async () => {
  const { url, stop } = await peer();
  stop();
  expect((await connect(openSse, url).ends.next()).fault).toMatchObject({ kind: "unreachable", code: "ECONNREFUSED" });
});

test("an endpoint on another origin is sent nothing", async () => {
  const other = await peer();
  const { transport, requests, ends } = await pair(openSse);
  transport.request(1, call(1));
  (await requests.next()).res.writeHead(200, SSE).write(endpoint(other.url));
  expect(await ends.next()).toMatchObject({ fault: { kind: "protocol" }, unsent: [1] });
  expect(other.sockets.size).toBe(0);
});

test.each([
  ["ends", ""],
  ["names a new endpoint", endpoint("/messages?session=2")],
])("a stream that %s ends the transport once, after its messages, and is not reopened", async (_, last) => {
  const { transport, requests, stream, ends, messages, failures, clock } = await opened();
  transport.request(1, call(1));
  await requests.next();
  stream.end(event(note()) + last);
  expect(await ends.next()).toMatchObject({ fault: { kind: "stream-closed" }, unsent: [] });
  expect([messages.all.length, ends.all.length, failures.all.length, clock.pending]).toEqual([1, 1, 0, 0]);
});

test("a request is forgotten once it is answered, even with its id as a string", async () => {
  const { transport, requests, stream, messages, failures } = await opened();
  transport.request(1, call(1));
  await requests.next();
  // A request that was still held would be failed by the second event.
  stream.write(event('{"jsonrpc":"2.0","id":"1","result":{}}') + event('{"jsonrpc":"2.0","id":1,"result":NaN}'));
  stream.write(event(note()));
  await messages.next();
  await messages.next();
  expect(failures.all).toEqual([]);
});

test("a refused POST fails only its request", async () => {
  const { transport, requests, failures, ends } = await opened();
  transport.request(1, call(1));
  (await requests.next()).res.writeHead(404).end();
  expect(await failures.next()).toMatchObject({ id: 1, status: 404, delivery: "rejected" });
  expect(ends.all).toEqual([]);
});

test.each([
  ["oversized", answer(1, { text: "x".repeat(2_000) }), "too-large"],
  ["oversized, with its id last,", `{"result":{"text":"${"x".repeat(2_000)}"},"jsonrpc":"2.0","id":1}`, "too-large"],
  ["malformed", '{"jsonrpc":"2.0","id":1,"result":{"n":NaN}}', "protocol"],
])("an answer that is %s fails only its request", async (_, data, kind) => {
  const { transport, requests, stream, failures, messages } = await opened({ maxMessageSize: 1_024 });
  transport.request(1, call(1));
  (await requests.next()).res.writeHead(202).end();
  stream.write(event(data) + event(note()));
  expect(await failures.next()).toMatchObject({ id: 1, delivery: "unknown", fault: { kind } });
  expect((await messages.next()).message.kind).toBe("notification");
});

test("a close lets a post through, is no fault, and leaves no socket", async () => {
  const { transport, requests, ends, sockets } = await opened();
  const posted = transport.post(note());
  const closed = transport.close(true);
  (await requests.next()).res.writeHead(202).end();
  await closed;
  expect(await posted).toBeUndefined();
  await expect.poll(() => sockets.size).toBe(0);
  expect(ends.all).toEqual([]);
});
