import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { onTestFinished, vi } from "vitest";
import { supervise } from "../../src/index.ts";
import { owned } from "../library/support.ts";
import { spawnUpkeep } from "../support/upkeep.ts";

export function stubEnv(variables) {
  for (const [name, value] of Object.entries(variables)) vi.stubEnv(name, value);
  onTestFinished(() => void vi.unstubAllEnvs());
}

/** The library, in this process, with its logins in `home`. */
export function host({ home, url }, settings = {}, options = {}) {
  stubEnv({ UPKEEP_HOME: home });
  return owned(supervise({ url, ...settings }, options));
}

export const callTool = (server, name = "echo", args = { text: "hi" }) => server.callTool(name, args);

export function tokenFiles(home) {
  const spaces = join(home, "store/v1");
  const folder = join(
    spaces,
    readdirSync(spaces).find((name) => name.startsWith("oauth-tokens")),
  );
  return readdirSync(folder).map((name) => join(folder, name));
}

export const storedTokens = (home) => tokenFiles(home).map((file) => JSON.parse(readFileSync(file, "utf8")));

/** Ages the stored tokens, so that they have this long left of an hour. */
export function leaveTokens(home, leftMs) {
  const [record] = storedTokens(home);
  const expiresAt = Date.now() + leftMs;
  writeFileSync(tokenFiles(home)[0], JSON.stringify({ ...record, obtainedAt: expiresAt - 3_600_000, expiresAt }));
}

/** A client of `upkeep wrap URL`. */
export async function wrapped({ home, url }, ...flags) {
  const upkeep = spawnUpkeep(["wrap", url, ...flags], { home });
  const waiting = new Map();
  createInterface(upkeep.child.stdout).on("line", (line) => {
    const message = JSON.parse(line);
    waiting.get(message.id)?.(message);
  });
  const send = (message) => upkeep.child.stdin.write(`${JSON.stringify({ jsonrpc: "2.0", ...message })}\n`);
  const request = (method, params) =>
    new Promise((resolve) => {
      const id = waiting.size + 1;
      waiting.set(id, resolve);
      send({ id, method, params });
    });
  await request("initialize", {
    protocolVersion: "2025-11-25",
    capabilities: {},
    clientInfo: { name: "t", version: "1" },
  });
  send({ method: "notifications/initialized" });
  const call = async (name, args) => (await request("tools/call", { name, arguments: args })).result;
  return { ...upkeep, call };
}
