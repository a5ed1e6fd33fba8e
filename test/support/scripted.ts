import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { json } from "node:stream/consumers";
import { fileURLToPath } from "node:url";
import { onTestFinished } from "vitest";
import { respond } from "../fixtures/behaviour.mjs";

export const STDIO_SERVER = fileURLToPath(new URL("../fixtures/stdio-server.mjs", import.meta.url));

/** Ways to read what a server really received. */
const readers = (journal) => ({
  received: (method) => journal().filter((entry) => entry.method === method),
  runs: (tag) => journal().filter((entry) => entry.params?.arguments?.tag === tag && !entry.refused),
});

/** A stdio server that follows `script` (see test/fixtures), with its config entry. */
export function scriptedStdio(script = {}) {
  const folder = mkdtempSync(join(tmpdir(), "upkeep-server-"));
  const rescript = (next) => writeFileSync(join(folder, "script.json"), JSON.stringify(next));
  const journal = () =>
    readFileSync(join(folder, "journal.jsonl"), "utf8")
      .split("\n")
      .slice(0, -1)
      .map((line) => JSON.parse(line));
  rescript(script);
  writeFileSync(join(folder, "journal.jsonl"), "");
  onTestFinished(() => rmSync(folder, { recursive: true, force: true, maxRetries: 3 }));
  const { received, runs } = readers(journal);
  const pids = () => received("(start)").map(({ pid }) => pid);
  return {
    entry: { command: process.execPath, args: [STDIO_SERVER, folder] },
    rescript,
    journal,
    received,
    runs,
    pids,
  };
}

/** A Streamable HTTP server. `script.intercept(message, response, request)` returns true where it has taken over. */
export async function scriptedHttp(script = {}) {
  const journal = [];
  const sessions = new Set();
  const server = createServer(async (request, response) => {
    const message =
      request.method === "POST" ? await json(request).catch(() => ({})) : { method: `(${request.method})` };
    const entry = { ...message, headers: request.headers, refused: true };
    journal.push(entry);
    if (script.intercept?.(message, response, request)) return;
    if (request.method !== "POST") return response.writeHead(405).end();
    const session = request.headers["mcp-session-id"];
    const refuseSession = () => response.writeHead(script.lostSessionStatus ?? 404).end(script.lostSessionBody);
    const stateless = script.era === "modern" || (script.era === "both" && "mcp-method" in request.headers);
    if (!stateless && message.method === "initialize") {
      const id = randomUUID();
      sessions.add(id);
      response.setHeader("mcp-session-id", id);
    } else if (!stateless && !sessions.has(session)) {
      return session ? refuseSession() : response.writeHead(400).end();
    }
    entry.refused = false;
    if (message.id === undefined || message.method === undefined) return response.writeHead(202).end();
    const answer = await respond(message, script, { notify() {} });
    if (script.refusesAfterRun?.(message)) {
      sessions.delete(session);
      return refuseSession();
    }
    response.writeHead(200, { "content-type": "application/json" }).end(JSON.stringify(answer));
  });
  const listen = (port) => once(server.listen(port, "127.0.0.1"), "listening");
  await listen(0);
  const { port } = server.address();
  const down = () => {
    sessions.clear();
    server.close().closeAllConnections();
  };
  onTestFinished(down);
  const entry = { url: `http://127.0.0.1:${port}/mcp` };
  return { entry, script, sessions, down, up: () => listen(port), journal: () => journal, ...readers(() => journal) };
}
