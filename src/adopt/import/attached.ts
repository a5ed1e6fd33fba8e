// Finds the entries in clients' files that run `upkeep attach NAME`.
import { existsSync } from "node:fs";
import type { ClientEntry, ClientFile } from "../../config/dialects/read.ts";
import { findClientConfigs, readClientConfigs } from "../find.ts";
import { attachedServerOf } from "../upkeep-call.ts";
import { fieldsOf } from "../values.ts";
import { type Installation, readInstallations } from "./record.ts";

function entriesAttachedTo(server: string, files: readonly ClientFile[]): ClientEntry[] {
  return files.flatMap(({ entries }) => entries.filter(({ raw }) => attachedServerOf(raw) === server));
}

/** The names of the variables that are set on a server's entries, in the installed files and in those of `folder`. */
export async function entryVariables(home: string, server: string, folder: string): Promise<string[]> {
  const installed = (await readInstallations(home)).filter((each) => each.server === server).map(({ file }) => file);
  const found = await Promise.all([findClientConfigs({ cwd: folder }), readClientConfigs(installed)]);
  const entries = found.flatMap(({ files }) => entriesAttachedTo(server, files));
  return [...new Set(entries.flatMap(({ entry }) => Object.keys(fieldsOf(entry.env))))];
}

/**
 * The installations whose server no entry attaches to any more, in `files` or in any file on record. A file that is
 * missing or unreadable may come back, so its servers count as in use.
 */
export async function findOrphans(home: string, files: readonly ClientFile[]): Promise<Installation[]> {
  const installations = await readInstallations(home);
  const recorded = await readClientConfigs(installations.map(({ file }) => file));
  const isUnknown = (file: string) => !existsSync(file) || recorded.problems.some(({ path }) => path === file);
  const isInUse = (name: string) =>
    entriesAttachedTo(name, [...files, ...recorded.files]).length > 0 ||
    installations.some(({ server, file }) => server === name && isUnknown(file));
  return installations.filter(({ server }) => !isInUse(server));
}
