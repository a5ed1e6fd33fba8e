// Decides what `adopt` does with each entry of a client's file. It writes nothing and starts no server.
import type { ClientEntry, ClientFile } from "../../config/dialects/read.ts";
import { withCommandLine } from "../command-line.ts";
import { runsUpkeep } from "../obstacles.ts";
import { adoptedCallOf } from "../upkeep-call.ts";
import { type Fields, fieldsOf, isSame } from "../values.ts";
import { isTrackedByGit, ON_PATH } from "./git.ts";
import { type LoginCheck, loginReason } from "./login.ts";
import { caveatOf, reasonToLeave } from "./reasons.ts";
import { wrapEntry } from "./wrap-entry.ts";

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
}

export interface PlanOptions extends LoginCheck {
  readonly launcher: readonly string[];
  /** Whether the user named the file. */
  readonly named: boolean;
}

export async function planAdoption(file: ClientFile, options: PlanOptions): Promise<FilePlan> {
  const tracked = await isTrackedByGit(file.path);
  const plan = async (source: ClientEntry): Promise<EntryChange> => {
    const change = planEntry(file, source, tracked ? { ...options, launcher: ON_PATH } : options);
    if (!change.fields) return change;
    if (tracked && !options.named) return left(source, "git tracks the file; name it to change it anyway");
    const reason = change.outcome === "adopted" ? await loginReason(source, options) : undefined;
    if (reason) return left(source, reason);
    if (!tracked) return change;
    return { ...change, note: "git tracks the file, so everyone who uses it needs `upkeep` on the PATH" };
  };
  return { file, changes: await Promise.all(file.entries.map(plan)) };
}

function planEntry({ dialect, path }: ClientFile, source: ClientEntry, { launcher, env }: PlanOptions): EntryChange {
  const call = adoptedCallOf(source.raw);
  if (call && !isSame(call.launcher, launcher)) {
    const fields = withCommandLine(fieldsOf(source.raw), [...launcher, "wrap", ...call.args]);
    return { source, outcome: "repaired", fields };
  }
  if (call || runsUpkeep(source.entry)) return { source, outcome: "unchanged" };
  const reason = reasonToLeave(dialect.id, source, env);
  if (reason) return left(source, reason);
  const fields = wrapEntry(dialect.id, source, launcher);
  if (!fields) return left(source, "it is written in a form that `eject` could not restore");
  return { source, outcome: "adopted", fields, note: caveatOf(path, source) };
}

const left = (source: ClientEntry, note: string): EntryChange => ({ source, outcome: "left", note });
