// Decides whether upkeep may run an entry's package itself. The launcher is asked once, and its answer is kept for as
// long as nothing that it depends on has changed.
import { realpathSync } from "node:fs";
import { delimiter, join, resolve } from "node:path";
import { shortDigest } from "../base/digest.ts";
import type { CommandLaunch } from "../config/settings.ts";
import { secretsOfVariables } from "../config/variables/secrets.ts";
import { asObject } from "../protocol/json.ts";
import { environmentOf, locate, overlaid, type Variables, variableOf } from "../transports/stdio/launch/program.ts";
import { statOf, THIS_SYSTEM } from "../transports/stdio/system.ts";
import { type Inspection, type Installer, interpreterOf, type Job, type Setup } from "./installer.ts";
import { entriesFolder, packagesFolder, readRecord, type StoredInstall, startsFolder, writeRecord } from "./layout.ts";
import type { PackageRequest } from "./request.ts";

/** An entry whose package upkeep installs. */
export interface ManagedEntry extends Pick<Inspection, "variables"> {
  readonly setup: Setup;
  readonly packageFolder: string;
  readonly startsFile: string;
}

/** As much of an entry as `upkeep update` needs, with no secret and none of the server's own arguments. */
export interface KnownEntry extends Pick<CommandLaunch, "command" | "args" | "env" | "cwd"> {
  readonly server: string;
  readonly packageFolder: string;
}

interface EntryRecord extends Inspection {
  /** A digest of the inspection's files and variables as they were then. */
  readonly stamp: string;
  readonly known?: KnownEntry;
}

/** The variables by which npm and uv find their settings, or that are settings. */
export const INSTALLER_VARIABLE =
  /^(?:npm_|uv_|xdg_(?:config|data)_|(?:home|userprofile|appdata|prefix|destdir|node_options|node_env)$)/i;

/** The installers' code, and node:crypto with it, is loaded only when there is something to ask or to install. */
export const loadInstaller = async ({ installer }: PackageRequest): Promise<Installer> =>
  installer === "npm" ? (await import("./npm.ts")).npm : (await import("./uv.ts")).uv;

/** Resolves to the reason if only the launcher can run the entry. Throws if the launcher or the home fails. */
export async function manageEntry(home: string, server: string, job: Job): Promise<ManagedEntry | string> {
  const { launch, request } = job;
  const launcherFile = locate(request.launcher, launch, THIS_SYSTEM);
  if (!launcherFile) return `${request.launcher} was not found`;
  const env = environmentOf(launch, THIS_SYSTEM);
  const cwd = resolve(launch.cwd ?? "");
  const variables = Object.entries(env).filter(([name]) => INSTALLER_VARIABLE.test(name));
  // PATH itself is left out, because some version managers give each terminal one of its own.
  const programs = [realpathSync(launcherFile), interpreterOf(request, launch)];
  const identity = [server, request.spec, request.options, cwd, programs, variables.sort()];
  const file = join(entriesFolder(home), `${shortDigest(JSON.stringify(identity))}.json`);
  const folderOf = ({ key }: Setup) => join(packagesFolder(home), `${stemOf(request.name)}-${key}`);

  let record = readEntryRecord(file);
  if (!record || record.stamp !== stampOf(record, env)) {
    const inspection = await (await loadInstaller(request)).inspect(job, launcherFile);
    const { setup } = inspection;
    const known = typeof setup === "string" ? undefined : { server, packageFolder: folderOf(setup), cwd };
    record = { ...inspection, stamp: stampOf(inspection, env), known: known && withoutSecrets(known, job, inspection) };
    writeRecord(file, record);
  }
  const { setup } = record;
  if (typeof setup === "string") return setup;
  const packageFolder = folderOf(setup);
  // A secret among the arguments may be new at each start.
  const args = request.args.map((arg) => job.redact(arg));
  const starts = `${shortDigest(JSON.stringify([server, request.bin, args]))}.json`;
  return { setup, variables: record.variables, packageFolder, startsFile: join(startsFolder(packageFolder), starts) };
}

const stemOf = (name: string) =>
  name
    .replace(/^@.*\//, "")
    .slice(0, 24)
    .replace(/[^\w-]/g, "_");

export function readEntryRecord(file: string): EntryRecord | undefined {
  const record = readRecord(file);
  const { key, command, path } = asObject(record.setup);
  const hasSetup =
    typeof record.setup === "string" || (typeof key === "string" && [command, path].every(Array.isArray));
  return hasSetup && [record.files, record.variables].every(Array.isArray)
    ? (record as unknown as EntryRecord)
    : undefined;
}

function stampOf({ files, variables }: Inspection, env: Variables): string {
  const stamps = files.map(statOf).map((stats) => stats && [stats.size, stats.mtimeMs]);
  return shortDigest(JSON.stringify([stamps, variables.map((name) => env[name])]));
}

function withoutSecrets(
  known: Pick<KnownEntry, "server" | "packageFolder" | "cwd">,
  { launch, request, redact }: Job,
  { variables }: Inspection,
): KnownEntry {
  const isWanted = (name: string) => INSTALLER_VARIABLE.test(name) || /^path$/i.test(name) || variables.includes(name);
  const isPublic = ([name, value]: [string, string]) =>
    redact(value) === value && secretsOfVariables({ [name]: value }).length === 0;
  const env = Object.entries(environmentOf(launch, THIS_SYSTEM)).filter((pair) => isWanted(pair[0]) && isPublic(pair));
  const args = launch.args.slice(0, launch.args.length - request.args.length).map((arg) => redact(arg));
  return { ...known, command: launch.command, args, env: Object.fromEntries(env) };
}

/** How to run an install's program as the launcher would have. Undefined if the launcher could not choose one. */
export function launchOf(
  { launch, request }: Pick<Job, "launch" | "request">,
  { setup, packageFolder }: ManagedEntry,
  install: StoredInstall,
): CommandLaunch | undefined {
  const bin = request.bin ?? install.bin;
  if (bin === undefined) return undefined;
  const bins = join(packageFolder, install.folder, install.bins);
  const given = variableOf(environmentOf(launch, THIS_SYSTEM), "PATH", THIS_SYSTEM);
  const PATH = [bins, ...setup.path, ...(given === undefined ? [] : [given])].join(delimiter);
  const ofNpm = { npm_lifecycle_script: bin, ...(request.bin && { npm_config_package: request.spec }) };
  const added = { ...setup.env, ...(request.installer === "npm" && ofNpm), PATH };
  const result = {
    ...launch,
    args: request.args,
    env: overlaid(launch.env, added, THIS_SYSTEM),
    cwd: setup.cwd ?? launch.cwd,
  };
  // With `--package`, npm runs any program on PATH, as in `npx -p PKG node script.js`.
  const folders = request.installer === "npm" && request.bin ? PATH.split(delimiter) : [bins];
  return { ...result, command: locate(bin, result, THIS_SYSTEM, folders) ?? join(bins, bin) };
}
