import { get } from "node:http";
import { createParser } from "eventsource-parser";
import { expect, onTestFinished } from "vitest";
import { start, TOKEN } from "../gateway/harness.ts";

const MODERN = "2026-07-28";

export const bearer = (token) => ({ authorization: `Bearer ${token}` });

/** Follows an event stream. `target` is what node:http's `get` takes. */
export async function follow(...target) {
  const response = await new Promise((resolve, reject) => {
    const request = get(...target, resolve).on("error", reject);
    onTestFinished(() => void request.destroy());
  });
  const events = [];
  const parser = createParser({ onEvent: ({ event, data }) => events.push({ event, data: JSON.parse(data) }) });
  response.setEncoding("utf8").on("data", (chunk) => parser.feed(chunk));
  const closed = new Promise((resolve) => response.on("error", () => {}).on("close", resolve));
  const of = (name) => events.filter(({ event }) => event === name).map(({ data }) => data);
  const sees = (name, like = {}) => expect.poll(() => of(name)).toContainEqual(expect.objectContaining(like));
  return { response, events, closed, of, sees };
}

/** One modern request to an MCP endpoint. Resolves to the JSON-RPC response. */
export async function rpc(url, method, params = {}, { client = "a client", meta, headers } = {}) {
  const _meta = {
    "io.modelcontextprotocol/protocolVersion": MODERN,
    "io.modelcontextprotocol/clientInfo": { name: client, version: "1" },
    "io.modelcontextprotocol/clientCapabilities": {},
    ...meta,
  };
  const name = params.name ?? params.uri;
  const response = await fetch(url, {
    method: "POST",
    headers: {
      "content-type": "application/json",
      accept: "application/json, text/event-stream",
      "mcp-protocol-version": MODERN,
      "mcp-method": method,
      ...(name && { "mcp-name": name }),
      ...headers,
    },
    body: JSON.stringify({ jsonrpc: "2.0", id: 7, method, params: { ...params, _meta } }),
  });
  return response.json();
}

/** upkeep in this process, once its servers are ready, with ways to call it and to ask it. */
export async function observed(servers, settings) {
  const upkeep = await start(servers, settings);
  const { url } = upkeep.listener;
  for (const name of Object.keys(servers)) await upkeep.reaches(name, "ready");
  const ask = (path, { token = TOKEN, ...init } = {}) => fetch(url + path, { headers: bearer(token), ...init });
  return {
    ...upkeep,
    url,
    ask,
    json: async (path, init) => (await ask(path, init)).json(),
    text: async (path, init) => (await ask(path, init)).text(),
    follow: (query = "", token = TOKEN) => follow(`${url}/api/events${query}`, { headers: bearer(token) }),
    call: (server, name, args, options) =>
      rpc(`${url}/mcp/${server}`, "tools/call", { name, arguments: args }, options),
  };
}
