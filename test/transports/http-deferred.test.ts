// Servers that accept a request on its POST, and answer it on the GET stream.
import { expect, test } from "vitest";
import { openStreamable } from "../../src/transports/http/streamable.ts";
import { answer, call, event, JSON_TYPE, pair, SSE } from "../support/http-peer.ts";

async function asked(options?) {
  const both = await pair(openStreamable, options);
  const { transport, requests, messages } = both;
  transport.setProtocolVersion("2025-11-25");
  transport.listen();
  const { res: stream } = await requests.next();
  transport.request(1, call(1));
  const { res: post } = await requests.next();
  /** Returns after one round trip, by which time the response has been read. */
  const accept = async (status = 202, headers = {}, body = "") => {
    post.writeHead(status, headers).end(body);
    transport.request(2, call(2));
    (await requests.next()).res.end(answer(2));
    await messages.next();
  };
  return { ...both, stream, post, accept };
}

test.each([
  [202, {}, "Accepted"],
  [202, SSE, ""],
  [204, {}, ""],
  [200, JSON_TYPE, "\n"],
  [200, SSE, ""],
])("after %i %j, the answer is awaited on a stream that is still opening", async (status, headers, body) => {
  const { stream, accept, messages, failures, noise } = await asked();
  await accept(status, headers, body);
  stream.writeHead(200, SSE).write(event(answer(1)));
  expect((await messages.next()).message.id).toBe("1");
  expect([failures.all, noise.all]).toEqual([[], []]);
});

test("the answer may come first, on a mislabelled stream", async () => {
  const { stream, accept, messages, failures } = await asked();
  stream.writeHead(200).write(event(answer(1)));
  expect((await messages.next()).message.id).toBe("1");
  await accept();
  expect(failures.all).toEqual([]);
});

test("the answer may come on the next stream", async () => {
  const { stream, accept, requests, messages, clock } = await asked();
  await accept();
  stream.writeHead(200, SSE).end();
  await clock.fire(100);
  (await requests.next()).res.writeHead(200, SSE).write(event(answer(1)));
  expect((await messages.next()).message.id).toBe("1");
});

test("with no stream on offer, this request and the next fail at once", async () => {
  const { transport, stream, accept, requests, failures } = await asked();
  await accept();
  stream.writeHead(405).end();
  const fault = { kind: "protocol", message: expect.stringMatching(/HTTP 202.*GET stream.*HTTP 405/) };
  expect(await failures.next()).toEqual({ id: 1, delivery: "unknown", fault });
  transport.request(3, call(3));
  (await requests.next()).res.writeHead(202).end();
  expect(await failures.next()).toEqual({ id: 3, delivery: "unknown", fault });
});

test.each([
  [404, [100]],
  [503, [100, 100, 200, 400, 800]],
])("a stream that gets only %i when it is reopened leaves the request unknown", async (status, delays) => {
  const { stream, accept, requests, failures, clock } = await asked();
  await accept();
  stream.writeHead(200, SSE).end();
  for (const delay of delays) {
    await clock.fire(delay);
    (await requests.next()).res.writeHead(status).end();
  }
  const fault = expect.objectContaining({ kind: "stream-closed" });
  expect(await failures.next()).toEqual({ id: 1, delivery: "unknown", fault });
});

test("an empty event stream is given a second", async () => {
  const { stream, accept, failures, clock } = await asked();
  stream.writeHead(200, SSE).flushHeaders();
  await accept(200, SSE);
  await clock.fire(1_000);
  expect(await failures.next()).toMatchObject({ delivery: "unknown", fault: { kind: "stream-closed" } });
});

test.each([
  ["too-large", answer(1, { text: "x".repeat(2_000) })],
  ["protocol", '{"jsonrpc":"2.0","id":"1","result":{"n":NaN}}'],
])("an answer that can't be read is a %s fault", async (kind, data) => {
  const { stream, accept, failures } = await asked({ maxMessageSize: 1_024 });
  await accept();
  stream.writeHead(200, SSE).write(event(data));
  expect(await failures.next()).toMatchObject({ id: 1, delivery: "unknown", fault: { kind } });
});
