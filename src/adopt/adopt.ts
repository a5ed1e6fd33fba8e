// Carries out an import plan, and reports the outcome for each entry.

import { ConfigError } from "../config/error.ts";
import { ownConfigFile } from "../store/home.ts";
import type { Launcher } from "./attach-entry.ts";
import type { FileProblem } from "./find.ts";
import { type InstallReport, install } from "./install.ts";
import { exclusively } from "./lock.ts";
import { editOwnConfig, type OwnConfig, readOwnConfig } from "./own-config.ts";
import { isOn, type Plan, type PlannedServer, plainName, type Source } from "./plan.ts";
import { readInstallations } from "./record.ts";
import { isSame, valueAt } from "./values.ts";
import type { Verdict } from "./warm-up.ts";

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

export interface AdoptOptions {
  readonly home: string;
  /** If this is set, the clients' entries are also rewritten to run `upkeep attach`. */
  readonly launcher?: Launcher;
}

/** Reports what the plan would do if every server worked. */
export function foresee(plan: Plan, installs: boolean): EntryReport[] {
  const verdicts = plan.servers.map((server) => ({ ...server, ruling: "install", note: "" }) as const);
  return reportEntries(plan, verdicts, (source) => installs && isOn(source));
}

/**
 * `own` is upkeep's config as it was when the plan was made. That file is written before the clients' files, so that no
 * client's entry ever names a server that does not exist.
 */
export function adopt(
  plan: Plan,
  verdicts: readonly Verdict[],
  own: OwnConfig,
  options: AdoptOptions,
): Promise<ImportReport> {
  const { home, launcher } = options;
  return exclusively(home, async () => {
    if (launcher) await readInstallations(home);
    await refuseIfChanged(home, own, verdicts);
    const changed = verdicts.filter(({ name, entry }) => !isSame(entry, valueAt(own.servers, [name])));
    if (changed.length > 0) await editOwnConfig(home, new Map(changed.map(({ name, entry }) => [name, entry])));
    const working = verdicts.filter(({ ruling }) => ruling === "install");
    const { installed = [], backups = [], problems = [] } = launcher ? await install(working, { home, launcher }) : {};
    return { entries: reportEntries(plan, verdicts, (source) => installed.includes(source)), backups, problems };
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
  verdicts: readonly Verdict[],
  isInstalled: (source: Source) => boolean,
): EntryReport[] {
  const origin = ({ file, name }: Source) => ({ client: file.dialect.label, file: file.path, name });
  const judged = verdicts.flatMap((verdict) =>
    verdict.sources.map((source): EntryReport => {
      const { name: server, entry, note, tools } = verdict;
      const notes = [
        server !== source.name && `kept as "${server}": ${whyRenamed(source.name)}`,
        verdict.sources[0] !== source && `the same as ${verdict.sources[0]?.file.dialect.label}'s`,
        isOn(source) ? note : "switched off",
      ].filter((text): text is string => Boolean(text));
      const outcome = isInstalled(source) ? "installed" : "imported";
      return { ...origin(source), server, isolation: String(entry.isolation ?? "shared"), outcome, tools, notes };
    }),
  );
  return [
    ...judged,
    ...plan.left.map(({ source, reason }) => ({ ...origin(source), outcome: "left", notes: [reason] }) as const),
    ...plan.attached.map((source) => ({ ...origin(source), outcome: "attached", notes: [] }) as const),
  ];
}

const whyRenamed = (name: string) =>
  plainName(name) === name ? "a different server has its name" : "its name is not safe as an argument";
