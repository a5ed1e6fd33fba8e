import { once } from "node:events";
import { createServer } from "node:http";
import { connect } from "node:net";
import { expect, onTestFinished, test } from "vitest";
import { Quota } from "../../src/base/quota.ts";
import { readBody } from "../../src/gateway/wire/http/body.ts";

const MAX_SIZE = 8;
const CHUNKED = "transfer-encoding: chunked";

/** Sends a request's head and the start of its body in one write, and resolves once the server has the request. */
async function begin(header, start, quota = new Quota(1_000)) {
  const outcomes = [];
  const server = createServer((request) =>
    readBody(request, MAX_SIZE, quota, {
      read: (body) => outcomes.push(body.toString()),
      refused: (status) => outcomes.push(status),
    }),
  );
  await once(server.listen(0, "127.0.0.1"), "listening");
  const socket = connect(server.address().port, "127.0.0.1").on("error", () => {});
  onTestFinished(() => server.close().closeAllConnections());
  socket.write(`POST / HTTP/1.1\r\nhost: a\r\n${header}\r\n\r\n${start}`);
  const [request] = await once(server, "request");
  return { socket, request, outcomes, quota };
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
  const { outcomes } = await begin("content-length: 4", "abcd", new Quota(3));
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
