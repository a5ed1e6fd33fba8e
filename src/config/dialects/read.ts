import { homedir } from "node:os";
import { readTextFile } from "../file.ts";
import { parseFile } from "../syntax/parse.ts";
import type { Scope } from "./client-settings.ts";
import type { DialectInfo } from "./dialect.ts";
import { type ClientEntry, translateFile } from "./translate.ts";

export type { ClientEntry, DialectInfo };

export type Where = Partial<Omit<Scope, "home">>;

export interface ClientFile {
  readonly path: string;
  readonly dialect: DialectInfo;
  /** Two entries may have the same name, for example in two of Claude Code's projects. */
  readonly entries: readonly ClientEntry[];
}

/** Throws a `ConfigError` if the file can't be read or parsed. `home` tells a user's config from a project's. */
export async function readClientFile(path: string, home = homedir(), where: Where = {}): Promise<ClientFile> {
  return parseClientFile(path, (await readTextFile(path)).text, home, where);
}

/** Works like `readClientFile`, on text that has been read already or is about to be written. */
export async function parseClientFile(
  path: string,
  text: string,
  home = homedir(),
  { cwd = process.cwd(), env = process.env }: Where = {},
): Promise<ClientFile> {
  const parsed = await parseFile(path, text);
  const { dialect, entries = [] } = translateFile(parsed, { home, cwd, env });
  return { path, dialect: { id: dialect.id, label: dialect.label, syntax: parsed.syntax }, entries };
}
