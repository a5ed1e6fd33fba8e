import { existsSync } from "node:fs";
import { resolve } from "node:path";
import type { KeyPath } from "../../config/error.ts";
import { isObject } from "../../config/schema.ts";
import { type FileProblem, problemOf, realPath } from "../find.ts";
import { backUp, rewrite } from "../rewrite.ts";
import { ConfigText } from "../text/config-text.ts";
import { changesBetween, type Fields, fieldsOf, isSame, stringsIn, valueAt } from "../values.ts";
import { type Installation, readInstallations, writeInstallations } from "./record.ts";

/** The keys that hold an entry's command line, in any dialect. */
const COMMAND_KEYS = ["command", "args", "transport"];

export interface EjectedEntry {
  readonly file: string;
  readonly name: string;
  /**
   * `gone` means that the entry was removed or now runs something else, and was left alone. `missing` means that its
   * file does not exist.
   */
  readonly outcome: "restored" | "gone" | "missing";
  /** The flags, headers and variables that were added for `wrap` by hand, and no longer apply. */
  readonly dropped?: readonly string[];
}

export interface EjectReport {
  readonly entries: readonly EjectedEntry[];
  readonly problems: readonly FileProblem[];
}

export interface EjectOptions {
  readonly home: string;
  /** By default, every file that upkeep changed is restored. */
  readonly files?: readonly string[];
  readonly dryRun?: boolean;
}

/**
 * Restores the entries that `install` replaced. A file that can't be written stays in the record. So does a missing
 * file, unless `files` names it: it may be on another branch, or on a drive that is not mounted.
 */
export async function eject({ home, files, dryRun }: EjectOptions): Promise<EjectReport> {
  let recorded = await readInstallations(home);
  const entries: EjectedEntry[] = [];
  const problems: FileProblem[] = [];
  for (const file of new Set(recorded.map((installation) => installation.file))) {
    if (files && !files.some((wanted) => realPath(resolve(wanted)) === realPath(file))) continue;
    const installations = recorded.filter((installation) => installation.file === file);
    if (!files && !existsSync(file)) {
      entries.push(...installations.map(({ name }) => ({ file, name, outcome: "missing" }) as const));
      continue;
    }
    try {
      entries.push(...(await ejectFile(file, installations, { home, dryRun })));
      recorded = recorded.filter((installation) => !installations.includes(installation));
      if (!dryRun) await writeInstallations(home, recorded);
    } catch (error) {
      problems.push(problemOf(file, error));
    }
  }
  return { entries, problems };
}

async function ejectFile(
  file: string,
  installations: Installation[],
  { home, dryRun }: EjectOptions,
): Promise<EjectedEntry[]> {
  let restored: Installation[] = [];
  const edit = async (text: string, bytes: Buffer) => {
    const config = new ConfigText(file, installations[0]?.syntax ?? "jsonc", text);
    // The newest edit is undone first, so that each undo finds the text as its edit left it.
    restored = installations.toReversed().filter((installation) => restore(config, installation));
    if (dryRun || restored.length === 0) return text;
    await backUp(home, file, bytes);
    return config.text;
  };
  if (existsSync(file)) await rewrite(file, edit);
  return installations.map((one) => ({ file, name: one.name, outcome: restored.includes(one) ? "restored" : "gone" }));
}

function restore(config: ConfigText, installation: Installation): boolean {
  const path = findEntry(config, installation);
  if (path) config.restore(path, reverted(installation, fieldsOf(config.at(path))), installation.undo);
  return path !== undefined;
}

/** Finds the entry's current path. It may have been renamed, or moved within a list. */
function findEntry(config: ConfigText, { path, server }: Installation): KeyPath | undefined {
  const parent = path.slice(0, -1);
  const siblings = config.at(parent);
  const keys = Array.isArray(siblings) ? [...siblings.keys()] : Object.keys(fieldsOf(siblings));
  return [path, ...keys.map((key) => [...parent, key])].find((candidate) => {
    const launch = COMMAND_KEYS.map((key) => config.at([...candidate, key]));
    return stringsIn(launch).some((word, index, words) => word === "attach" && words[index + 1] === server);
  });
}

/** Returns the original entry with the user's later edits applied. Edits to the `attach` command line are dropped. */
function reverted({ original, installed }: Installation, current: Fields): Fields {
  const edits = [...changesBetween(installed, current)].filter(([key]) => !COMMAND_KEYS.includes(key));
  const kept = edits.map(([key, now]) => [key, rebased(valueAt(original, [key]), valueAt(installed, [key]), now)]);
  return { ...original, ...Object.fromEntries(kept) };
}

/** Merges later edits into an object such as `env`, so that an added variable joins the original ones. */
function rebased(original: unknown, installed: unknown, current: unknown): unknown {
  if (isSame(original, installed) || !isObject(original)) return current;
  const edits = [...changesBetween(fieldsOf(installed), fieldsOf(current))].filter(([, now]) => now !== undefined);
  return { ...original, ...Object.fromEntries(edits) };
}
