// A tiny MCP server on stdio for the examples, with no dependencies. One of its tools crashes it.
import { createInterface } from "node:readline";

const send = (message) => console.log(JSON.stringify({ jsonrpc: "2.0", ...message }));
const pendingRequests = new Map();

function ask(method, params) {
  const id = `request-${pendingRequests.size}`;
  send({ id, method, params });
  return new Promise((resolve) => pendingRequests.set(id, resolve));
}

const tools = {
  add: ({ a, b }) => a + b,
  crash() {
    console.error("Out of cheese");
    process.exit(3);
  },
  async greet() {
    const requestedSchema = { type: "object", properties: { name: { type: "string" } } };
    const answer = await ask("elicitation/create", { message: "What is your name?", requestedSchema });
    return `Hello, ${answer?.content?.name ?? "stranger"}`;
  },
};

const methods = {
  initialize: () => ({
    protocolVersion: "2025-11-25",
    capabilities: { tools: {} },
    serverInfo: { name: "example", version: "1.0.0" },
  }),
  ping: () => ({}),
  "tools/list": () => ({ tools: Object.keys(tools).map((name) => ({ name, inputSchema: { type: "object" } })) }),
  async "tools/call"({ name, arguments: args = {} }) {
    const known = Object.hasOwn(tools, name);
    const text = known ? String(await tools[name](args)) : `There is no tool named ${name}`;
    return { content: [{ type: "text", text }], isError: !known };
  },
};

createInterface({ input: process.stdin }).on("line", async (line) => {
  const { id, method, params, result } = JSON.parse(line);
  if (id === undefined) return;
  if (method === undefined) pendingRequests.get(id)?.(result);
  else if (Object.hasOwn(methods, method)) send({ id, result: await methods[method](params) });
  else send({ id, error: { code: -32601, message: "Method not found" } });
});
