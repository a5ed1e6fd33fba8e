import { existsSync } from "node:fs";
import { resolve } from "node:path";
import { type ClientEntry, parseClientFile } from "../../config/dialects/read.ts";
import type { KeyPath } from "../../config/error.ts";
import { isObject } from "../../config/schema.ts";
import type { EjectedEntry, EjectOptions, EjectReport } from "../eject-report.ts";
import { type FileProblem, problemOf, realPath } from "../find.ts";
import { readOwnConfig } from "../own-config.ts";
import { backUp, rewrite } from "../rewrite.ts";
import { ConfigText } from "../text/config-text.ts";
import { attachedServerOf } from "../upkeep-call.ts";
import { changesBetween, type Fields, fieldsOf, isSame, unlessEmpty, valueAt } from "../values.ts";
import { type Installation, readInstallations, writeInstallations } from "./record.ts";

/** The keys that hold an entry's command line, in any dialect. */
const COMMAND_KEYS = ["command", "cmd", "args", "transport"];

/** The keys of upkeep's entry that say how the server is run or reached. */
const SERVER_KEYS = ["command", "args", "env", "cwd", "url", "headers"];

/**
 * Restores the entries that `install` replaced. A file that can't be written stays in the record. So does a missing
 * file, unless `forget` is set: it may be on another branch, or on a drive that is not mounted.
 */
export async function uninstall(options: EjectOptions): Promise<EjectReport> {
  const { home, files, dryRun, forget } = options;
  let recorded = await readInstallations(home);
  const entries: EjectedEntry[] = [];
  const problems: FileProblem[] = [];
  for (const file of new Set(recorded.map((installation) => installation.file))) {
    if (files && !files.some((wanted) => realPath(resolve(wanted)) === realPath(file))) continue;
    const installations = recorded.filter((installation) => installation.file === file);
    if (!forget && !existsSync(file)) {
      entries.push(...installations.map(({ name }) => ({ file, name, outcome: "missing" }) as const));
      continue;
    }
    try {
      entries.push(...(await ejectFile(file, installations, options)));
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
  let paths = new Map<Installation, KeyPath | undefined>();
  let sources: readonly ClientEntry[] = [];
  const edit = async (text: string, bytes: Buffer) => {
    const config = new ConfigText(file, installations[0]?.syntax ?? "jsonc", text);
    // The newest edit is undone first, so that each undo finds the text as its edit left it.
    paths = new Map(installations.toReversed().map((installation) => [installation, restore(config, installation)]));
    if (config.text === text) return text;
    sources = (await parseClientFile(file, config.text)).entries;
    if (dryRun) return text;
    await backUp(home, file, bytes);
    return config.text;
  };
  if (existsSync(file)) await rewrite(file, { home }, edit);
  // A config that can't be read must not stand in the way of leaving upkeep.
  const own = await readOwnConfig(home, process.env).catch(() => undefined);
  return installations.map((installation) => {
    const { name, server } = installation;
    const path = paths.get(installation);
    const restored = sources.find((source) => isSame(source.path, path))?.entry;
    const current = valueAt(own?.servers, [server]);
    const changed = restored && current ? unlessEmpty(changedKeys(restored, fieldsOf(current))) : undefined;
    return { file, name, outcome: path ? "restored" : "gone", changed };
  });
}

/** Both entries are in upkeep's format. Only keys are returned, since the values may be secrets. */
function changedKeys(restored: Fields, current: Fields): string[] {
  return SERVER_KEYS.flatMap((key) => {
    const [before, now] = [restored[key], current[key]];
    if (key !== "env" && key !== "headers") return isSame(before ?? [], now ?? []) ? [] : key;
    return [...changesBetween(fieldsOf(before), fieldsOf(now)).keys()].map((name) => `${key}.${name}`);
  });
}

/** Returns the path of the restored entry, or undefined if the entry is gone. */
function restore(config: ConfigText, installation: Installation): KeyPath | undefined {
  const path = findEntry(config, installation);
  if (path) config.restore(path, reverted(installation, fieldsOf(config.at(path))), installation.undo);
  return path;
}

/** Finds the entry's current path. It may have been renamed, or moved within a list. */
export function findEntry(config: ConfigText, { path, server }: Installation): KeyPath | undefined {
  const parent = path.slice(0, -1);
  const siblings = config.at(parent);
  const keys = Array.isArray(siblings) ? [...siblings.keys()] : Object.keys(fieldsOf(siblings));
  const candidates = [path, ...keys.map((key) => [...parent, key])];
  return candidates.find((candidate) => attachedServerOf(config.at(candidate)) === server);
}

/** Returns the original entry with the user's later edits applied. Edits to the `attach` command line are dropped. */
export function reverted({ original, installed }: Installation, current: Fields): Fields {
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
