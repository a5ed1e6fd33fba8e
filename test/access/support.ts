import { text } from "node:stream/consumers";
import { expect } from "vitest";
import { createToken, revokeToken } from "../../src/auth/named-tokens.ts";
import { fileStore } from "../../src/store/files.ts";
import { start, TOKEN, tool } from "../gateway/harness.ts";
import { answer, JSON_TYPE, serve } from "../support/http-peer.ts";
import { scratchFolder } from "../support/scratch.ts";

export const bearer = (token) => ({ authorization: `Bearer ${token}` });
export const reader = (name, more) => tool(name, { annotations: { readOnlyHint: true }, ...more });
export const RELIST = { notify: [["notifications/tools/list_changed"]] };

/** A gateway with a store. Its tokens are edited through another, as a command would. */
export async function startWithStore(servers, { home = scratchFolder(), ...settings } = {}) {
  const upkeep = await start(servers, { store: fileStore(home), ...settings });
  const store = fileStore(home);
  return {
    ...upkeep,
    home,
    store,
    /** `allow` holds "SERVER" or "SERVER:TOOL". */
    token(name, allow = [], { values, ...options } = {}) {
      const allowances = allow.map((text) => text.split(":")).map(([server, tool]) => ({ server, tool }));
      return createToken(
        store,
        {
          name,
          allow: allowances,
          monitor: false,
          readOnly: false,
          createdAt: "",
          ...options,
        },
        values,
      );
    },
    revoke: (name) => revokeToken(store, name),
    api: (path, { token = TOKEN, ...init } = {}) =>
      fetch(`${upkeep.listener.url}/api${path}`, { headers: bearer(token), ...init }),
    holds: (name, tools) => expect.poll(() => upkeep.status(name).catalog.held).toEqual(tools),
  };
}

/** A remote server whose tool says which key it was called with. Its refusal of a key with "bad" in it quotes the key. */
export async function keyedServer() {
  const requests = [];
  const { url, stop } = await serve(async (request, response) => {
    const { authorization: key = "bad" } = request.headers;
    const { id, method, params } = JSON.parse((await text(request)) || "{}");
    requests.push(request.headers);
    if (key.includes("bad")) return response.writeHead(401).end(`No such key: ${key}`);
    if (request.method !== "POST") return response.writeHead(405).end();
    if (id === undefined) return response.writeHead(202).end();
    if (method === "server/discover") return response.writeHead(400).end();
    if (key.includes("busy") && method === "tools/call") return response.writeHead(429, { "retry-after": 600 }).end();
    const results = {
      initialize: { ...params, capabilities: { tools: {} }, serverInfo: { name: "keyed", version: "1" } },
      "tools/list": { tools: [tool("whoami")] },
      "tools/call": { content: [{ type: "text", text: key }] },
    };
    response.writeHead(200, JSON_TYPE).end(answer(id, results[method]));
  });
  return { url, stop, requests };
}
