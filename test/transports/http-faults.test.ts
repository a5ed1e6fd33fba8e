import { readFileSync } from "node:fs";
import type { RequestListener, ServerResponse } from "node:http";
import { createServer as createTlsServer } from "node:https";
import { createServer as createTcpServer } from "node:net";
import { describe, expect, test } from "vitest";
import { redactor } from "../../src/base/redact.ts";
import { openStreamable } from "../../src/transports/http/streamable.ts";
import { answer, call, connect, event, JSON_TYPE, listen, note, pair, peer, SSE } from "../support/http-peer.ts";

const pem = (name: string) => readFileSync(new URL(`../fixtures/tls/${name}.pem`, import.meta.url), "utf8");

/** A server with the self-signed certificate, and a transport that trusts it. */
async function securePair(listener: RequestListener) {
  const { url, sockets } = await listen(createTlsServer({ key: pem("key"), cert: pem("cert") }, listener));
  const trusting: typeof openStreamable = (launch, ...rest) =>
    openStreamable({ ...launch, tls: { ca: pem("cert") } }, ...rest);
  const secureUrl = url.replace("http", "https");
  return { url: secureUrl, sockets, ...connect(trusting, secureUrl) };
}

describe("the network", () => {
  test("a refused connection is unreachable and not sent, and open responses go on", async () => {
    const { transport, requests, server, failures, messages, ends } = await pair(openStreamable);
    transport.request(1, call(1));
    const { res } = await requests.next();
    server.close();
    transport.request(2, call(2));
    const failure = await failures.next();
    expect(failure).toMatchObject({
      id: 2,
      delivery: "not-sent",
      fault: { kind: "unreachable", code: "ECONNREFUSED" },
    });
    expect(failure.fault.error).toBeInstanceOf(Error);
    expect(failure.fault.message).not.toContain("hunter2");
    res.end(answer(1));
    expect((await messages.next()).stream).toBe(1);
    expect(ends.all).toEqual([]);
  });

  test("a self-signed certificate is a TLS fault with its code", async () => {
    const { url } = await listen(createTlsServer({ key: pem("key"), cert: pem("cert") }));
    const { transport, failures } = connect(openStreamable, url.replace("http", "https"));
    transport.request(1, call(1));
    const fault = { kind: "tls", code: "DEPTH_ZERO_SELF_SIGNED_CERT" };
    expect(await failures.next()).toMatchObject({ delivery: "not-sent", fault });
  });

  test.each([
    ["a damaged record", Buffer.concat([Buffer.of(23, 3, 3, 0, 32), Buffer.alloc(32)])],
    ["plain text", Buffer.from("HTTP/1.1 502 Bad Gateway\r\n\r\n")],
  ])("%s on an open TLS socket cuts only that socket", async (_, bytes) => {
    const { transport, failures, sockets } = await securePair(() => {
      // The bytes are written below TLS, as a faulty middlebox would write them.
      for (const socket of sockets) socket.write(bytes);
    });
    transport.request(1, call(1));
    const fault = { kind: "stream-closed", code: expect.stringMatching(/^ERR_SSL_/) };
    expect(await failures.next()).toMatchObject({ delivery: "unknown", fault });
  });

  test("a close ends a socket that is still in its TLS handshake", async () => {
    const { url, sockets } = await listen(createTcpServer((socket) => socket.resume()));
    const { transport } = connect(openStreamable, url.replace("http", "https"));
    transport.request(1, call(1));
    await expect.poll(() => sockets.size).toBe(1);
    await transport.close(true);
    // The socket must close sooner than the connect timeout would close it.
    await expect.poll(() => sockets.size, { timeout: 8_000 }).toBe(0);
    expect(transport.abandon(1)).toBe(false);
  });

  test.each([
    ["before its response", ""],
    ["in its body", 'HTTP/1.1 200 OK\r\ncontent-length: 99\r\n\r\n{"jsonrpc"'],
    ["in its last body", 'HTTP/1.1 200 OK\r\nconnection: close\r\ncontent-length: 99\r\n\r\n{"jsonrpc"'],
  ])("a request that is cut off %s may have run, and is not sent again", async (_, bytes) => {
    const { transport, requests, failures } = await pair(openStreamable);
    transport.request(1, call(1));
    (await requests.next()).req.socket.end(bytes);
    const fault = { kind: "stream-closed", code: expect.any(String) };
    expect(await failures.next()).toMatchObject({ delivery: "unknown", fault });
    expect(requests.all).toHaveLength(1);
  });

  test("an answer that is not HTTP is a soft fault", async () => {
    const { transport, requests, failures } = await pair(openStreamable);
    transport.request(1, call(1));
    (await requests.next()).req.socket.end("SSH-2.0-OpenSSH\r\n");
    expect(await failures.next()).toMatchObject({ delivery: "unknown", fault: { kind: "protocol" } });
  });

  test("a header that can't be sent fails its request, after the call has returned", async () => {
    const { transport, failures } = await pair(openStreamable);
    transport.request(1, call(1), { "mcp-name": "a\nb" });
    expect(failures.all).toEqual([]);
    expect(await failures.next()).toMatchObject({ delivery: "not-sent", fault: { kind: "protocol" } });
  });
});

