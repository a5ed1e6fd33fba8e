// Starts what a server run points the suite at.
import { once } from "node:events";
import { writeFile } from "node:fs/promises";
import { createServer } from "node:net";
import { join } from "node:path";
import { start } from "./processes.mjs";
import { pathOf, upkeepMain } from "./runs.mjs";

export const TOKEN = "conformance-0123456789abcdef";

async function freePort() {
  const listener = createServer().listen(0, "127.0.0.1");
  await once(listener, "listening");
  const { port } = listener.address();
  await once(listener.close(), "close");
  return port;
}

async function isReady(origin) {
  const response = await fetch(`${origin}/api/servers/fixture`, {
    headers: { authorization: `Bearer ${TOKEN}` },
    signal: AbortSignal.timeout(5_000),
  }).catch(() => undefined);
  return response?.ok && (await response.json()).state === "ready";
}

/** Resolves to the fixture's entry in a config. */
async function startFixture({ era, transport }, processes) {
  const args = [pathOf("fixture/main.mjs"), era, transport];
  if (transport === "stdio") return { command: process.execPath, args };
  const fixture = start(process.execPath, args);
  processes.push(fixture);
  return { url: await fixture.waitFor("the fixture", () => /^(http:\S+)\n/m.exec(fixture.output())?.[1]) };
}

async function startUpkeep(entry, folder, processes) {
  const config = join(folder, "config.json");
  await writeFile(config, JSON.stringify({ mcpServers: { fixture: entry } }));
  const port = await freePort();
  const args = [upkeepMain, "serve", "--config", config, "--port", String(port), "--no-auth"];
  const upkeep = start(process.execPath, args, { UPKEEP_HOME: join(folder, "home"), UPKEEP_TOKEN: TOKEN });
  processes.push(upkeep);
  const origin = `http://127.0.0.1:${port}`;
  await upkeep.waitFor("upkeep to report the fixture ready", () => isReady(origin));
  return `${origin}/mcp/fixture`;
}

/** Calls `use` with the endpoint's URL, then stops everything and leaves what it printed in `folder`. */
export async function withEndpoint({ fixture, direct, folder }, use) {
  const processes = [];
  try {
    const entry = await startFixture(fixture, processes);
    return await use(direct ? entry.url : await startUpkeep(entry, folder, processes));
  } finally {
    for (const started of processes.toReversed()) await started.stop();
    await writeFile(join(folder, "endpoint.log"), processes.map((started) => started.output()).join("\n"));
  }
}
