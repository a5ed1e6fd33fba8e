// An MCP server that starts other programs. With STUBBORN set, it ignores the end of its stdin.
import { spawn, spawnSync } from "node:child_process";
import { createInterface } from "node:readline";
import { fileURLToPath } from "node:url";
import { witness } from "./witness.mjs";

const IDLE = fileURLToPath(new URL("idle.mjs", import.meta.url));
const held = [];

const tools = {
  describe: () => ({
    args: process.argv.slice(2),
    file: IDLE,
    secret: process.env.SECRET,
  }),
  // Node ends its other children by itself when it exits.
  detach({ role, program = process.execPath, flags = [] }) {
    spawn(program, [IDLE, role, ...flags], { detached: true, stdio: "ignore" }).unref();
  },
  start({ role }) {
    spawnSync(`start "" /b "${process.execPath}" "${IDLE}" ${role}`, { shell: true, stdio: "ignore" });
  },
  grow: ({ bytes }) => held.push(Buffer.alloc(bytes, 1)),
  crash: () => process.exit(3),
};

const methods = {
  initialize: () => ({
    protocolVersion: "2025-11-25",
    capabilities: { tools: {} },
    serverInfo: { name: "fixture", version: "1.0.0" },
  }),
  ping: () => ({}),
  "tools/list": () => ({ tools: Object.keys(tools).map((name) => ({ name, inputSchema: { type: "object" } })) }),
  "tools/call": ({ name, arguments: input }) => ({
    content: [{ type: "text", text: JSON.stringify(tools[name](input) ?? null) }],
  }),
};

witness("server");
for await (const line of createInterface({ input: process.stdin })) {
  const { id, method, params } = JSON.parse(line);
  if (id === undefined) continue;
  const answer = methods[method] ? { result: methods[method](params) } : { error: { code: -32601, message: method } };
  console.log(JSON.stringify({ jsonrpc: "2.0", id, ...answer }));
}
if (!process.env.STUBBORN) process.exit();
