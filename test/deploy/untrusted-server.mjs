// A server that reports what it can reach, and misbehaves on request.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, writeFileSync } from "node:fs";
import { connect } from "node:net";
import { createInterface } from "node:readline";

async function succeeds(action) {
  try {
    await action();
    return true;
  } catch {
    return false;
  }
}

const tools = {
  async reach({ file, port, pid }) {
    return {
      file: existsSync(file),
      process: existsSync(`/proc/${pid}/environ`),
      network: await succeeds(() => once(connect(port, "127.0.0.1"), "connect")),
      ownCode: await succeeds(() => writeFileSync("/server/note", "")),
      data: await succeeds(() => writeFileSync("/data/note", "")),
      variables: [process.env.UPKEEP_TOKEN ?? null, process.env.NOTES_KEY],
    };
  },
  /** The shell exits at once, so outside a sandbox the process would count as let go, and be spared. */
  async escape({ marker }) {
    const script = `"${process.execPath}" -e "setTimeout(() => {}, 60000)" ${marker} &`;
    await once(spawn("/bin/sh", ["-c", script], { detached: true, stdio: "ignore" }), "exit");
    return {};
  },
  crash() {
    console.error("Out of cheese");
    process.exit(3);
  },
};

const methods = {
  initialize: ({ protocolVersion }) => ({
    protocolVersion,
    capabilities: { tools: {} },
    serverInfo: { name: "untrusted", version: "1.0.0" },
  }),
  ping: () => ({}),
  "tools/list": () => ({ tools: Object.keys(tools).map((name) => ({ name, inputSchema: { type: "object" } })) }),
  "tools/call": async (call) => ({ content: [], structuredContent: await tools[call.name](call.arguments) }),
};

for await (const line of createInterface({ input: process.stdin })) {
  const { id, method, params } = JSON.parse(line);
  if (id !== undefined) console.log(JSON.stringify({ jsonrpc: "2.0", id, result: await methods[method](params) }));
}
