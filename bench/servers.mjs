import { once } from "node:events";
import { createInterface } from "node:readline";
import { fileURLToPath } from "node:url";
import { startNode } from "./support/processes.mjs";

export const PIPED = { stdio: ["pipe", "pipe", "pipe"] };

export const fixture = (name) => fileURLToPath(new URL(`fixtures/${name}`, import.meta.url));

/** An entry of `mcpServers`. */
export const stdioServer = (...flags) => ({ command: process.execPath, args: [fixture("server.mjs"), ...flags] });

/** One process that is `count` servers, each on its own port. */
export async function startHttpServers(count, tools = 3) {
  const child = startNode(stdioServer("--ports", String(count), "--tools", String(tools)).args, PIPED);
  const [line] = await once(createInterface({ input: child.stdout }), "line", { signal: AbortSignal.timeout(20_000) });
  return { child, entries: JSON.parse(line).map((port) => ({ url: `http://127.0.0.1:${port}/mcp` })) };
}
