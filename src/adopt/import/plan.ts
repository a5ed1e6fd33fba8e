// Decides which server in upkeep's config each client's entry becomes. It starts nothing and writes nothing.

import { basename } from "node:path";
import type { DialectId } from "../../config/dialects/detect.ts";
import type { ClientEntry, ClientFile } from "../../config/dialects/read.ts";
import { DIALECTS } from "../../config/dialects/registry.ts";
import { readEntry } from "../../config/entry.ts";
import { URL_START_TIMEOUT } from "../../config/settings.ts";
import { isEnabled, reasonToSkip, runsUpkeep } from "../obstacles.ts";
import type { OwnConfig } from "../own-config.ts";
import { dependsOnFolder } from "../project.ts";
import { raisedLimits, TIME_LIMIT_KEYS } from "../time-limits.ts";
import { type Fields, fieldsOf, isSame, valueAt, without } from "../values.ts";
import type { Installation } from "./record.ts";

export interface SourceEntry extends ClientEntry {
  readonly file: ClientFile;
}

export interface PlannedServer {
  readonly name: string;
  /** The entry as it will be written to upkeep's config. */
  readonly entry: Fields;
  readonly sources: readonly SourceEntry[];
  /** It takes the place of another definition, which its client has dropped. */
  readonly replaces?: boolean;
}

export interface Plan {
  readonly servers: readonly PlannedServer[];
  /** Entries that upkeep can't run as their client does. */
  readonly left: readonly { readonly source: SourceEntry; readonly reason: string }[];
  readonly attached: readonly SourceEntry[];
}

export interface PlanOptions {
  readonly install: boolean;
  readonly cwd: string;
  /** Whether the user named the files, which approves their servers. */
  readonly named?: boolean;
  /** The names of the entries that stay with their clients. */
  readonly skip?: readonly string[];
  /** The installations whose servers no client uses any more. */
  readonly orphans?: readonly Installation[];
}

/**
 * These clients still apply their own tool filter to `attach`. A copy of that filter in upkeep's config would keep a
 * tool hidden after the user enables it in the client.
 */
const FILTERING_CLIENTS: readonly DialectId[] = [
  "windsurf",
  "gemini",
  "codex",
  "copilot",
  "goose",
  "hermes",
  "mcpproxy",
];

export function planImport(files: readonly ClientFile[], own: OwnConfig, options: PlanOptions): Plan {
  const servers = new Map<string, PlannedServer>();
  const left: Plan["left"][number][] = [];
  const attached: SourceEntry[] = [];
  const entryOf = (name: string) => servers.get(name)?.entry ?? valueAt(own.servers, [name]);
  const sources = files.flatMap((file) => file.entries.map((entry) => ({ ...entry, file })));

  const addSource = (source: SourceEntry) => {
    const clientFilters = options.install && isEnabled(source) && FILTERING_CLIENTS.includes(source.file.dialect.id);
    const wanted = clientFilters ? without(source.entry, ["tools"]) : source.entry;
    const isSameServer = (entry: unknown) =>
      [wanted, source.entry].some((one) => isSame(definition(one), definition(entry)));
    const isFree = (name: string) => name === source.name || !sources.some((other) => other.name === name);
    const orphan = options.orphans?.find(
      ({ file, path, server }) => file === source.file.path && isSame(path, source.path) && !servers.has(server),
    );
    const fits = (name: string) => (entryOf(name) === undefined ? isFree(name) : isSameServer(entryOf(name)));
    const name = orphan?.server ?? nameFor(source, fits);
    const isOutdated = entryOf(name) !== undefined && !isSameServer(entryOf(name));
    const present = isOutdated ? undefined : entryOf(name);
    let entry =
      present === undefined
        ? { ...wanted, lazy: wanted.lazy ?? true, capabilities: wanted.capabilities ?? "client" }
        : fieldsOf(present);
    if (clientFilters) entry = without(entry, ["tools"]);
    if (isEnabled(source) && !isEnabled({ entry })) entry = without(entry, ["enabled", "disabled"]);
    if (source.project !== undefined || dependsOnFolder(source.entry, options.cwd)) entry = perProject(entry);
    if (options.install && isEnabled(source)) entry = asInItsClient(name, entry, source, own);
    else entry = withDefaultTimeout(name, entry, source, own);
    const { sources: earlier = [], replaces = isOutdated } = servers.get(name) ?? {};
    servers.set(name, { name, entry, sources: [...earlier, source], replaces });
  };

  for (const source of sources) {
    if (runsUpkeep(source.entry)) {
      attached.push(source);
      continue;
    }
    const reason = reasonToLeave(source, own, options);
    if (reason === undefined) addSource(source);
    else left.push({ source, reason });
  }
  return { servers: [...servers.values()], left, attached };
}

