// Finds out whether the user has switched a server off, in clients that record this outside the server's entry.
import { basename, dirname, join, resolve, sep } from "node:path";
import { isObject } from "../schema.ts";
import type { ClientSettings, Section } from "./client-settings.ts";
import type { WrittenEntry } from "./draft.ts";
import { realFolder, repositoryOf } from "./entries.ts";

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

/** A client may file a project under its real path, or under the root of its git repository. */
function projectFolders(folder: string): string[] {
  const real = realFolder(folder);
  return [...new Set([resolve(folder), real, repositoryOf(real) ?? real])];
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
  if (isFilteredOut || settings.read(userFolder, "mcp-server-enablement.json").section(id).flag("enabled") === false)
    return true;
  return project !== undefined && isUntrustedInGemini(project, settings.read(userFolder, "trustedFolders.json"));
};

/** Of the rules that cover the project, the one for the deepest folder decides. */
function isUntrustedInGemini(project: string, rules: Section): boolean {
  const covers = (folder: string) => (realFolder(project) + sep).startsWith(join(realFolder(folder), sep));
  const [, level] =
    Object.entries(rules.fields)
      .filter(([path, rule]) => covers(rule === "TRUST_PARENT" ? dirname(path) : path))
      .sort(([a], [b]) => b.length - a.length)[0] ?? [];
  return level === "DO_NOT_TRUST";
}

/** Codex ignores the file of a project that the user has declined to trust, and merges any other into the user's. */
export const isDisabledInCodex: IsDisabled = ({ name, project }, settings) => {
  const { env, home, cwd } = settings.scope;
  const user =
    project === undefined ? settings.own : settings.read(env.CODEX_HOME || join(home, ".codex"), "config.toml");
  const levels = projectFolders(project ?? cwd).map(
    (folder) => user.section("projects").section(folder).fields.trust_level,
  );
  const isUntrusted = levels.find(Boolean) === "untrusted";
  if (isUntrusted) return project !== undefined;
  const files = [user, settings.read(project ?? cwd, ".codex/config.toml")];
  return isDisabledOnceMerged(files.map((file) => file.section("mcp_servers").fields[name]));
};

/** OpenCode merges the entries of one name in all of its files, so a project can switch off a server of the user's. */
export const isDisabledInOpenCode: IsDisabled = ({ name, project }, settings) => {
  const { env, home, cwd } = settings.scope;
  const userFolder =
    project === undefined ? dirname(settings.file) : join(env.XDG_CONFIG_HOME || join(home, ".config"), "opencode");
  const lists = [userFolder, project ?? cwd, join(project ?? cwd, ".opencode")]
    .flatMap((folder) => ["opencode.json", "opencode.jsonc"].map((file) => settings.read(folder, file)))
    .map((file) => file.section("mcp"));
  return isDisabledOnceMerged(lists.flatMap((mcp) => [mcp.fields[name], mcp.section("servers").fields[name]]));
};

/** The last entry that has a switch decides. */
function isDisabledOnceMerged(entries: readonly unknown[]): boolean {
  const last = entries.filter(isObject).findLast((entry) => "enabled" in entry || "disabled" in entry);
  return last?.enabled === false || last?.disabled === true;
}

/** Cursor's command-line agent keeps a list for each project, in a folder that is named after the project's path. */
export const isDisabledInCursor: IsDisabled = ({ name, project }, settings) => {
  const { home, cwd } = settings.scope;
  const slugs = projectFolders(project ?? cwd).map((folder) => folder.match(/[a-z\d]+/gi)?.join("-") ?? "");
  return slugs.some((slug) => settings.readNames(home, ".cursor/projects", slug, "mcp-disabled.json").includes(name));
};

export const isDisabledInCopilot: IsDisabled = ({ name, project }, settings) => {
  const { file, scope } = settings;
  const userFolder = project === undefined ? dirname(file) : scope.env.COPILOT_HOME || join(scope.home, ".copilot");
  return settings.read(userFolder, "settings.json").names("disabledMcpServers").includes(name);
};
