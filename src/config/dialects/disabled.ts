// Finds out whether the user has switched a server off, in clients that record this outside the server's entry.
import { existsSync } from "node:fs";
import { basename, dirname, join, resolve } from "node:path";
import type { ClientSettings, Section } from "./client-settings.ts";
import type { WrittenEntry } from "./draft.ts";
import { realFolder } from "./entries.ts";

/** Throws a `ConfigError` if a file that may hold the answer is damaged. */
export type IsDisabled = (entry: WrittenEntry, settings: ClientSettings) => boolean;

/** Claude Code switches servers off for each project, so the current folder decides for a user's entry. */
export const isDisabledInClaudeCode: IsDisabled = (entry, settings) => {
  const { own, shared } = claudeCodeSettings(entry, settings);
  const keys = isMcpJson(settings) ? ["disabledMcpServers", "disabledMcpjsonServers"] : ["disabledMcpServers"];
  const isListed = [...own, ...shared].some((section) => keys.some((key) => section.names(key).includes(entry.name)));
  // Copilot CLI reads .mcp.json too.
  return isListed || (isMcpJson(settings) && isDisabledInCopilot(entry, settings));
};

/** Claude Code asks before it first starts a server of .mcp.json. A project's own files count once it is trusted. */
export const isUnapprovedInClaudeCode: IsDisabled = (entry, settings) => {
  if (!isMcpJson(settings)) return false;
  const { own, shared } = claudeCodeSettings(entry, settings);
  const isTrusted = own.some((section) => section.flag("hasTrustDialogAccepted"));
  const approves = (section: Section) =>
    section.flag("enableAllProjectMcpServers") || section.names("enabledMcpjsonServers").includes(entry.name);
  return !own.some(approves) && !(isTrusted && shared.some(approves));
};

const isMcpJson = ({ file }: ClientSettings) => basename(file).toLowerCase() === ".mcp.json";

/** Returns the settings that apply to an entry: the user's `own`, and those in the project, which may be `shared`. */
function claudeCodeSettings(entry: WrittenEntry, settings: ClientSettings) {
  const { env, home, cwd } = settings.scope;
  const state = isMcpJson(settings) ? settings.read(env.CLAUDE_CONFIG_DIR || home, ".claude.json") : settings.own;
  const folders = projectFolders(entry.project ?? cwd);
  const projects = state.section("projects");
  const filesIn = (folder: string) =>
    ["settings.json", "settings.local.json"].map((name) => settings.read(folder, name));
  const own = [
    state,
    ...Object.keys(projects.fields)
      .filter((path) => folders.includes(resolve(path)))
      .map((path) => projects.section(path)),
    ...filesIn(env.CLAUDE_CONFIG_DIR || join(home, ".claude")),
  ];
  return { own, shared: folders.flatMap((folder) => filesIn(join(folder, ".claude"))) };
}

/** Claude Code may file a project under its real path, or under the root of its git repository. */
function projectFolders(folder: string): string[] {
  const real = realFolder(folder);
  return [...new Set([resolve(folder), real, repositoryOf(real) ?? real])];
}

function repositoryOf(folder: string): string | undefined {
  if (existsSync(join(folder, ".git"))) return folder;
  return dirname(folder) === folder ? undefined : repositoryOf(dirname(folder));
}

/** The lists of the user and of the project both apply, and Gemini CLI ignores the case of names. */
export const isDisabledInGemini: IsDisabled = ({ name, project }, settings) => {
  const { file, scope } = settings;
  const idOf = (text: string) => text.trim().toLowerCase();
  const id = idOf(name);
  const userFolder = project === undefined ? dirname(file) : join(scope.env.GEMINI_CLI_HOME || scope.home, ".gemini");
  const files = [
    settings.own,
    settings.read(userFolder, "settings.json"),
    settings.read(project ?? scope.cwd, ".gemini/settings.json"),
  ];
  const isFilteredOut = files.some((one) => {
    const allowed = one.section("mcp").names("allowed").map(idOf);
    const excluded = one.section("mcp").names("excluded").map(idOf);
    return excluded.includes(id) || (allowed.length > 0 && !allowed.includes(id));
  });
  return isFilteredOut || settings.read(userFolder, "mcp-server-enablement.json").section(id).flag("enabled") === false;
};

export const isDisabledInCopilot: IsDisabled = ({ name, project }, settings) => {
  const { file, scope } = settings;
  const userFolder = project === undefined ? dirname(file) : scope.env.COPILOT_HOME || join(scope.home, ".copilot");
  return settings.read(userFolder, "settings.json").names("disabledMcpServers").includes(name);
};
