// Reads and edits upkeep's own config file.
import { existsSync } from "node:fs";
import { dirname } from "node:path";
import { detectDialect, ROOT_KEYS } from "../config/dialects/detect.ts";
import type { EntryContext } from "../config/entry.ts";
import { ConfigError } from "../config/error.ts";
import { readTextFile } from "../config/file.ts";
import { readConfig } from "../config/read.ts";
import { isObject } from "../config/schema.ts";
import { parseJsonc } from "../config/syntax/jsonc.ts";
import type { Environment } from "../config/variables/environment.ts";
import { ownConfigFile, PRIVATE_FILE } from "../store/home.ts";
import { rewrite, writePrivate } from "./rewrite.ts";
import { ConfigText } from "./text/config-text.ts";
import { type Fields, fieldsOf, valueAt } from "./values.ts";

const SERVERS = ["mcpServers"];
const EMPTY_CONFIG = '{\n  "mcpServers": {}\n}\n';

export interface OwnConfig {
  /** The entries as they are written in the file. */
  readonly servers: Fields;
  /** The context in which an entry of this file is read, with its folder and defaults. */
  readonly context: EntryContext;
  /** The URL of the store for catalogs and logins. It is unset if they are kept in files. */
  readonly storeUrl?: string;
}

/** A config that does not exist yet has no servers. Throws a `ConfigError` if it is bad as a whole. */
export async function readOwnConfig(home: string, env: Environment): Promise<OwnConfig> {
  const file = ownConfigFile(home);
  const { value, locate } = parseJsonc(file, existsSync(file) ? (await readTextFile(file)).text : EMPTY_CONFIG);
  const rootKey = ROOT_KEYS[detectDialect({ file, syntax: "jsonc", value }).id];
  if (rootKey !== "mcpServers") {
    const hint = "Adding ours would hide those. Move the file elsewhere, and run `upkeep import` on it.";
    throw new ConfigError(`${file} lists its servers under "${rootKey}", as another client does`, hint);
  }
  const servers = valueAt(value, SERVERS) ?? {};
  const config = isObject(value) ? { ...value, mcpServers: servers } : value;
  const { context, settings } = readConfig(config, { env, folder: dirname(file), locate });
  return { servers: fieldsOf(servers), context: { ...context, env }, storeUrl: settings.store };
}

/** Adds, changes or, for `undefined`, removes servers. The file is private afterwards, as entries hold secrets. */
export async function editOwnConfig(home: string, changes: ReadonlyMap<string, Fields | undefined>): Promise<void> {
  const file = ownConfigFile(home);
  const edit = (text: string) => {
    const config = new ConfigText(file, "jsonc", text);
    if (!config.at(SERVERS)) config.set([], { ...fieldsOf(config.at([])), mcpServers: {} });
    for (const [name, entry] of changes) {
      if (entry && config.at([...SERVERS, name])) config.set([...SERVERS, name], entry);
      else config.set(SERVERS, { ...fieldsOf(config.at(SERVERS)), [name]: entry });
    }
    return config.text;
  };
  if (existsSync(file)) await rewrite(file, { home, mode: PRIVATE_FILE }, edit);
  else await writePrivate(file, edit(EMPTY_CONFIG));
}
