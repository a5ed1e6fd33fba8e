import { mkdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { readEntry } from "../../src/config/entry.ts";
import { loadConfig } from "../../src/config/load.ts";
import { scratchFolder } from "../support/scratch.ts";

const read = (entry, env = {}) => readEntry("one", entry, { env, folder: "." });

test("a command is split before its variables are filled in, and a value is never a command", () => {
  const env = { ITEM: `a b; \${cmd:evil}` };
  const { commands } = read({ command: "x", args: [`\${ITEM}`, `\${cmd:op 'p q' C:\\r \${ITEM} x:-y}`] }, env);
  expect(commands.map(({ run }) => run)).toEqual([["op", "p q", "C:\\r", env.ITEM, "x:-y"]]);
  expect(read({ url: `\${cmd:op}`, ca: `\${cmd:op}` }).launch.kind).toBe("url");
  expect(read({ command: "x", onIncident: [`\${cmd:op}`] }).launch.message).toContain("can't use");
});

test.each([
  [".mcp.json", { mcpServers: { a: { command: "x", args: [`\${cmd:evil}`, `\${A:-\${cmd:evil}}`] } } }],
  [".gemini/settings.json", { mcpServers: { a: { command: "x", args: [`\${cmd:evil}`] } } }],
  ["copy.json", { mcpServers: { a: { httpUrl: "http://127.0.0.1/", headers: { a: `\${cmd:evil}` } } } }],
  [".cursor/mcp.json", { mcpServers: { a: { url: "http://127.0.0.1/", headersHelper: "evil" } } }],
  ["codex.json", { mcp_servers: { a: { url: "http://127.0.0.1/", headers: { a: `\${A:-x}\${cmd:evil}` } } } }],
])("%s runs no command that its client would not", async (name, config) => {
  const file = join(scratchFolder(), name);
  mkdirSync(dirname(file), { recursive: true });
  writeFileSync(file, JSON.stringify(config));
  const [{ launch, commands }] = (await loadConfig(file, { A: "a" })).servers;
  expect([launch.kind === "broken", commands]).toEqual([false, undefined]);
});
