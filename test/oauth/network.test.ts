import { readFileSync } from "node:fs";
import { createServer as createTlsServer } from "node:https";
import { fileURLToPath } from "node:url";
import { expect, test } from "vitest";
import { proxyFor } from "../../src/transports/http/proxy.ts";
import { respond } from "../fixtures/behaviour.mjs";
import { failureOf, textOf } from "../library/support.ts";
import { listen } from "../support/http-peer.ts";
import { scratchFolder } from "../support/scratch.ts";
import { scriptedHttp } from "../support/scripted.ts";
import { protectedServer } from "./provider.ts";
import { useProxy } from "./proxy.ts";
import { callTool, host, leaveTokens, stubEnv } from "./support.ts";

const [cert, key] = ["cert", "key"].map((name) =>
  fileURLToPath(new URL(`../fixtures/tls/${name}.pem`, import.meta.url)),
);

/** A modern server behind TLS. It is its own authorization server, for the client credentials grant. */
async function secureServer(options = {}) {
  const server = createTlsServer(
    { cert: readFileSync(cert), key: readFileSync(key), ...options },
    async (request, response) => {
      const reply = (body) => response.writeHead(200, { "content-type": "application/json" }).end(JSON.stringify(body));
      const body = Buffer.concat(await request.toArray()).toString();
      if (request.url === "/token") return reply({ access_token: "granted", token_type: "Bearer" });
      if (request.url === "/.well-known/oauth-authorization-server") {
        const endpoints = { authorization_endpoint: `${issuer}/authorize`, token_endpoint: `${issuer}/token` };
        return reply({ issuer, ...endpoints, response_types_supported: [] });
      }
      if (request.headers.authorization !== "Bearer granted") return response.writeHead(401).end();
      return reply(await respond(JSON.parse(body), { era: "modern" }, { notify() {} }));
    },
  );
  const issuer = `https://127.0.0.1:${(await listen(server)).port}`;
  const oauth = { grant: "client_credentials", clientId: "machine", clientSecret: "secret" };
  return (settings) => host({ url: `${issuer}/mcp`, home: scratchFolder() }, { oauth, maxFailures: 1, ...settings });
}

test("a private CA and a client certificate serve MCP and OAuth alike, and the TLS code is the cause", async () => {
  const reach = await secureServer({ requestCert: true, ca: readFileSync(cert) });
  expect(await textOf(callTool(reach({ ca: cert, cert, key })))).toBe("hi");
  expect((await failureOf(callTool(reach({})))).fault).toMatchObject({
    kind: "tls",
    code: "DEPTH_ZERO_SELF_SIGNED_CERT",
  });
  expect((await failureOf(callTool(reach({ ca: cert })))).fault).toMatchObject({
    kind: "tls",
    code: "ERR_SSL_TLSV13_ALERT_CERTIFICATE_REQUIRED",
  });
});

test("TLS is checked end to end through a proxy", async () => {
  const [reach, proxy] = await Promise.all([secureServer(), useProxy()]);
  expect((await failureOf(callTool(reach({})))).fault).toMatchObject({
    kind: "tls",
    code: "DEPTH_ZERO_SELF_SIGNED_CERT",
  });
  expect(proxy.asked).toHaveLength(1);
  expect(await textOf(callTool(reach({ ca: cert })))).toBe("hi");
});

test("calls and refreshes go through the proxy, with its login, and leave no socket", async () => {
  const server = await protectedServer();
  await server.logIn();
  leaveTokens(server.home, -1);
  const proxy = await useProxy("me:p%40ss@");
  const library = host(server);
  expect(await textOf(callTool(library))).toBe("hi");
  const login = `Basic ${btoa("me:p@ss")}`;
  for (const url of [server.url, server.provider.issuer])
    expect(proxy.asked).toContainEqual({ url: new URL(url).host, login });
  await library.close();
  await expect.poll(() => proxy.sockets.size).toBe(0);
});

test.each([
  ["refuses", (proxy) => Object.assign(proxy, { refusal: 502 }), "PROXY_502"],
  ["is down", (proxy) => proxy.stop(), "ECONNREFUSED"],
  ["is of another kind", () => stubEnv({ http_proxy: "socks5://me:hunter2@127.0.0.1" }), "PROXY_INVALID"],
])("where the proxy %s, it is named, and the call was not sent", async (_, breakProxy, code) => {
  const [server, proxy] = await Promise.all([scriptedHttp(), useProxy("me:hunter2@")]);
  breakProxy(proxy);
  const failure = await failureOf(callTool(host({ ...server.entry, home: scratchFolder() }, { maxFailures: 1 })));
  expect(failure).toMatchObject({ delivery: "not-sent", fault: { kind: "unreachable", code } });
  expect(failure.message).toContain("http_proxy");
  expect(failure.message).not.toContain("hunter2");
  expect(server.journal()).toEqual([]);
});

test("a call on a live connection is not sent if the proxy refuses its tunnel", async () => {
  const closeEach = (_, response) => void response.setHeader("connection", "close");
  const [server, proxy] = await Promise.all([scriptedHttp({ intercept: closeEach }), useProxy()]);
  const library = host({ ...server.entry, home: scratchFolder() }, { maxFailures: 1 });
  await callTool(library);
  proxy.refusal = 503;
  expect((await failureOf(callTool(library, "write", { tag: "once" }))).delivery).toBe("not-sent");
  expect(server.runs("once")).toEqual([]);
});

test.each([
  ["https://a.example", "", true],
  ["http://a.example", "", false],
  ["https://127.0.0.1", "", false],
  ["https://localhost", "<-loopback>", true],
  ["https://a.example", "*", false],
  ["https://b.a.example", "other, .A.example", false],
  ["https://ba.example", "a.example", true],
  ["https://a.example", "a.example:443", false],
  ["https://a.example:8443", "a.example:443", true],
  ["https://192.0.2.7", "192.0.2.0/24", false],
  ["https://192.0.2.7", "198.51.100.0/24,2.7,192.0.2.0/99", true],
  ["https://[2001:db8::1]", "2001:db8::1", false],
])("with HTTPS_PROXY alone, %s under NO_PROXY=%s is proxied: %s", (url, NO_PROXY, isProxied) => {
  const proxy = proxyFor(new URL(url), { HTTPS_PROXY: "proxy.example:3128", NO_PROXY });
  expect(proxy?.url.href).toBe(isProxied ? "http://proxy.example:3128/" : undefined);
});
