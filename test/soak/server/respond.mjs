import { setTimeout as delay } from "node:timers/promises";

const capabilities = { tools: {} };
const tools = [
  { name: "read", inputSchema: { type: "object" }, annotations: { readOnlyHint: true } },
  { name: "write", inputSchema: { type: "object" } },
  { name: "large", inputSchema: { type: "object" } },
];
const says = (text) => ({ content: [{ type: "text", text }] });

export function responder({ name: server, era }, note) {
  async function callTool({ name, arguments: { call, ms, size }, _meta }, notify) {
    note(name, call);
    if (name === "large") return says("x".repeat(size));
    const signature = `${server} ${call}`;
    if (_meta?.progressToken !== undefined) {
      const params = { progressToken: _meta.progressToken, progress: 1, message: signature };
      notify({ jsonrpc: "2.0", method: "notifications/progress", params });
    }
    if (ms) await delay(ms);
    return says(signature);
  }

  const openings = {
    modern: { "server/discover": () => ({ supportedVersions: ["2026-07-28"], capabilities }) },
    legacy: {
      initialize: () => ({ protocolVersion: "2025-11-25", capabilities, serverInfo: { name: server, version: "1" } }),
      ping: () => ({}),
    },
  };
  const methods = { ...openings[era], "tools/list": () => ({ tools }), "tools/call": callTool };

  return async ({ id, method, params }, notify) => {
    if (!methods[method]) return { jsonrpc: "2.0", id, error: { code: -32601, message: "No such method" } };
    const result = await methods[method](params, notify);
    return { jsonrpc: "2.0", id, result: era === "modern" ? { resultType: "complete", ...result } : result };
  };
}
