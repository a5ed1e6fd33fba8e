// Rewrites clients' entries to run `upkeep attach`.

import { type ClientFile, parseClientFile } from "../../config/dialects/read.ts";
import { ConfigError } from "../../config/error.ts";
import { type FileProblem, problemOf } from "../find.ts";
import { isEnabled } from "../obstacles.ts";
import { backUp, rewrite } from "../rewrite.ts";
import { ConfigText } from "../text/config-text.ts";
import { fieldsOf, isSame } from "../values.ts";
import { attachEntry, type Launcher } from "./attach-entry.ts";
import type { PlannedServer, SourceEntry } from "./plan.ts";
import { type Installation, readInstallations, writeInstallations } from "./record.ts";

export interface InstallReport {
  readonly installed: readonly SourceEntry[];
  readonly backups: readonly { readonly file: string; readonly backup: string }[];
  readonly problems: readonly FileProblem[];
}

export interface InstallOptions {
  readonly home: string;
  readonly launcher: Launcher;
}

interface Job {
  readonly source: SourceEntry;
  readonly server: PlannedServer;
}

const EMPTY_REPORT: InstallReport = { installed: [], backups: [], problems: [] };

/** A disabled entry is left unchanged, so that the client's toggle still works and upkeep never starts the server. */
export async function install(servers: readonly PlannedServer[], options: InstallOptions): Promise<InstallReport> {
  const jobs = servers.flatMap((server) => server.sources.filter(isEnabled).map((source) => ({ source, server })));
  const reports: InstallReport[] = [];
  for (const file of new Set(jobs.map(({ source }) => source.file))) {
    const fileJobs = jobs.filter(({ source }) => source.file === file);
    const failed = (error: unknown) => ({ ...EMPTY_REPORT, problems: [problemOf(file.path, error)] });
    reports.push(await installInto(file, fileJobs, options).catch(failed));
  }
  return {
    installed: reports.flatMap(({ installed }) => installed),
    backups: reports.flatMap(({ backups }) => backups),
    problems: reports.flatMap(({ problems }) => problems),
  };
}

async function installInto(file: ClientFile, jobs: readonly Job[], options: InstallOptions): Promise<InstallReport> {
  const { home, launcher } = options;
  const earlier = await readInstallations(home);
  let report = EMPTY_REPORT;
  await rewrite(file.path, { home }, async (text, bytes) => {
    const { entries } = await parseClientFile(file.path, text);
    const config = new ConfigText(file.path, file.dialect.syntax, text);
    const replaced = new Map<SourceEntry, Installation>();
    const problems: FileProblem[] = [];
    for (const job of jobs) {
      const { name, path, entry, raw } = job.source;
      const now = entries.find((candidate) => isSame(candidate.path, path));
      try {
        if (!isSame([now?.entry, now?.raw], [entry, raw])) throw changedSince(file, name);
        replaced.set(job.source, replaceEntry(config, job, launcher));
      } catch (error) {
        problems.push(problemOf(file.path, error));
      }
    }
    report = { ...EMPTY_REPORT, problems };
    if (replaced.size === 0) return text;
    // The backup and the record are written before the file changes. A record of an edit that was never made is
    // harmless.
    const backup = await backUp(home, file.path, bytes);
    const fresh = [...replaced.values()];
    const isSuperseded = (old: Installation) => fresh.some((one) => isSame(identity(one), identity(old)));
    await writeInstallations(home, [...earlier.filter((old) => !isSuperseded(old)), ...fresh]);
    report = { installed: [...replaced.keys()], backups: [{ file: file.path, backup }], problems };
    return config.text;
  });
  return report;
}

function replaceEntry(config: ConfigText, { source, server }: Job, launcher: Launcher): Installation {
  const { name, path, raw, file } = source;
  const perProject = server.entry.isolation === "project" || server.entry.isolation === "client";
  const installed = attachEntry(file.dialect.id, source, { server: server.name, perProject, launcher });
  const undo = config.set(path, installed);
  const { syntax } = file.dialect;
  return {
    file: file.path,
    syntax,
    name,
    path: [...path],
    server: server.name,
    original: fieldsOf(raw),
    installed,
    undo,
  };
}

const identity = ({ file, path, server }: Installation) => [file, path, server];

const changedSince = ({ path }: ClientFile, name: string) =>
  new ConfigError(`${path}: ${JSON.stringify(name)} has changed since it was read`, "Run the import again.");
