// Decides what `adopt` does with each entry of a client's file. It writes nothing and starts no server.
import { execFile } from "node:child_process";
import { basename, dirname } from "node:path";
import { promisify } from "node:util";
import type { ClientEntry, ClientFile } from "../../config/dialects/read.ts";
import type { Environment } from "../../config/variables/environment.ts";
import { realPath } from "../find.ts";
import { clientFeatureOf, runsUpkeep } from "../obstacles.ts";
import { isEnabled } from "../plan.ts";
import { type Fields, fieldsOf, isSame } from "../values.ts";
import { commandLineOf, withCommandLine } from "./command-line.ts";
import { wrapEntry, wrappedOf } from "./wrap-entry.ts";

const GIT_TIMEOUT_MS = 5_000;
const LOOPBACK_URL = /^https?:\/\/(?:127\.0\.0\.1|localhost|\[::1\])(?:[:/]|$)/;
const CREDENTIAL_HEADER = /authorization|token|key|secret/i;
const NETWORK_VARIABLE = /^(?:https?_proxy|NODE_EXTRA_CA_CERTS|SSL_CERT_FILE)$/i;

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
  return { file, changes };
}

function planEntry({ dialect }: ClientFile, source: ClientEntry, { launcher, env }: PlanOptions): EntryChange {
  const raw = fieldsOf(source.raw);
  const wrapped = wrappedOf(raw);
  if (wrapped && !isSame(wrapped.launcher, launcher)) {
    return { source, outcome: "repaired", fields: withCommandLine(raw, [...launcher, ...wrapped.rest]) };
  }
  if (wrapped || runsUpkeep(source.entry)) return { source, outcome: "unchanged" };
  const note = reasonToLeave(source, env);
  const fields = note === undefined ? wrapEntry(dialect.id, source, launcher) : undefined;
  if (fields) return { source, outcome: "adopted", fields };
  return { source, outcome: "left", note: note ?? "it is written in a form that `eject` could not restore" };
}

function reasonToLeave(source: ClientEntry, env: Environment): string | undefined {
  const { entry, problem } = source;
  if (!isEnabled(source)) return "it is switched off";
  const obstacle = problem?.message ?? clientFeatureOf(source);
  if (obstacle) return obstacle;
  if (typeof entry.url === "string") {
    const hasCredentials = Object.keys(fieldsOf(entry.headers)).some((name) => CREDENTIAL_HEADER.test(name));
    if (LOOPBACK_URL.test(entry.url)) return undefined;
    if (!hasCredentials) return "its client may hold a login for it, which upkeep can't use";
    const needed = Object.keys(env).find((name) => NETWORK_VARIABLE.test(name) && env[name]);
    return needed && `it may need ${needed}, which its client might not pass on to upkeep`;
  }
  // Some clients split such a command into words, and others take it for a path.
  const [program = ""] = commandLineOf(fieldsOf(source.raw)) ?? [];
  const hasArguments = /^[^\s/\\]+\s|\s[-/]/.test(program);
  return hasArguments ? "its command seems to include arguments; move them to its list of arguments" : undefined;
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
