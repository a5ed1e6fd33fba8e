#!/usr/bin/env node
// The registry fills in the words in capitals.
const [fault, version] = ["FAULT", "VERSION"];
const dependency = require("demo-dep");

if (fault === "exit") throw new Error("the release is broken");

const { argv, env, ppid } = process;
const seen = { version, dependency, file: __filename, args: argv.slice(2), cwd: process.cwd(), env, ppid };
const results = {
  initialize: { protocolVersion: "2025-06-18", capabilities: { tools: {} }, serverInfo: { name: "demo", version } },
  "tools/list": { tools: [{ name: "about", inputSchema: require("./schema.json") }] },
  "tools/call": { content: [{ type: "text", text: JSON.stringify(seen) }] },
  ping: {},
};

require("node:readline")
  .createInterface({ input: process.stdin })
  .on("line", (line) => {
    const { id, method } = JSON.parse(line);
    if (id === undefined) return;
    const result = results[method];
    const answer = result ? { result } : { error: { code: -32601, message: "Not here" } };
    console.log(JSON.stringify({ jsonrpc: "2.0", id, ...answer }));
  });
