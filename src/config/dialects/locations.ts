import { readdirSync } from "node:fs";
import { posix, win32 } from "node:path";
import type { Environment } from "../variables/environment.ts";
import type { DialectId } from "./detect.ts";
import type { DialectInfo } from "./dialect.ts";
import { DIALECTS } from "./registry.ts";

export interface SearchContext {
  readonly home: string;
  readonly cwd: string;
  readonly platform: NodeJS.Platform;
  readonly env: Environment;
}

export interface Candidate {
  readonly path: string;
  readonly dialect: DialectInfo;
}

type Location = readonly [DialectId, folder: string, ...files: string[]];

const CLINE_SETTINGS = "User/globalStorage/saoudrizwan.claude-dev/settings/cline_mcp_settings.json";

/**
 * Lists the paths where clients keep their servers: the user's first, then the project's in `cwd`. It reads no file.
 */
export function clientFileCandidates(context: SearchContext, list = namesIn): Candidate[] {
  const candidates = [...userFileCandidates(context, list), ...projectFileCandidates(context)];
  // If `cwd` is the home folder, some project paths are the same as user paths.
  return [...new Map(candidates.map((candidate) => [candidate.path, candidate])).values()];
}

export function userFileCandidates({ home, platform, env }: Omit<SearchContext, "cwd">, list = namesIn): Candidate[] {
  const { join } = platform === "win32" ? win32 : posix;
  const xdg = env.XDG_CONFIG_HOME || join(home, ".config");
  const appFolders: Partial<Record<NodeJS.Platform, string>> = {
    win32: env.APPDATA || join(home, "AppData/Roaming"),
    darwin: join(home, "Library/Application Support"),
  };
  const apps = appFolders[platform] ?? xdg;
  const zedFolders: typeof appFolders = { win32: join(apps, "Zed"), darwin: join(home, ".config/zed") };
  const isWindows = platform === "win32";
  // A package from the Microsoft Store has its own copy of APPDATA, in a folder that is named after its publisher.
  const packages = join(env.LOCALAPPDATA || join(home, "AppData/Local"), "Packages");
  const storeFiles = (isWindows ? list(packages) : [])
    .filter((name) => name.startsWith("Claude_"))
    .map((name) => `${name}/LocalCache/Roaming/Claude/claude_desktop_config.json`);

  return candidatesAt(platform, [
    ["claude-desktop", apps, "Claude/claude_desktop_config.json"],
    ["claude-desktop", packages, ...storeFiles],
    ["claude-code", env.CLAUDE_CONFIG_DIR || home, ".claude.json"],
    ["cursor", home, ".cursor/mcp.json"],
    ["vscode", apps, "Code/User/mcp.json", "Code - Insiders/User/mcp.json", "VSCodium/User/mcp.json"],
    ["windsurf", home, ".codeium/windsurf/mcp_config.json"],
    ["windsurf", isWindows ? apps : xdg, "devin/mcp_config.json"],
    ["zed", zedFolders[platform] ?? join(xdg, "zed"), "settings.json"],
    ["gemini", env.GEMINI_CLI_HOME || home, ".gemini/settings.json"],
    ["codex", env.CODEX_HOME || join(home, ".codex"), "config.toml"],
    ["opencode", xdg, "opencode/opencode.json", "opencode/opencode.jsonc"],
    ["copilot", env.COPILOT_HOME || join(home, ".copilot"), "mcp-config.json"],
    ["goose", isWindows ? join(apps, "Block/goose/config") : join(xdg, "goose"), "config.yaml"],
    ["cline", apps, `Code/${CLINE_SETTINGS}`, `Cursor/${CLINE_SETTINGS}`],
    ["cline", home, ".cline/data/settings/cline_mcp_settings.json"],
    ["hermes", env.HERMES_HOME || join(home, ".hermes"), "config.yaml"],
    ["mcpproxy", home, ".mcpproxy/mcp_config.json"],
  ]);
}

function projectFileCandidates({ cwd, platform }: SearchContext): Candidate[] {
  return candidatesAt(platform, [
    ["claude-code", cwd, ".mcp.json"],
    ["cursor", cwd, ".cursor/mcp.json"],
    ["vscode", cwd, ".vscode/mcp.json"],
    ["windsurf", cwd, ".devin/mcp_config.json", ".devin/mcp_config.local.json"],
    ["zed", cwd, ".zed/settings.json"],
    ["gemini", cwd, ".gemini/settings.json"],
    ["codex", cwd, ".codex/config.toml"],
    ["opencode", cwd, "opencode.json", "opencode.jsonc", ".opencode/opencode.json", ".opencode/opencode.jsonc"],
    ["copilot", cwd, ".github/mcp.json"],
  ]);
}

function candidatesAt(platform: NodeJS.Platform, locations: readonly Location[]): Candidate[] {
  const { join } = platform === "win32" ? win32 : posix;
  return locations.flatMap(([id, folder, ...files]) => {
    const { label, syntax } = DIALECTS[id];
    return files.map((file) => ({ path: join(folder, file), dialect: { id, label, syntax } }));
  });
}

function namesIn(folder: string): string[] {
  try {
    return readdirSync(folder);
  } catch {
    return [];
  }
}
