import { once } from "node:events";
import zlib, { brotliCompressSync, deflateRawSync, deflateSync, gzipSync } from "node:zlib";
import { expect, test } from "vitest";
import { openSse } from "../../src/transports/http/sse.ts";
import { openStreamable } from "../../src/transports/http/streamable.ts";
import { answer, call, event, JSON_TYPE, note, pair, SSE } from "../support/http-peer.ts";

const CODINGS = [
  ["gzip", gzipSync],
  ["X-GZIP", gzipSync],
  ["deflate", deflateSync],
  ["deflate", deflateRawSync],
  ["br", brotliCompressSync],
  ["deflate, identity, br, gzip", (text) => gzipSync(brotliCompressSync(deflateRawSync(text)))],
  ...(zlib.zstdCompressSync ? [["zstd", zlib.zstdCompressSync]] : []),
];
const coded = (headers, coding = "gzip") => ({ ...headers, "content-encoding": coding });
const unfinished = (text) => gzipSync(text, { finishFlush: zlib.constants.Z_SYNC_FLUSH });
const BOMB = Buffer.concat([gzipSync("data: "), ...Array(2_000).fill(gzipSync("x".repeat(2 ** 22)))]);

async function asked(options?) {
  const both = await pair(openStreamable, options);
  both.transport.request(1, call(1));
  return { ...both, ...(await both.requests.next()) };
}

test.each(CODINGS)("%s is read in answers, event streams and refusals", async (coding, compress) => {
  const { transport, requests, messages, failures, req, res } = await asked();
  const result = { text: "é".repeat(200_000) };
  expect(req.headers["accept-encoding"]).toBe("identity");
  res.writeHead(200, coded(JSON_TYPE, coding)).end(compress(answer(1, result)));
  expect((await messages.next()).result).toEqual(result);
  transport.request(2, call(2));
  const stream = (await requests.next()).res.writeHead(200, coded(SSE, coding));
  for (const byte of compress(event(answer(2)))) stream.write(Buffer.of(byte));
  expect((await messages.next()).stream).toBe(2);
  transport.request(3, call(3));
  (await requests.next()).res.writeHead(503, coded({}, coding)).end(compress("busy"));
  expect((await failures.next()).fault.message).toMatch(/HTTP 503: busy$/);
});

test("an entry may ask for compression", async () => {
  const { transport, requests } = await pair((launch, ...rest) =>
    openStreamable({ ...launch, headers: { "accept-encoding": "gzip" } }, ...rest),
  );
  transport.request(1, call(1));
  expect((await requests.next()).req.headers["accept-encoding"]).toBe("gzip");
});

test.each([
  ["stays open", SSE, () => {}],
  ["is cut", SSE, (res) => res.socket.destroy()],
  ["is cut", JSON_TYPE, (res) => res.socket.destroy()],
  ["ends without its trailer", JSON_TYPE, (res) => res.end()],
])("what has arrived is delivered when the response %s (%j)", async (_, headers, then) => {
  const { res, messages } = await asked();
  res.writeHead(200, coded(headers)).write(unfinished(headers === SSE ? event(answer(1)) : answer(1)), () => then(res));
  expect((await messages.next()).stream).toBe(1);
});

test.each([
  ["not compressed", "gzip", answer(1), /damaged gzip body: incorrect header/],
  ["truncated", "gzip", gzipSync(answer(1)).subarray(0, 30), /damaged gzip body: unexpected end/],
  ["wrongly summed", "gzip", gzipSync(answer(1)).fill(0, gzipSync(answer(1)).length - 8), /damaged gzip body/],
  ["damaged inside", "br, gzip", gzipSync(answer(1)), /damaged br, gzip body/],
  ["stacked too high", Array(6).fill("gzip").join(), "x", /over 5 times/],
  ...(zlib.zstdCompressSync ? [] : [["in zstd", "zstd", "x", /Node 22\.15/]]),
])("a body that is %s is named as that", async (_, coding, body, message) => {
  const { res, failures } = await asked();
  res.writeHead(200, coded(JSON_TYPE, coding)).end(body);
  const fault = { kind: "protocol", message: expect.stringMatching(message) };
  expect(await failures.next()).toMatchObject({ delivery: "unknown", fault });
});

test("a refusal with a damaged body keeps its status", async () => {
  const { res, failures } = await asked();
  res.writeHead(429, coded({})).end("slow down");
  expect(await failures.next()).toMatchObject({ status: 429, delivery: "rejected" });
});

test.each([JSON_TYPE, SSE])("gigabytes in %j are stopped at the limit", async (headers) => {
  const { res, failures } = await asked({ maxMessageSize: 1_024 });
  res.writeHead(200, coded(headers, "gzip, gzip")).end(gzipSync(BOMB));
  expect((await failures.next()).fault.kind).toBe("too-large");
});

test("gigabytes on the GET stream close it", async () => {
  const { transport, requests, messages } = await pair(openStreamable, { maxMessageSize: 1_024 });
  transport.listen();
  const { res } = await requests.next();
  res.writeHead(200, coded(SSE)).write(Buffer.concat([gzipSync(event(note())), BOMB]));
  await once(res, "close");
  expect(messages.all).toHaveLength(1);
});

test("an HTTP+SSE stream is decoded, and ends at gigabytes", async () => {
  const { transport, requests, ends } = await pair(openSse, { maxMessageSize: 1_024 });
  transport.request(1, call(1));
  const { res } = await requests.next();
  res.writeHead(200, coded(SSE)).write(gzipSync("event: endpoint\ndata: /messages\n\n"));
  expect((await requests.next()).req.url).toBe("/messages");
  res.write(BOMB);
  expect((await ends.next()).fault.kind).toBe("too-large");
});
