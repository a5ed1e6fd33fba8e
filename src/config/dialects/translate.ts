import { existsSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { ConfigError, type Locate, within } from "../error.ts";
import { isObject, transportName } from "../schema.ts";
import { ENTRY_KEYS, strayEntryKeys, strayWarning } from "../spelling.ts";
import type { ParsedFile } from "../syntax/parse.ts";
import { unsupportedKeys } from "../unsupported.ts";
import { escapeCommands, escapeLiteral } from "../variables/placeholders.ts";
import { EXPANDED_KEYS, variablesOf } from "../variables/variables.ts";
import { ClientSettings, type Scope } from "./client-settings.ts";
import { detectDialect } from "./detect.ts";
import type { Dialect } from "./dialect.ts";
import { Draft, type WrittenEntry } from "./draft.ts";
import { findEntries } from "./entries.ts";
import { dialectOf } from "./registry.ts";

export interface ClientEntry extends WrittenEntry {
  /**
   * The entry in upkeep's format, not yet validated or expanded. Keys that only the client understands are left out.
   */
  readonly entry: Readonly<Record<string, unknown>>;
  /** This is set if the entry could not be translated in full. */
  readonly problem?: { readonly message: string; readonly hint: string };
  /** This is set if the client has yet to ask the user whether it may start the server. */
  readonly unapproved?: boolean;
  /** Takes a path within `entry`, and names the key as it was written. */
  readonly locate: Locate;
  readonly warnings: readonly string[];
}

/** `entries` is undefined if the file has none of the keys under which its client lists servers. */
export function translateFile(parsed: ParsedFile, scope: Scope): { dialect: Dialect; entries?: ClientEntry[] } {
  const detection = detectDialect(parsed, scope.env);
  const dialect = dialectOf(detection);
  const home = (dialect.id === "gemini" && scope.env.GEMINI_CLI_HOME) || scope.home;
  const written = findEntries(parsed, dialect.id, home);
  const settings = new ClientSettings(parsed, scope, detection.guessed);
  const isOwn = dialect.id === "upkeep" || (detection.guessed && isOwnPath(parsed.file, scope.env));
  const entries = written?.map((each) => {
    const entry = translateEntry(each, dialect, parsed);
    return applyDisabled(isOwn ? entry : withoutCommands(entry, dialect), dialect, settings);
  });
  return { dialect, entries };
}

/** upkeep's own config looks like a client's once an entry of that client has been pasted into it. */
function isOwnPath(file: string, env: Scope["env"]): boolean {
  const path = resolve(file);
  return (
    /upkeep[^\\/]*(?:[\\/]config\.\w+)?$/i.test(path) ||
    (!!env.UPKEEP_HOME && dirname(path) === resolve(env.UPKEEP_HOME))
  );
}

/** upkeep runs no command for a client's entry that the client itself would not run. */
function withoutCommands(source: ClientEntry, { id, label }: Dialect): ClientEntry {
  const { headersHelper, ...entry }: Record<string, unknown> = source.entry;
  for (const key of EXPANDED_KEYS) if (key in entry) entry[key] = mapStrings(entry[key], escapeCommands);
  if (headersHelper === undefined) return { ...source, entry };
  if (id !== "claude-code") {
    const warning = `${source.locate(["headersHelper"])} is ignored. ${label} would not run it.`;
    return { ...source, entry, warnings: [...source.warnings, warning] };
  }
  // The entry may be copied to another file, and its command may be relative to the project.
  const cwd = entry.cwd ?? (source.project && escapeLiteral(source.project));
  return { ...source, entry: { ...entry, headersHelper, ...(cwd !== undefined && { cwd }) } };
}

/** If the client's record of disabled servers is damaged, the server counts as disabled, and the entry says why. */
function applyDisabled(source: ClientEntry, dialect: Dialect, settings: ClientSettings): ClientEntry {
  const disabled = { ...source, entry: { ...source.entry, enabled: false } };
  try {
    if (dialect.isDisabled?.(source, settings)) return disabled;
    return dialect.isUnapproved?.(source, settings) ? { ...source, unapproved: true } : source;
  } catch (error) {
    if (!(error instanceof ConfigError)) throw error;
    const message = `${source.locate([])} counts as disabled, since its client's settings can't be read: ${error.message}`;
    const { hint } = error;
    return { ...disabled, problem: { message, hint }, warnings: [...source.warnings, `${message}. ${hint}`] };
  }
}

function translateEntry(written: WrittenEntry, dialect: Dialect, parsed: ParsedFile): ClientEntry {
  const locateWritten = within(parsed.locate, written.path);
  const draft = new Draft(isObject(written.raw) ? written : { ...written, raw: {} });
  if (!isObject(written.raw)) draft.refuse([], "must be an object", 'Give it a "command" or a "url".');
  dialect.translate?.(draft, isObject(parsed.value) ? parsed.value : {});

  const { keys } = draft;
  const folder = dirname(resolve(parsed.file));
  for (const key of EXPANDED_KEYS)
    keys[key] = mapStrings(keys[key], (text) => dialect.convertPlaceholders(text, folder, key));
  for (const { key, name, text, from } of draft.references) draft.put([key, name], text, from);
  const { variablesFile } = dialect;
  if (variablesFile && variablesOf(keys).length > 0 && existsSync(join(folder, variablesFile))) {
    draft.put(["variablesFile"], escapeLiteral(join(folder, variablesFile)));
  }
  // The entry may be copied to another file, where a relative path would mean something else.
  for (const key of ["cwd", "envFile", "variablesFile"]) {
    keys[key] = mapStrings(keys[key], (path) => resolvePath(path, written.project === undefined ? folder : undefined));
  }
  draft.move("type", "transport");
  keys.transport = transportName(keys.transport);
  if (keys.disabled === true) draft.disable();
  if (typeof keys.disabled === "boolean") draft.take("disabled");

  const { error } = draft;
  const locate: Locate = (path) => locateWritten(draft.origin(path));
  // The written keys are included because a dialect may have removed one that it can't translate.
  const unsupported = unsupportedKeys({ ...(isObject(written.raw) && written.raw), ...keys });
  const strays = [...strayEntryKeys(keys, [...draft.knownKeys]), ...unsupported];
  return {
    ...written,
    entry: Object.fromEntries(Object.entries(keys).filter(([key, value]) => ENTRY_KEYS.includes(key) && value != null)),
    problem: error && { message: `${locateWritten(error.path)} ${error.message}`, hint: error.hint },
    locate,
    warnings: strays.map((stray) => strayWarning(stray, locate)),
  };
}

function mapStrings(value: unknown, change: (text: string) => string): unknown {
  const one = (item: unknown) => (typeof item === "string" ? change(item) : item);
  const oneOrList = (item: unknown) => (Array.isArray(item) ? item.map(one) : one(item));
  if (!isObject(value)) return oneOrList(value);
  return Object.fromEntries(Object.entries(value).map(([name, item]) => [name, oneOrList(item)]));
}

/** Resolves a relative path against `folder`, or against the workspace folder if `folder` is undefined. */
function resolvePath(path: string, folder: string | undefined): string {
  if (/^(?:$|[~/\\]|\$\{|[A-Za-z]:)/.test(path)) return path;
  if (folder !== undefined) return join(escapeLiteral(folder), path);
  return `\${workspaceFolder}/${path}`.replace(/\/\.(?=\/|$)/, "");
}
