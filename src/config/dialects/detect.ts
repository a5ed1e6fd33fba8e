// Detects which client a config file belongs to. It runs at every start, so it imports none of the dialects.
import { resolve } from "node:path";
import { isObject } from "../schema.ts";
import type { ParsedFile } from "../syntax/parse.ts";
import type { Environment } from "../variables/environment.ts";

/** The key under which each client lists its servers. */
export const ROOT_KEYS = {
  upkeep: "mcpServers",
  "claude-desktop": "mcpServers",
  "claude-code": "mcpServers",
  cursor: "mcpServers",
  vscode: "servers",
  windsurf: "mcpServers",
  zed: "context_servers",
  gemini: "mcpServers",
  codex: "mcp_servers",
  opencode: "mcp",
  copilot: "mcpServers",
  goose: "extensions",
  cline: "mcpServers",
  hermes: "mcp_servers",
  mcpproxy: "mcpServers",
} as const;

export type DialectId = keyof typeof ROOT_KEYS;

export interface Detection {
  readonly id: DialectId;
  /** This is true if the dialect was inferred from the file's content rather than its path. */
  readonly guessed: boolean;
}

const PATHS: readonly (readonly [RegExp, DialectId])[] = [
  [/\/claude_desktop_config\.json$/i, "claude-desktop"],
  [/\/\.(?:mcp|claude)\.json$/i, "claude-code"],
  [/\/\.cursor\/mcp\.json$/i, "cursor"],
  [/\/(?:\.vscode|(?:Code|VSCodium)[^/]*\/User(?:\/profiles\/[^/]+)?)\/(?:mcp|settings)\.json$/i, "vscode"],
  [/\/(?:windsurf[^/]*|\.codeium)\/mcp_config\.json$/i, "windsurf"],
  [/\/\.?devin\/mcp_config(?:\.local)?\.json$/i, "windsurf"],
  [/\/\.?zed\/settings\.json$/i, "zed"],
  [/\/\.gemini\/settings\.json$/i, "gemini"],
  [/\/\.codex\/config\.toml$/i, "codex"],
  [/\/opencode\.jsonc?$/i, "opencode"],
  [/\/(?:\.copilot\/mcp-config|\.github\/mcp)\.json$/i, "copilot"],
  [/\/goose\/(?:config\/)?config\.yaml$/i, "goose"],
  [/\/cline_mcp_settings\.json$/i, "cline"],
  [/\/\.hermes\/config\.ya?ml$/i, "hermes"],
  [/\/\.mcpproxy\/mcp_config\.json$/i, "mcpproxy"],
];

/** The path decides, unless the file lacks that client's key and has the shape of another's. */
export function detectDialect(
  { file, syntax, value }: Pick<ParsedFile, "file" | "syntax" | "value">,
  env: Environment = {},
): Detection {
  const path = resolve(file).replaceAll("\\", "/");
  // Outside Copilot CLI's folder, mcp-config.json is too common a name to mean anything.
  const isCopilots = env.COPILOT_HOME && resolve(env.COPILOT_HOME, "mcp-config.json") === resolve(file);
  const named = isCopilots ? "copilot" : PATHS.find(([pattern]) => pattern.test(path))?.[1];
  const config = isObject(value) ? value : {};
  const byShape = dialectOfShape(config, syntax === "toml");
  if (named && (ROOT_KEYS[named] in config || (byShape ?? named) === named)) return { id: named, guessed: false };
  return { id: byShape ?? "upkeep", guessed: true };
}

function dialectOfShape(config: Record<string, unknown>, isToml: boolean): DialectId | undefined {
  const { mcpServers, mcp, projects } = config;
  if (Array.isArray(mcpServers) && anyHas(mcpServers, "name")) return "mcpproxy";
  if (anyHas(projects, "mcpServers")) return "claude-code";
  if (anyHas(mcpServers, "httpUrl", "includeTools", "excludeTools")) return "gemini";
  if (anyHas(mcpServers, "serverUrl")) return "windsurf";
  if (Object.values(Object(mcpServers)).some(isCopilotEntry)) return "copilot";
  if (mcpServers !== undefined) return "upkeep";
  if ("mcp_servers" in config) return isToml ? "codex" : "hermes";
  if ("context_servers" in config) return "zed";
  if ("servers" in config) return "vscode";
  if (anyHas(config.extensions, "cmd", "uri")) return "goose";
  if (!isObject(mcp)) return undefined;
  if (isObject(mcp.servers)) return Object.values(mcp.servers).some(isLocalOrRemote) ? "opencode" : "vscode";
  return anyHas(mcp, "type", "command", "url") ? "opencode" : undefined;
}

function anyHas(entries: unknown, ...keys: string[]): boolean {
  return Object.values(Object(entries)).some((entry) => isObject(entry) && keys.some((key) => key in entry));
}

const isCopilotEntry = (entry: unknown) => isObject(entry) && entry.type === "local" && Array.isArray(entry.tools);

const isLocalOrRemote = (entry: unknown) => isObject(entry) && (entry.type === "local" || entry.type === "remote");
