// Reads a client's config file as a fleet, so that upkeep can serve it without an import.
import { homedir } from "node:os";
import { basename, isAbsolute, relative } from "node:path";
import { type EntryContext, readEntry } from "../entry.ts";
import { ConfigError } from "../error.ts";
import { type ConfigSource, type LoadedConfig, readFleet } from "../read.ts";
import type { ServerSpec } from "../settings.ts";
import { misspelt, strayDefaults, strayWarning } from "../spelling.ts";
import type { ParsedFile } from "../syntax/parse.ts";
import { ROOT_KEYS } from "./detect.ts";
import { type ClientEntry, translateFile } from "./translate.ts";

export function readClientFleet(parsed: ParsedFile, source: ConfigSource): LoadedConfig {
  const { value, locate } = parsed;
  const cwd = process.cwd();
  const { dialect, entries } = translateFile(parsed, { home: homedir(), cwd, env: source.env });
  if (!entries) {
    const rootKey = ROOT_KEYS[dialect.id];
    const suggestions = misspelt(value, [rootKey], []).map((stray) => strayWarning(stray, locate));
    const hint = [...suggestions, `That is where ${dialect.label} lists its servers.`].join(" ");
    throw new ConfigError(`${locate([])} has no "${rootKey}"`, hint);
  }
  const names = distinctNames(entries, cwd);
  const renamed = [...names]
    .filter(([entry, name]) => entry.name !== name)
    .map(([entry, name]) => `${entry.locate([])} is served as ${JSON.stringify(name)}: another entry has its name.`);
  const fleet = readFleet(value, source, (context) => {
    const defaults = { ...dialect.defaults, ...context.defaults };
    return entries.map((entry) => readClientEntry(names.get(entry) ?? entry.name, entry, { ...context, defaults }));
  });
  const strays = strayDefaults(value).map((stray) => strayWarning(stray, locate));
  return { ...fleet, warnings: [...strays, ...entries.flatMap(({ warnings }) => warnings), ...renamed] };
}

function readClientEntry(
  name: string,
  { entry, project, locate, problem }: ClientEntry,
  context: EntryContext,
): ServerSpec {
  const spec = readEntry(name, entry, { ...context, folder: project ?? context.folder, project, locate });
  return problem
    ? { ...spec, launch: { kind: "broken", ...problem }, adapt: undefined, readAgain: undefined, perCaller: undefined }
    : spec;
}

/**
 * Gives every entry a unique name. As in Claude Code, the current project's entry keeps a shared name, or else the
 * user's entry does.
 */
function distinctNames(entries: readonly ClientEntry[], cwd: string): Map<ClientEntry, string> {
  const priority = ({ project }: ClientEntry) => {
    if (project === undefined) return 0;
    const route = relative(project, cwd);
    return /^\.\.(?:[\\/]|$)/.test(route) || isAbsolute(route) ? -1 : project.length;
  };
  const written = new Set(entries.map(({ name }) => name));
  const taken = new Set<string>();
  const names = new Map<ClientEntry, string>();
  for (const entry of entries.toSorted((a, b) => priority(b) - priority(a))) {
    const stem = entry.project === undefined ? entry.name : `${entry.name}-${basename(entry.project)}`;
    let name = entry.name;
    for (let count = 1; taken.has(name) || (name !== entry.name && written.has(name)); count++) {
      name = count === 1 ? stem : `${stem}-${count}`;
    }
    taken.add(name);
    names.set(entry, name);
  }
  return names;
}
