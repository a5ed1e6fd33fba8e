// `upkeep update`: looks for new releases outside any start, whether or not an upkeep process runs the servers.
import { systemClock } from "../base/clock.ts";
import { redactor } from "../base/redact.ts";
import { commandLaunch } from "../config/launch.ts";
import { DEFAULT_SETTINGS, type ServerSpec } from "../config/settings.ts";
import { PENDING } from "../config/variables/commands.ts";
import { type Environment, wholeEnvironment } from "../config/variables/environment.ts";
import { secretsOfVariables } from "../config/variables/secrets.ts";
import { type Cause, FaultError } from "../lifecycle/cause.ts";
import { findProgram } from "../transports/stdio/launch/prepare.ts";
import { statOf, THIS_SYSTEM } from "../transports/stdio/system.ts";
import { checkAfterNextStart, checkForRelease, installCause, repair } from "./changes.ts";
import { INSTALLER_VARIABLE, type ManagedEntry, manageEntry, readEntryRecord } from "./entry.ts";
import type { Job } from "./installer.ts";
import { entriesFolder, pathsIn, readAllStarts, readInstalls, writeRecord } from "./layout.ts";
import { readRequest } from "./request.ts";

export interface KnownServer extends ServerSpec {
  /** Where its installs are, if it is known only from an earlier start. */
  readonly packageFolder?: string;
}

export type Update = { readonly name: string } & (
  | { readonly outcome: "unmanaged"; readonly reason: string }
  | { readonly outcome: "failed"; readonly cause: Cause }
  | {
      readonly outcome: "installed" | "current" | "held-back";
      readonly package: { readonly name: string; readonly version: string };
    }
);

interface Options {
  readonly retry: boolean | undefined;
  readonly signal: AbortSignal;
}

/** The config's servers, and then those that have been started, such as by `wrap`. These get the caller's secrets. */
export function knownServers(home: string, configured: readonly ServerSpec[], env: Environment): KnownServer[] {
  const isKept = ([name, value]: [string, string]) =>
    !INSTALLER_VARIABLE.test(name) || secretsOfVariables({ [name]: value }).length > 0;
  const baseEnv = Object.fromEntries(Object.entries(wholeEnvironment(env)).filter(isKept));
  const started = pathsIn(entriesFolder(home))
    .flatMap((file) => readEntryRecord(file)?.known ?? [])
    .filter(({ cwd = "", packageFolder }) => statOf(cwd) && statOf(packageFolder))
    .map(({ server, packageFolder, ...parts }) => {
      const { launch, secrets } = commandLaunch({ ...parts, baseEnv });
      return { name: server, launch, secrets, settings: DEFAULT_SETTINGS, variables: [], packageFolder };
    });
  return [...configured, ...started];
}

/** Yields one result for each server and package. */
export async function* updatePackages(
  home: string,
  servers: readonly KnownServer[],
  options: Options,
): AsyncGenerator<Update> {
  const byFolder = new Map<string, Update>();
  const reported = new Set<string>();
  const isFirst = (name: string, folder: string) => reported.size < reported.add(`${name}\n${folder}`).size;
  for (const server of servers) {
    const { name, packageFolder } = server;
    if (packageFolder !== undefined && reported.has(`${name}\n${packageFolder}`)) continue;
    let job = await jobFor(server, options.signal);
    if (typeof job === "string") {
      yield { name, outcome: "unmanaged", reason: job };
      continue;
    }
    let folder = packageFolder;
    let update: Update;
    try {
      if (lacksSecret(job, [])) job = await withSecrets(server, job);
      let entry = await manageEntry(home, name, job);
      if (typeof entry !== "string" && lacksSecret(job, entry.variables)) {
        job = await withSecrets(server, job);
        entry = await manageEntry(home, name, job);
      }
      if (typeof entry === "string") {
        yield { name, outcome: "unmanaged", reason: job.redact(entry) };
        continue;
      }
      folder ??= entry.packageFolder;
      if (folder !== entry.packageFolder) {
        // The settings have changed since, or have a secret in them. The server's next start has the right ones.
        if (reported.has(`${name}\n${entry.packageFolder}`)) continue;
        const message = `its settings here differ from those of its last start. Its next start looks: upkeep restart ${name}`;
        throw new FaultError({ kind: "config", message });
      }
      update = byFolder.get(folder) ?? (await updateEntry(name, job, entry, options));
      byFolder.set(folder, update);
    } catch (error) {
      options.signal.throwIfAborted();
      if (folder !== undefined) await checkAfterNextStart(folder).catch(() => {});
      update = { name, outcome: "failed", cause: installCause(job, error) };
    }
    if (isFirst(name, folder ?? "")) yield { ...update, name };
  }
}

async function jobFor({ launch: given, settings, secrets }: KnownServer, signal: AbortSignal): Promise<Job | string> {
  if (given.kind === "broken") return given.message;
  if (!settings.enabled) return "it is disabled";
  if (!settings.managedInstall) return "managedInstall is off";
  const request = given.kind === "command" && readRequest(given, THIS_SYSTEM);
  if (!request) return "it is not a plain npx or uvx command";
  const { launch } = await findProgram(given, { clock: systemClock }, signal);
  return { launch, request, clock: systemClock, redact: redactor(secrets), signal };
}

/** Whether the installer reads a variable whose command has not been run. `named` are those in its settings files. */
const lacksSecret = ({ launch }: Job, named: readonly string[]) =>
  Object.entries(launch.env).some(
    ([name, value]) =>
      value.includes(PENDING) && (INSTALLER_VARIABLE.test(name) || /_proxy$/i.test(name) || named.includes(name)),
  );

async function withSecrets(server: KnownServer, { clock, signal }: Job): Promise<Job> {
  const { runSecretCommands } = await import("../transports/stdio/secret-command.ts");
  const options = { clock, signal, limitMs: server.settings.startTimeout, learn() {} };
  const job = await jobFor(await runSecretCommands(server, options), signal);
  if (typeof job === "string") throw new FaultError({ kind: "config", message: job });
  return job;
}

async function updateEntry(name: string, job: Job, entry: ManagedEntry, { retry }: Options): Promise<Update> {
  await checkForRelease(job, entry);
  const [newest] = readInstalls(entry.packageFolder).list;
  if (!newest) throw new FaultError({ kind: "config", message: "its install was removed meanwhile" });
  const starts = [...readAllStarts(entry.packageFolder)];
  const holds = starts.filter(([, { heldBack }]) => heldBack?.id === newest.id);
  if (retry && holds.length > 0) {
    await repair(job, entry, newest);
    for (const [file, { worked }] of holds) writeRecord(file, { worked, retries: true });
  }
  const hasRun = starts.some(([, { worked }]) => worked[0]?.id === newest.id);
  const outcome = holds.length > 0 && !retry ? "held-back" : hasRun && holds.length === 0 ? "current" : "installed";
  return { name, outcome, package: { name: job.request.name, version: newest.version } };
}
