// Decides what `adopt` does with each entry of a client's file. It writes nothing and starts no server.
import { execFile } from "node:child_process";
import { basename, dirname } from "node:path";
import { promisify } from "node:util";
import type { ClientEntry, ClientFile } from "../../config/dialects/read.ts";
import type { Environment } from "../../config/variables/environment.ts";
import { withCommandLine } from "../command-line.ts";
import { realPath } from "../find.ts";
import { runsUpkeep } from "../obstacles.ts";
import { type Fields, fieldsOf, isSame } from "../values.ts";
import { caveatOf, reasonToLeave } from "./reasons.ts";
import { wrapEntry, wrappedOf } from "./wrap-entry.ts";

const GIT_TIMEOUT_MS = 5_000;

export interface EntryChange {
  readonly source: ClientEntry;
  /** `unchanged` means that the entry runs upkeep already, and `repaired` that it ran another launcher. */
  readonly outcome: "adopted" | "repaired" | "unchanged" | "left";
  readonly note?: string;
  /** The new entry, if there is one. */
  readonly fields?: Fields;
}

export interface FilePlan {
  readonly file: ClientFile;
  readonly changes: readonly EntryChange[];
  /** Whether the new entries run `upkeep` from the PATH instead of the launcher. */
  readonly needsPath?: boolean;
}

export interface PlanOptions {
  readonly launcher: readonly string[];
  /** Whether the user named the file. */
  readonly named: boolean;
  readonly env: Environment;
}

export async function planAdoption(file: ClientFile, options: PlanOptions): Promise<FilePlan> {
  const tracked = await isTrackedByGit(file.path);
  const changes = file.entries.map((source): EntryChange => {
    // Other people use a tracked file too, so it gets no path of this machine.
    const change = planEntry(file, source, tracked ? { ...options, launcher: ["upkeep"] } : options);
    if (!tracked || !change.fields) return change;
    if (options.named)
      return { ...change, note: "git tracks the file, so everyone who uses it needs `upkeep` on the PATH" };
    return { source, outcome: "left", note: "git tracks the file; name it to change it anyway" };
  });
  return { file, changes, needsPath: tracked && changes.some(({ fields }) => fields) };
}

function planEntry({ dialect, path }: ClientFile, source: ClientEntry, { launcher, env }: PlanOptions): EntryChange {
  const raw = fieldsOf(source.raw);
  const wrapped = wrappedOf(raw);
  if (wrapped && !isSame(wrapped.launcher, launcher)) {
    return { source, outcome: "repaired", fields: withCommandLine(raw, [...launcher, ...wrapped.rest]) };
  }
  if (wrapped || runsUpkeep(source.entry)) return { source, outcome: "unchanged" };
  const note = reasonToLeave(source, env);
  const fields = note === undefined ? wrapEntry(dialect.id, source, launcher) : undefined;
  if (fields) return { source, outcome: "adopted", fields, note: caveatOf(path, source) };
  return { source, outcome: "left", note: note ?? "it is written in a form that `eject` could not restore" };
}

async function isTrackedByGit(path: string): Promise<boolean> {
  const file = realPath(path);
  // A repository's own config may name a program as its file system monitor.
  const args = [
    "-c",
    "core.fsmonitor=false",
    "--literal-pathspecs",
    "ls-files",
    "--error-unmatch",
    "--",
    basename(file),
  ];
  return promisify(execFile)("git", args, { cwd: dirname(file), timeout: GIT_TIMEOUT_MS }).then(
    () => true,
    () => false,
  );
}
