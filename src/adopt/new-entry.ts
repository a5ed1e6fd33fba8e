// Says where a new entry goes in a client's config, and puts it there.
import { existsSync } from "node:fs";
import { homedir } from "node:os";
import { dirname, join } from "node:path";
import { ROOT_KEYS } from "../config/dialects/detect.ts";
import { userFileCandidates } from "../config/dialects/locations.ts";
import { DIALECTS } from "../config/dialects/registry.ts";
import type { ClientId } from "../config/dialects/write.ts";
import { ConfigText } from "./text/config-text.ts";
import { type Fields, fieldsOf } from "./values.ts";

export interface UserFile {
  readonly path: string;
  /** Whether the client has been used on this machine, even if it has no such file yet. */
  readonly isInstalled: boolean;
}

export function userFileOf(client: ClientId): UserFile {
  const home = homedir();
  const candidates = userFileCandidates({ home, platform: process.platform, env: process.env });
  const paths = candidates.filter(({ dialect }) => dialect.id === client).map(({ path }) => path);
  // Claude Code keeps its file in the home folder, and the rest of its state in `.claude`.
  const hasFolder = (path: string) => existsSync(dirname(path) === home ? join(home, ".claude") : dirname(path));
  const found = paths.find(existsSync) ?? paths.find(hasFolder);
  return { path: found ?? paths[0] ?? "", isInstalled: found !== undefined };
}

/** Returns the text of a client's config with one more entry. An empty text becomes a new config. */
export function withEntry(client: ClientId, file: string, text: string, name: string, entry: Fields): string {
  const { syntax } = DIALECTS[client];
  const rootKey = ROOT_KEYS[client];
  const config = new ConfigText(file, syntax, isBlank(text) ? blankConfig(client, text) : text);
  if (client !== "mcpproxy") config.add([rootKey, name], entry);
  else config.set([], { ...fieldsOf(config.at([])), [rootKey]: [entry, config.at([rootKey]) ?? []].flat() });
  return config.text;
}

/** Returns true if a text holds nothing but comments. */
export const isBlank = (text: string): boolean => text.split("\n").every((line) => /^\s*(?:$|#|\/\/)/.test(line));

function blankConfig(client: ClientId, comments: string): string {
  const empty = { jsonc: "{}\n", toml: "", yaml: `${ROOT_KEYS[client]}:\n` }[DIALECTS[client].syntax];
  return (/[^\n]$/.test(comments) ? `${comments}\n` : comments) + empty;
}
