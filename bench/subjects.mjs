// A subject is a gateway: `spawn(server)` puts it in front of one server, and says how to reach it.
import { setTimeout as delay } from "node:timers/promises";
import { fixture } from "./servers.mjs";
import { connections, HttpClient } from "./support/client.mjs";
import { openSse } from "./support/matched-clients.mjs";
import { freePort, isRunning, startNode, stop } from "./support/processes.mjs";
import { spawnUpkeep } from "./support/upkeep.mjs";

const START_LIMIT_MS = 30_000;
const POLL_MS = 5;

/** For upkeep's process alone, such as `--cpu-prof`. */
export const NODE_ARGS = process.env.BENCH_NODE_ARGS?.split(/\s+/).filter(Boolean) ?? [];

export const UPKEEP = {
  name: "upkeep",
  eras: ["legacy", "modern"],
  transports: ["stdio", "http"],
  prefix: "bench__",
  spawn: (server) => spawnUpkeep({ mcpServers: { bench: server } }, { nodeArgs: NODE_ARGS }),
};

export const RELAY = {
  name: "relay",
  eras: ["legacy", "modern"],
  transports: ["stdio", "http"],
  spawn: ({ url, command, args }) =>
    spawnOnPort((port) => [fixture("relay.mjs"), port, ...(url ? [url] : [command, ...args])]),
};

export async function spawnOnPort(argsFor, env) {
  const port = await freePort();
  const args = argsFor(String(port));
  const spawnedAt = performance.now();
  return { port, spawnedAt, child: startNode(args, { env }) };
}

export function resultOf({ result, error }) {
  if (error) throw new Error(`Error ${error.code}: ${error.message}`);
  return result;
}

/** Starts a subject and resolves once it has answered a call, which is what `startMs` times. */
export async function launch(subject, server, era = "legacy") {
  const { name, prefix = "" } = subject;
  const spawned = await subject.spawn(server);
  const { child, port, headers, spawnedAt } = spawned;
  const pool = connections(port);
  let client;
  const call = async (tool, args) =>
    resultOf(await client.request("tools/call", { name: prefix + tool, arguments: args }));
  const close = () => Promise.all([pool.destroy(), stop(child)]);

  for (;;) {
    try {
      client ??= await (subject.sse
        ? openSse(pool, "/mcp")
        : new HttpClient(pool, { path: "/mcp", era, headers }).open());
      if ((await call("echo", { text: "up" })).content[0].text !== "up") throw new Error("The echo failed");
      const startMs = performance.now() - spawnedAt;
      return { ...spawned, name, startMs, call, echo: (text) => call("echo", { text }), close };
    } catch (error) {
      if (!isRunning(child) || performance.now() - spawnedAt > START_LIMIT_MS) {
        throw new Error(`${name} did not start: ${error.message}\n${child.stderrTail}`);
      }
      await delay(POLL_MS);
    }
  }
}

/** Runs `use` with all the subjects up at once. */
export async function withLaunched(subjects, server, era, use) {
  const launched = [];
  try {
    for (const subject of subjects) launched.push(await launch(subject, server, era));
    return await use(launched);
  } finally {
    await Promise.all(launched.map(({ close }) => close()));
  }
}
