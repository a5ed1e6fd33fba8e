import { randomUUID } from "node:crypto";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { eventually, freePort, isRunning, scratchFolder, startNode } from "./processes.mjs";

export const UPKEEP_BIN = fileURLToPath(new URL("../../dist/cli/main.js", import.meta.url));

export function configFile(config) {
  const file = join(scratchFolder(), "config.json");
  writeFileSync(file, JSON.stringify(config));
  return file;
}

/** Spawns the built `upkeep serve`, with auth on and an empty home, and does not wait for it to listen. */
export async function spawnUpkeep(config, { nodeArgs = [], stdio } = {}) {
  const port = await freePort();
  const token = randomUUID();
  const args = [...nodeArgs, UPKEEP_BIN, "serve", "--config", configFile(config), "--port", String(port)];
  const env = { UPKEEP_HOME: scratchFolder(), UPKEEP_TOKEN: token };
  const spawnedAt = performance.now();
  const child = startNode(args, { env, stdio });
  return { child, port, spawnedAt, home: env.UPKEEP_HOME, headers: { authorization: `Bearer ${token}` } };
}

export async function statuses({ port, headers }) {
  const response = await fetch(`http://127.0.0.1:${port}/api/servers`, {
    headers: { ...headers, connection: "close" },
    signal: AbortSignal.timeout(10_000),
  });
  return (await response.json()).servers;
}

/** Waits for every instance of every server. */
export async function allReady(upkeep, limitMs = 30_000) {
  let late = "upkeep did not answer";
  const check = async () => {
    if (!isRunning(upkeep.child)) throw new Error(`upkeep exited: ${upkeep.child.stderrTail}`);
    const servers = await statuses(upkeep).catch(() => undefined);
    if (!servers) return false;
    const down = servers.find(({ instances }) => instances.some(({ state }) => state !== "ready"));
    late = JSON.stringify(down);
    return !down;
  };
  if (!(await eventually(check, limitMs, 100))) throw new Error(`Not ready after ${limitMs} ms: ${late}`);
}