describe("refusals", () => {
  const challenge = 'Bearer realm="a", error="invalid_token"';

  test.each([
    [401, { "www-authenticate": challenge }, "rejected", { kind: "unauthorized", challenge }],
    [403, {}, "rejected", { kind: "http", status: 403 }],
    [404, {}, "rejected", { kind: "http", status: 404 }],
    [429, { "retry-after": "7" }, "rejected", { kind: "http", status: 429, retryAfterMs: 7_000 }],
    [400, {}, "unknown", { kind: "http", status: 400 }],
    [503, { "retry-after": "Tue, 01 Jan 2030 00:01:00 GMT" }, "unknown", { kind: "http", retryAfterMs: 60_000 }],
  ])("%i is typed, for requests and posts alike", async (status, headers, delivery, fault) => {
    const { transport, requests, failures } = await pair(openStreamable);
    transport.request(1, call(1));
    const body = '{"jsonrpc":"2.0","id":null,"error":{"code":-32000,"message":"no"}}';
    (await requests.next()).res.writeHead(status, headers).end(body);
    expect(await failures.next()).toMatchObject({ status, delivery, fault, response: { id: "null" } });
    const posted = transport.post(note());
    (await requests.next()).res.writeHead(status, headers).end();
    expect(await posted).toMatchObject(fault);
  });

  test("are quoted on one line, without secrets or the query", async () => {
    const { transport, requests, failures } = await pair(openStreamable, { redact: redactor(["s3cret"]) });
    transport.request(1, call(1));
    const { req, res } = await requests.next();
    res.writeHead(500).end(`Can't POST ${req.url}\nwith s3cret`);
    expect((await failures.next()).fault.message).toMatch(/HTTP 500: Can't POST \/mcp with \[redacted\]$/);
  });

  test.each(["hangs", "is huge", "is cut"])("keep their status when the body %s", async (problem) => {
    const { transport, requests, failures, clock } = await pair(openStreamable);
    transport.request(1, call(1));
    const { req, res } = await requests.next();
    res.writeHead(429, { connection: "close" });
    if (problem === "is huge") res.end("x".repeat(70_000));
    else res.write("x", () => problem === "is cut" && req.socket.destroy());
    if (problem === "hangs") await clock.fire(1_000);
    expect(await failures.next()).toMatchObject({ status: 429, delivery: "rejected" });
  });
});

describe("a success without an answer settles its request", () => {
  test.each([
    ["a web page", 200, { "content-type": "text/html" }, "<h1>Log in</h1>", "protocol"],
    ["nothing", 200, JSON_TYPE, "", "protocol"],
    ["a 202", 202, {}, "", "protocol"],
    ["another's answer", 200, JSON_TYPE, answer(9), "protocol"],
    ["half an event", 200, SSE, 'data: {"jsonrpc"', "stream-closed"],
    ["an oversized body", 200, JSON_TYPE, answer(1, { text: "x".repeat(2_000) }), "too-large"],
    ["an oversized event", 200, SSE, event(answer(1, { text: "x".repeat(2_000) })), "too-large"],
  ])("%s", async (_, status, headers, body, kind) => {
    const { transport, requests, failures } = await pair(openStreamable, { maxMessageSize: 1_024 });
    transport.request(1, call(1));
    (await requests.next()).res.writeHead(status, headers).end(body);
    const failure = await failures.next();
    expect(failure).toMatchObject({ delivery: "unknown", fault: { kind } });
    expect(failure.fault.message.includes("maxMessageSize (1KB)")).toBe(kind === "too-large");
  });

  test.each([
    ["a body", JSON_TYPE, (res: ServerResponse, json: string) => res.end(json)],
    ["a stream that ends", SSE, (res: ServerResponse, json: string) => res.end(event(json, "e1"))],
    ["a stream that stays open", SSE, (res: ServerResponse, json: string) => res.write(event(json))],
  ])("a malformed answer in %s is named as that, and shown", async (_, headers, send) => {
    const { transport, requests, failures, noise, clock } = await pair(openStreamable);
    transport.setProtocolVersion("2025-11-25");
    transport.request(1, call(1));
    send((await requests.next()).res.writeHead(200, headers), '{"jsonrpc":"2.0","id":1,"result":{"n":NaN}}');
    const fault = { kind: "protocol", message: expect.stringContaining("not well-formed") };
    expect(await failures.next()).toMatchObject({ delivery: "unknown", fault });
    expect([noise.all, clock.pending]).toEqual([[expect.stringContaining("NaN")], 0]);
  });

  test("the stream of an HTTP+SSE server that takes any method", async () => {
    const { transport, requests, failures, clock } = await pair(openStreamable);
    transport.request(1, call(1, "initialize"));
    (await requests.next()).res.writeHead(200, SSE).write("event: endpoint\ndata: /messages\n\n");
    await clock.fire(1_000);
    expect((await failures.next()).fault).toMatchObject({ kind: "protocol", hint: expect.stringContaining('"sse"') });
  });

  test("a web page that never ends", async () => {
    const { transport, requests, failures, clock } = await pair(openStreamable);
    transport.request(1, call(1));
    (await requests.next()).res.writeHead(200, { "content-type": "text/html" }).write("<html>");
    await clock.fire(1_000);
    expect((await failures.next()).fault.kind).toBe("protocol");
  });
});

describe("redirects", () => {
  test("307 and 308 are followed within the origin, a few times", async () => {
    const { transport, requests, failures } = await pair(openStreamable);
    transport.request(1, call(1));
    for (let hop = 0; hop <= 5; hop++) {
      const { req, res, body } = await requests.next();
      expect([req.url, body]).toEqual([hop === 0 ? "/mcp?key=hunter2" : `/${hop}`, call(1)]);
      res.writeHead(307 + (hop % 2), { location: `/${hop + 1}` }).end();
    }
    expect((await failures.next()).fault).toMatchObject({ kind: "http", status: 308 });
  });

  test.each([301, 302, 303])("a %i is followed by a GET alone", async (status) => {
    const { transport, requests, failures } = await pair(openStreamable);
    transport.request(1, call(1));
    (await requests.next()).res.writeHead(status, { location: "/moved" }).end();
    expect(await failures.next()).toMatchObject({ status });
    transport.listen();
    (await requests.next()).res.writeHead(status, { location: "/moved" }).end();
    expect((await requests.next()).req).toMatchObject({ method: "GET", url: "/moved" });
  });

  test("a server that is gone after its redirect is unreachable, and has not run the request", async () => {
    const { transport, requests, failures, server } = await pair(openStreamable);
    transport.request(1, call(1));
    const { res } = await requests.next();
    server.close();
    res.writeHead(307, { location: "/mcp/", connection: "close" }).end();
    const fault = { kind: "unreachable", code: "ECONNREFUSED" };
    expect(await failures.next()).toMatchObject({ delivery: "not-sent", fault });
  });

  test("one from https to http on the same host is not followed, and the hint keeps https", async () => {
    const { transport, failures, url } = await securePair((req, res) => {
      res.writeHead(307, { location: `http://${req.headers.host}/mcp/` }).end();
    });
    transport.request(1, call(1));
    expect((await failures.next()).fault).toMatchObject({ status: 307, hint: expect.stringContaining(`${url}/`) });
  });

  test.each([302, 307])("a %i to another origin is not followed, and the hint names it", async (status) => {
    const other = await peer();
    const { transport, requests, failures } = await pair(openStreamable);
    transport.request(1, call(1));
    (await requests.next()).res.writeHead(status, { location: `${other.url}?key=hunter2` }).end();
    const hint = expect.stringContaining(`${other.url}. `);
    expect((await failures.next()).fault).toMatchObject({ kind: "http", status, hint });
    expect(other.sockets.size).toBe(0);
  });
});
