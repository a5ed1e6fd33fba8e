import { homedir } from "node:os";
import { readTextFile } from "../file.ts";
import { parseFile } from "../syntax/parse.ts";
import { detectDialect } from "./detect.ts";
import type { DialectInfo } from "./dialect.ts";
import { findEntries } from "./entries.ts";
import { dialectOf } from "./registry.ts";
import { type ClientEntry, translateEntry } from "./translate.ts";

export type { ClientEntry, DialectInfo };

export interface ClientFile {
  readonly path: string;
  readonly dialect: DialectInfo;
  /** Two entries may have the same name, for example in two of Claude Code's projects. */
  readonly entries: readonly ClientEntry[];
}

/** Throws a `ConfigError` if the file can't be read or parsed. `home` tells a user's config from a project's. */
export async function readClientFile(path: string, home = homedir()): Promise<ClientFile> {
  return parseClientFile(path, (await readTextFile(path)).text, home);
}

/** Works like `readClientFile`, on text that has been read already or is about to be written. */
export async function parseClientFile(path: string, text: string, home = homedir()): Promise<ClientFile> {
  const parsed = await parseFile(path, text);
  const dialect = dialectOf(detectDialect(parsed));
  const entries = (findEntries(parsed, dialect.id, home) ?? []).map((entry) => translateEntry(entry, dialect, parsed));
  return { path, dialect: { id: dialect.id, label: dialect.label, syntax: parsed.syntax }, entries };
}
