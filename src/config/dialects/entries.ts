// Finds the entries in a client's file, and the project that each belongs to.
import { existsSync, realpathSync } from "node:fs";
import { basename, dirname, join, resolve } from "node:path";
import { ConfigError, type KeyPath } from "../error.ts";
import { isObject } from "../schema.ts";
import type { ParsedFile } from "../syntax/parse.ts";
import { type DialectId, ROOT_KEYS } from "./detect.ts";
import type { WrittenEntry } from "./draft.ts";

const SETTINGS_FOLDER = /^\.(?:cursor|vscode|zed|gemini|codex|opencode|devin|github)$/i;

interface List {
  readonly list: unknown;
  readonly path: KeyPath;
  readonly project?: string;
}

/** Returns undefined if the file has none of the keys under which this client lists servers. */
export function findEntries(parsed: ParsedFile, id: DialectId, home: string): WrittenEntry[] | undefined {
  const { file, value: config, locate } = parsed;
  if (!isObject(config)) throw new ConfigError(`${locate([])} must be an object`, "Check that it is the right file.");
  const rootKey = ROOT_KEYS[id];
  const root: List = { list: config[rootKey], path: [rootKey], project: projectOf(resolve(file), home) };
  const lists = id === "opencode" ? openCodeLists(root) : [root];
  if (id === "vscode" && isObject(config.mcp))
    lists.push({ ...root, list: config.mcp.servers, path: ["mcp", rootKey] });
  if (id === "claude-code" && isObject(config.projects)) {
    for (const [project, settings] of Object.entries(config.projects)) {
      if (isObject(settings)) lists.push({ list: settings[rootKey], path: ["projects", project, rootKey], project });
    }
  }
  const present = lists.filter(({ list }) => list !== undefined);
  if (present.length === 0) return undefined;

  return present.flatMap(({ list, path, project }): WrittenEntry[] => {
    const at = (key: string | number): KeyPath => [...path, key];
    if (list === null) return [];
    if (isObject(list)) {
      const servers = Object.entries(list).filter(([, raw]) => id !== "goose" || !isPartOfGoose(raw));
      return servers.map(([name, raw]) => ({ name, path: at(name), raw, project }));
    }
    if (id !== "mcpproxy" || !Array.isArray(list)) {
      throw new ConfigError(`${locate(path)} must be an object`, "List each server under its name.");
    }
    return list.map((raw: unknown, index) => {
      const name = isObject(raw) && typeof raw.name === "string" ? raw.name : "";
      return { name, path: at(index), raw, project };
    });
  });
}

/** Goose lists its own features among its servers. They have no command or URL. */
const isPartOfGoose = (raw: unknown) =>
  isObject(raw) && ["builtin", "platform", "frontend", "inline_python"].includes(String(raw.type));

/** OpenCode 2 has `mcp.servers` and `mcp.timeout`, beside the entries of version 1, which may have those names. */
function openCodeLists(root: List): List[] {
  if (!isObject(root.list)) return [root];
  const isSection = ([key, value]: [string, unknown]) =>
    (key === "servers" || key === "timeout") && !(isObject(value) && Object.values(value).some(isStringOrBoolean));
  const members = Object.entries(root.list);
  const { servers } = Object.fromEntries(members.filter(isSection));
  return [
    { ...root, list: servers, path: [...root.path, "servers"] },
    { ...root, list: Object.fromEntries(members.filter((member) => !isSection(member))) },
  ];
}

/** An entry has a `type` or `enabled`, while a section holds only entries or numbers. */
const isStringOrBoolean = (value: unknown) => typeof value === "string" || typeof value === "boolean";

/**
 * Returns the project that a config file belongs to. A file such as `~/.cursor/mcp.json` is the user's and has none.
 */
function projectOf(file: string, home: string): string | undefined {
  const folder = dirname(file);
  if (SETTINGS_FOLDER.test(basename(folder))) {
    return realFolder(dirname(folder)) === realFolder(home) ? undefined : dirname(folder);
  }
  if (/^\.mcp\.json$/i.test(basename(file))) return folder;
  const isOpenCode = /^opencode\.jsonc?$/i.test(basename(file));
  return isOpenCode && basename(folder) !== "opencode" ? folder : undefined;
}

/** Returns the root of the git repository that holds the folder, if there is one. */
export function repositoryOf(folder: string): string | undefined {
  if (existsSync(join(folder, ".git"))) return folder;
  return dirname(folder) === folder ? undefined : repositoryOf(dirname(folder));
}

export function realFolder(folder: string): string {
  try {
    return realpathSync.native(folder);
  } catch {
    return resolve(folder);
  }
}
