// An MCP server that crashes when asked to, and then can't start for a while, as if its database had gone away.
import { readFileSync, rmSync, writeFileSync } from "node:fs";
import { createInterface } from "node:readline";
import { setTimeout as delay } from "node:timers/promises";

const OUTAGE_SECONDS = { usual: 10, longest: 30 };
/** Holds the time at which the outage ends. Each upkeep process has its own. */
const outageFile = new URL(`sandbox/.outage-${process.ppid}`, import.meta.url);

function outageEnd() {
  try {
    return Number(readFileSync(outageFile, "utf8"));
  } catch {
    return 0;
  }
}

function die(words) {
  console.error(words);
  process.exit(1);
}

const TOOLS = {
  crash: {
    description: "Crashes this server on purpose. Watch upkeep explain the failure and bring the server back.",
    annotations: { destructiveHint: true },
    properties: {
      seconds: {
        type: "number",
        default: OUTAGE_SECONDS.usual,
        description: "How long it then fails to start, up to 30.",
      },
    },
    run({ seconds = OUTAGE_SECONDS.usual }) {
      writeFileSync(outageFile, String(Date.now() + Math.min(seconds, OUTAGE_SECONDS.longest) * 1_000));
      die("Error: lost the connection to the database (crashed on purpose)");
    },
  },
  roll: {
    description: "Rolls a die, and takes a moment over it.",
    annotations: { readOnlyHint: true },
    properties: { sides: { type: "integer", default: 6 } },
    run: ({ sides = 6 }) => delay(20 + Math.random() * 60, 1 + Math.floor(Math.random() * sides)),
  },
};

const METHODS = {
  initialize: () => ({
    protocolVersion: "2025-11-25",
    capabilities: { tools: {} },
    serverInfo: { name: "crash-me", version: "1.0.0" },
  }),
  ping: () => ({}),
  "tools/list": () => ({
    tools: Object.entries(TOOLS).map(([name, { description, annotations, properties }]) => ({
      name,
      description,
      annotations,
      inputSchema: { type: "object", properties },
    })),
  }),
  async "tools/call"({ name, arguments: args = {} }) {
    const isKnown = Object.hasOwn(TOOLS, name);
    const text = isKnown ? String(await TOOLS[name].run(args)) : `There is no tool named ${name}`;
    return { content: [{ type: "text", text }], isError: !isKnown };
  },
};

if (Date.now() < outageEnd()) die("Error: the database is not accepting connections yet");
rmSync(outageFile, { force: true });
console.error("Connected to the database");

createInterface({ input: process.stdin }).on("line", async (line) => {
  const { id, method, params } = JSON.parse(line);
  if (id === undefined || method === undefined) return;
  const answer = Object.hasOwn(METHODS, method)
    ? { result: await METHODS[method](params) }
    : { error: { code: -32601, message: "Method not found" } };
  console.log(JSON.stringify({ jsonrpc: "2.0", id, ...answer }));
});
