// Carries out an import plan, and reports the outcome for each entry.

import { readFile } from "node:fs/promises";
import { ConfigError } from "../../config/error.ts";
import { ownConfigFile } from "../../store/home.ts";
import type { FileProblem } from "../find.ts";
import { withEditLock } from "../lock.ts";
import { isEnabled } from "../obstacles.ts";
import { editOwnConfig, type OwnConfig, readOwnConfig } from "../own-config.ts";
import { backUp } from "../rewrite.ts";
import { adoptedCallOf } from "../upkeep-call.ts";
import { isSame, valueAt } from "../values.ts";
import type { Launcher } from "./attach-entry.ts";
import { type InstallReport, install } from "./install.ts";
import { type Plan, type PlannedServer, type SourceEntry, safeName } from "./plan.ts";
import { readInstallations } from "./record.ts";
import type { CheckedServer } from "./warm-up.ts";

/** A report holds no command line, URL or variable, so it can't leak a secret. */
export interface EntryReport {
  readonly client: string;
  readonly file: string;
  readonly name: string;
  /** The server's name in upkeep's config. */
  readonly server?: string;
  readonly isolation?: string;
  /**
   * `imported` means that it was copied to upkeep's config and its client's file is unchanged. `left` means that it was
   * not copied. `attached` means that it already runs upkeep.
   */
  readonly outcome: "installed" | "imported" | "left" | "attached";
  readonly tools?: number;
  readonly notes: readonly string[];
}

export interface ImportReport {
  readonly entries: readonly EntryReport[];
  readonly backups: InstallReport["backups"];
  readonly problems: readonly FileProblem[];
}

export interface ImportOptions {
  readonly home: string;
  /** If this is set, the clients' entries are also rewritten to run `upkeep attach`. */
  readonly launcher?: Launcher;
}

/** Reports what `applyImport` would do. */
export function previewImport(plan: Plan, checked: readonly CheckedServer[], installs: boolean): EntryReport[] {
  const working = checked.filter(({ action }) => installs && action === "install").flatMap(({ sources }) => sources);
  return reportEntries(plan, checked, (source) => working.includes(source) && isEnabled(source));
}

/**
 * `own` is upkeep's config as it was when the plan was made. That file is written before the clients' files, so that no
 * client's entry ever names a server that does not exist.
 */
export function applyImport(
  plan: Plan,
  checked: readonly CheckedServer[],
  own: OwnConfig,
  options: ImportOptions,
): Promise<ImportReport> {
  const { home, launcher } = options;
  return withEditLock(home, async () => {
    if (launcher) await readInstallations(home);
    await refuseIfChanged(home, own, checked);
    const changed = checked.filter(({ name, entry }) => !isSame(entry, valueAt(own.servers, [name])));
    const config = ownConfigFile(home);
    if (changed.some(({ replaces }) => replaces)) await backUp(home, config, await readFile(config));
    if (changed.length > 0) await editOwnConfig(home, new Map(changed.map(({ name, entry }) => [name, entry])));
    const working = checked.filter(({ action }) => action === "install");
    const { installed = [], backups = [], problems = [] } = launcher ? await install(working, { home, launcher }) : {};
    return { entries: reportEntries(plan, checked, (source) => installed.includes(source)), backups, problems };
  });
}

/** The warm-up may have taken minutes, so the config may have been edited since the plan was made. */
async function refuseIfChanged(home: string, own: OwnConfig, servers: readonly PlannedServer[]): Promise<void> {
  const now = await readOwnConfig(home, own.context.env);
  if (servers.every(({ name }) => isSame(valueAt(now.servers, [name]), valueAt(own.servers, [name])))) return;
  throw new ConfigError(`${ownConfigFile(home)} changed during the import`, "Nothing was written. Run it again.");
}

function reportEntries(
  plan: Plan,
  checked: readonly CheckedServer[],
  isInstalled: (source: SourceEntry) => boolean,
): EntryReport[] {
  const origin = ({ file, name }: SourceEntry) => ({ client: file.dialect.label, file: file.path, name });
  const planned = checked.flatMap((result) =>
    result.sources.map((source): EntryReport => {
      const { name: server, entry, note, tools } = result;
      const notes = [
        server !== source.name && `kept as "${server}": ${whyRenamed(source.name)}`,
        result.replaces && "replaces its earlier definition in upkeep's config, which is backed up",
        result.sources[0] !== source && `the same as ${result.sources[0]?.file.dialect.label}'s`,
        isEnabled(source) ? note : "switched off",
      ].filter((text): text is string => Boolean(text));
      const outcome = isInstalled(source) ? "installed" : "imported";
      return { ...origin(source), server, isolation: String(entry.isolation ?? "shared"), outcome, tools, notes };
    }),
  );
  return [
    ...planned,
    ...plan.left.map(({ source, reason }) => ({ ...origin(source), outcome: "left", notes: [reason] }) as const),
    ...plan.attached.map((source) => {
      const notes = adoptedCallOf(source.raw) ? ["it is adopted; to share it, run `upkeep eject` first"] : [];
      return { ...origin(source), outcome: "attached", notes } as const;
    }),
  ];
}

const whyRenamed = (name: string) =>
  safeName(name) === name ? "a different server has its name" : "its name is not safe as an argument";
