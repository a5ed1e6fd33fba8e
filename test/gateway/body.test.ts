import { once } from "node:events";
import { createServer } from "node:http";
import { connect } from "node:net";
import { expect, onTestFinished, test } from "vitest";
import { Quota } from "../../src/base/quota.ts";
import { readBody } from "../../src/gateway/wire/http/body.ts";

const MAX_SIZE = 8;
const CHUNKED = "transfer-encoding: chunked";

const headWith = (header) => `POST / HTTP/1.1\r\nhost: a\r\n${header}\r\n\r\n`;

/** Sends a request's head and the start of its body in one write, and resolves once the server has the request. */
async function begin(header, start, { quota = new Quota(1_000), readsAtOnce = true } = {}) {
  const outcomes = [];
  const read = (request) =>
    readBody(request, MAX_SIZE, quota, {
      read: (body) => outcomes.push(body.toString()),
      refused: (status) => outcomes.push(status),
    });
  const server = createServer((request) => readsAtOnce && read(request));
  await once(server.listen(0, "127.0.0.1"), "listening");
  const socket = connect(server.address().port, "127.0.0.1").on("error", () => {});
  onTestFinished(() => server.close().closeAllConnections());
  socket.write(headWith(header) + start);
  const [request] = await once(server, "request");
  return { socket, request, outcomes, quota, read };
}

test.each([
  ["with its headers", "content-length: 4", "abcd", "abcd"],
  ["empty", "content-length: 0", "", ""],
  ["in chunks", CHUNKED, "2\r\nab\r\n2\r\ncd\r\n0\r\n\r\n", "abcd"],
  ["in chunks that pass the limit", CHUNKED, "5\r\nabcde\r\n5\r\nabcde\r\n0\r\n\r\n", 413],
])("a body that arrives %s, all at once", async (_, header, body, outcome) => {
  const { outcomes } = await begin(header, body);
  await expect.poll(() => outcomes).toEqual([outcome]);
});

test("a whole body is refused while the quota is used up", async () => {
  const { outcomes } = await begin("content-length: 4", "abcd", { quota: new Quota(3) });
  await expect.poll(() => outcomes).toEqual([503]);
});

test("a body that arrives in parts holds its share of the quota until it ends", async () => {
  const { socket, outcomes, quota } = await begin("content-length: 4", "ab");
  await expect.poll(() => quota.has(quota.limit)).toBe(false);
  socket.write("cd");
  await expect.poll(() => outcomes).toEqual(["abcd"]);
  expect(quota.has(quota.limit)).toBe(true);
});

test("a body that is cut off is not passed on, and gives its share back", async () => {
  const { socket, outcomes, quota } = await begin("content-length: 4", "ab");
  await expect.poll(() => quota.has(quota.limit)).toBe(false);
  socket.destroy();
  await expect.poll(() => quota.has(quota.limit)).toBe(true);
  expect(outcomes).toEqual([]);
});

test("a whole body does not overtake the end of the one before it on its connection", async () => {
  const { socket, outcomes, quota } = await begin("content-length: 4", "ab");
  await expect.poll(() => quota.has(quota.limit)).toBe(false);
  socket.write(`cd${headWith("content-length: 4")}efgh`);
  await expect.poll(() => outcomes).toEqual(["abcd", "efgh"]);
});

test("a body whose client left while its token was being checked is not passed on", async () => {
  const { socket, request, outcomes, read } = await begin("content-length: 4", "abcd", { readsAtOnce: false });
  socket.destroy();
  await new Promise((resolve) => request.on("close", resolve));
  read(request);
  await new Promise(setImmediate);
  expect(outcomes).toEqual([]);
});
