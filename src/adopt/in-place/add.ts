// Adds a supervised server to clients' own files. Its entry is the one that `adopt` would make of it.
import { existsSync } from "node:fs";
import { parseClientFile } from "../../config/dialects/read.ts";
import { DIALECTS } from "../../config/dialects/registry.ts";
import { type ClientId, type NewServer, writeEntry } from "../../config/dialects/write.ts";
import { ConfigError } from "../../config/error.ts";
import { readTextFile } from "../../config/file.ts";
import { isBlank, userFileOf, withEntry } from "../new-entry.ts";
import { isEnabled } from "../obstacles.ts";
import { backUp, checkWritable, rewrite, writePrivate } from "../rewrite.ts";
import type { Fields } from "../values.ts";
import { isTrackedByGit, ON_PATH } from "./git.ts";
import { localReason } from "./reasons.ts";
import { recordAdoptions } from "./record.ts";
import { wrapEntry } from "./wrap-entry.ts";

export interface Addition {
  readonly client: ClientId;
  readonly file: string;
  readonly name: string;
  readonly fields: Fields;
  /** Whether the client's settings switch off a server of this name. */
  readonly isDisabled: boolean;
}

/** Throws a `ConfigError` if the server can't be added to this client. It writes nothing. */
export async function planAddition(
  client: ClientId,
  name: string,
  server: NewServer,
  launcher: readonly string[],
): Promise<Addition> {
  const { path: file } = userFileOf(client);
  const source = { name, raw: writeEntry(client, name, server), entry: server };
  const reason = "command" in server ? localReason(source) : undefined;
  const fields = reason ? undefined : wrapEntry(client, source, (await isTrackedByGit(file)) ? ON_PATH : launcher);
  if (!fields) {
    const message = `${DIALECTS[client].label} can't run it under upkeep: ${reason ?? "its entry can't be wrapped"}`;
    throw new ConfigError(message, "Change that, or add the server in the client.");
  }
  if (existsSync(file)) await checkWritable(file);
  const text = existsSync(file) ? (await readTextFile(file)).text : "";
  const { entries } = await parseClientFile(file, await withAddition(text, { client, file, name, fields }));
  const isDisabled = entries.some((entry) => entry.name === name && entry.project === undefined && !isEnabled(entry));
  return { client, file, name, fields, isDisabled };
}

export async function applyAddition(addition: Addition, home: string): Promise<void> {
  const { file } = addition;
  await recordAdoptions(home, file);
  if (!existsSync(file)) return writePrivate(file, await withAddition("", addition));
  await rewrite(file, { home }, async (text, bytes) => {
    const edited = await withAddition(text, addition);
    await backUp(home, file, bytes);
    return edited;
  });
}

async function withAddition(text: string, { client, file, name, fields }: Omit<Addition, "isDisabled">) {
  const entries = isBlank(text) ? [] : (await parseClientFile(file, text)).entries;
  if (entries.some((entry) => entry.name === name && entry.project === undefined)) throw nameTaken(file, name);
  return withEntry(client, file, text, name, fields);
}

const nameTaken = (file: string, name: string) =>
  new ConfigError(
    `${file} has a server named "${name}" already`,
    "Use another name, or run `upkeep adopt` to supervise that one.",
  );
