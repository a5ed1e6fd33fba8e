import { mkdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { loadConfig } from "../../src/config/load.ts";
import type { FleetSpec } from "../../src/config/settings.ts";
import type { Environment } from "../../src/config/variables/environment.ts";
import { scratchFolder } from "../support/scratch.ts";

export const SAMPLES = fileURLToPath(new URL("samples", import.meta.url));
export const HOME = join(SAMPLES, "home");
export const PROJECT = join(SAMPLES, "project");
export const SAMPLE_ENV = { API_TOKEN: "sample-api-token", UPKEEP_INPUT_SEARCH_KEY: "sample-input" };

export const CLIENT_SAMPLES = {
  "claude-desktop": join(HOME, ".config/Claude/claude_desktop_config.json"),
  "claude-code": join(HOME, ".claude.json"),
  cursor: join(HOME, ".cursor/mcp.json"),
  vscode: join(PROJECT, ".vscode/mcp.json"),
  windsurf: join(HOME, ".codeium/windsurf/mcp_config.json"),
  zed: join(HOME, ".config/zed/settings.json"),
  gemini: join(HOME, ".gemini/settings.json"),
  codex: join(HOME, ".codex/config.toml"),
  opencode: join(HOME, ".config/opencode/opencode.jsonc"),
  copilot: join(HOME, ".copilot/mcp-config.json"),
  goose: join(HOME, ".config/goose/config.yaml"),
  cline: join(HOME, ".config/Code/User/globalStorage/saoudrizwan.claude-dev/settings/cline_mcp_settings.json"),
  hermes: join(HOME, ".hermes/config.yaml"),
  mcpproxy: join(HOME, ".mcpproxy/mcp_config.json"),
};

/** Saves a file under a fresh folder, with others beside it. */
export function saveAs(name: string, content: string | Buffer, beside: Record<string, string | Buffer> = {}): string {
  const file = join(scratchFolder(), name);
  mkdirSync(dirname(file), { recursive: true });
  writeFileSync(file, content);
  for (const [other, text] of Object.entries(beside)) writeFileSync(join(dirname(file), other), text);
  return file;
}

/** Merges each server's launch and settings into one object, keyed by its name. */
export function serversOf({ servers }: FleetSpec) {
  return Object.fromEntries(servers.map(({ name, launch, settings }) => [name, { ...launch, ...settings }]));
}

export async function loadSaved(name: string, content: string | Buffer, env: Environment = {}) {
  return serversOf(await loadConfig(saveAs(name, content), env));
}
