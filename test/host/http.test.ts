import { type IncomingMessage, request } from "node:http";
import { text } from "node:stream/consumers";
import { expect, test } from "vitest";
import { startUpkeep } from "../support/upkeep.ts";

const INITIALIZE = JSON.stringify({
  jsonrpc: "2.0",
  id: 1,
  method: "initialize",
  params: { protocolVersion: "2025-11-25", capabilities: {}, clientInfo: { name: "test", version: "1" } },
});

/** On node:http, since fetch won't send a Host of our choosing. */
async function send(url: string, method: string, extra: Record<string, string> = {}) {
  const headers = { "content-type": "application/json", accept: "application/json, text/event-stream", ...extra };
  const response = await new Promise<IncomingMessage>((resolve, reject) => {
    request(url, { method, headers }, resolve)
      .on("error", reject)
      .end(method === "POST" ? INITIALIZE : undefined);
  });
  return { status: response.statusCode, headers: response.headers, body: await text(response) };
}

test("all but the health routes need the token", async () => {
  const { url, headers } = await startUpkeep({ mcpServers: {} });
  for (const path of ["/mcp", "/mcp/a", "/api/servers", "/api/servers/a/restart", "/other"]) {
    expect((await send(url + path, "POST")).status, path).toBe(401);
    expect((await send(url + path, "POST", { authorization: "Bearer wrong" })).status, path).toBe(401);
  }
  for (const path of ["/mcp", "/mcp/", "/mcp?a=b"]) expect((await send(url + path, "POST", headers)).status).toBe(200);
  for (const path of ["/mcp/%", "/mcpx"]) expect((await send(url + path, "POST", headers)).status).toBe(404);
  for (const path of ["/healthz", "/readyz"]) expect((await send(url + path, "GET")).status).toBe(200);
});

test("--no-auth opens only /mcp", async () => {
  const { url } = await startUpkeep({ mcpServers: {} }, { args: ["--no-auth"] });
  expect((await send(`${url}/mcp`, "POST")).status).toBe(200);
  expect((await send(`${url}/api/servers`, "GET")).status).toBe(401);
  expect((await send(`${url}/mcp`, "POST", { origin: "https://other.example" })).status).toBe(403);
});

test("a foreign Host or Origin is refused, naming the setting that allows it", async () => {
  const allowed = { allowedHosts: ["mcp.example"], allowedOrigins: ["https://app.example/"] };
  const { url, headers } = await startUpkeep({ mcpServers: {}, ...allowed });
  const { port } = new URL(url);
  const post = (extra: Record<string, string>) => send(`${url}/mcp`, "POST", { ...headers, ...extra });

  for (const host of ["other.example", `localhost.other.example:${port}`, "127.0.0.1.other.example"]) {
    expect(await post({ host })).toMatchObject({ status: 403, body: expect.stringContaining("allowedHosts") });
  }
  for (const origin of ["https://other.example", "null", "http://localhost:1", "http://app.example"]) {
    expect(await post({ origin })).toMatchObject({ status: 403, body: expect.stringContaining("allowedOrigins") });
  }
  for (const host of [`localhost:${port}`, `[::1]:${port}`, "MCP.example:443"]) {
    expect((await post({ host })).status, host).toBe(200);
  }
  for (const origin of [url, `http://localhost:${port}`, "https://app.example"]) {
    expect(await post({ origin })).toMatchObject({ status: 200, headers: { "access-control-allow-origin": origin } });
  }
  const preflight = { origin: "https://app.example", "access-control-request-headers": "authorization" };
  expect(await send(`${url}/mcp`, "OPTIONS", preflight)).toMatchObject({
    status: 204,
    headers: { "access-control-allow-headers": "authorization" },
  });
});

test("the API and /mcp/NAME reach servers with odd names", async () => {
  const names = ["a/b c", "100%", "é?#", "constructor"];
  const upkeep = await startUpkeep({ mcpServers: Object.fromEntries(names.map((name) => [name, {}])) });
  for (const name of names) {
    expect(await upkeep.status(name)).toMatchObject({ name, cause: { kind: "config" } });
    expect((await send(`${upkeep.url}/mcp/${encodeURIComponent(name)}`, "POST", upkeep.headers)).status).not.toBe(404);
  }
  expect((await upkeep.api("/servers/none")).status).toBe(404);
  expect((await upkeep.api("/servers/constructor/stop")).status).toBe(405);
  expect(await (await upkeep.api("/servers/constructor/logs")).json()).toEqual({ logs: expect.any(Array) });
});