function reasonToLeave(source: SourceEntry, own: OwnConfig, { skip, named }: PlanOptions): string | undefined {
  if (skip?.includes(source.name)) return "named by --skip";
  if (source.unapproved && !named) return "it is not approved in its client; approve it there, or name the file";
  return reasonToSkip(source, own.context);
}

/** Carries over a client's default call timeout, where upkeep's is shorter. */
function withDefaultTimeout(name: string, entry: Fields, source: SourceEntry, { context }: OwnConfig): Fields {
  const { id } = source.file.dialect;
  if (entry.callTimeout !== undefined || DIALECTS[id].defaults?.callTimeout === undefined) return entry;
  const { callTimeout } = raisedLimits(readEntry(name, entry, context).settings, id, source.entry);
  return callTimeout === undefined ? entry : { ...entry, callTimeout };
}

/** Gives a local server its client's folder, unless the user has chosen an isolation, and any server its client's time. */
function asInItsClient(name: string, entry: Fields, source: SourceEntry, { context }: OwnConfig): Fields {
  const { settings } = readEntry(name, entry, context);
  // A URL's default `startTimeout` is shorter, which does not show while its entry lacks the client's variables.
  const isDefaultStart =
    entry.url !== undefined && (entry.startTimeout ?? context.defaults?.startTimeout) === undefined;
  const current = isDefaultStart ? { ...settings, startTimeout: URL_START_TIMEOUT } : settings;
  const needsFolder = entry.command !== undefined && (entry.isolation ?? context.defaults?.isolation) === undefined;
  return {
    ...(needsFolder ? perProject(entry) : entry),
    ...raisedLimits(current, source.file.dialect.id, source.entry),
  };
}

/** Gives each project its own instance. `client` isolation is kept, since it separates projects already. */
export const perProject = (entry: Fields): Fields =>
  entry.isolation === "client" ? entry : { ...entry, isolation: "project" };

/** Normalises an entry for comparison, by dropping the keys that import sets itself and those with default values. */
function definition(entry: unknown): Fields {
  const {
    type,
    transport = type,
    ...keys
  } = without(fieldsOf(entry), ["lazy", "isolation", "capabilities", "enabled", "disabled", ...TIME_LIMIT_KEYS]);
  const nonEmpty = Object.entries(keys).filter(([, value]) => !isSame(value, []) && !isSame(value, {}));
  return { ...Object.fromEntries(nonEmpty), transport: transport === "stdio" ? undefined : transport };
}

/** Returns the entry's own name if that fits, and otherwise appends the name of its project or client. */
function nameFor({ name, project, file }: SourceEntry, fits: (name: string) => boolean): string {
  const stem = safeName(`${name}-${project === undefined ? file.dialect.id : basename(project)}`);
  let candidate = safeName(name);
  for (let count = 1; !fits(candidate); count++) candidate = count === 1 ? stem : `${stem}-${count}`;
  return candidate;
}

/** Returns a name that no client expands as a variable, and that `attach` does not mistake for a flag. */
export const safeName = (text: string): string =>
  text.replace(/[^\p{L}\p{N}_. /@:-]+/gu, "-").replace(/^[-. ]+/, "") || "server";
