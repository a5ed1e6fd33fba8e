// Checks that clients can still run the entries that use upkeep. It starts no server.
import { execFile } from "node:child_process";
import { existsSync } from "node:fs";
import { isAbsolute } from "node:path";
import { promisify } from "node:util";
import type { ClientEntry, ClientFile } from "../config/dialects/read.ts";
import { ownConfigFile } from "../store/home.ts";
import { isInstalledLauncher, launcherCommand } from "./launcher.ts";
import { isEnabled } from "./obstacles.ts";
import { readOwnConfig } from "./own-config.ts";
import { isOnPath } from "./paths.ts";
import { runsOnThisMachine, type UpkeepCall, upkeepCallOf } from "./upkeep-call.ts";
import { fieldsOf, isSame } from "./values.ts";

const LAUNCH_TIMEOUT_MS = 20_000;

/** A desktop client's PATH is often no more than this. On Windows it is the same as a terminal's. */
const DESKTOP_PATH = process.platform === "win32" ? process.env.PATH : "/usr/bin:/bin";

/** Only the client knows the value of a word that matches this. */
const CLIENT_VARIABLE = /\$|\{(?:env|file):/;

interface Problem {
  readonly message: string;
  readonly hint: string;
}

export interface EntryCheck {
  readonly client: string;
  readonly file: string;
  readonly name: string;
  /** This is set if the entry is broken. */
  readonly problem?: Problem;
}

export interface CheckOptions {
  readonly home: string;
  /** Returns what is wrong with the arguments of a subcommand, if anything. */
  readonly usageError: (subcommand: UpkeepCall["subcommand"], args: readonly string[]) => string | undefined;
}

export async function checkEntries(files: readonly ClientFile[], options: CheckOptions): Promise<EntryCheck[]> {
  const launcher = launcherCommand(options);
  let launcherWorks: Promise<boolean> | undefined;

  async function launchError([program = "", ...words]: readonly string[], path: unknown): Promise<string | undefined> {
    const missing = [program, ...words.filter(isAbsolute)].map((word) => missingProgram(word, path)).find(Boolean);
    // Only upkeep's own launcher is run, because a project's file may name any program.
    if (missing || !isSame([program, ...words], launcher)) return missing;
    launcherWorks ??= findsUpkeep(launcher);
    return (await launcherWorks) ? undefined : "its launcher finds no working Node and upkeep";
  }

  async function problemOf(source: ClientEntry, call: UpkeepCall): Promise<Problem | undefined> {
    const isHere = runsOnThisMachine(call);
    const message = await launchError(
      isHere ? call.launcher : call.launcher.slice(0, 1),
      fieldsOf(source.entry.env).PATH,
    );
    if (message) return { message, hint: repairFor(call) };
    // Another machine has its own files, config and version of upkeep.
    return isHere ? (argumentsProblem(call, options) ?? serverProblem(source, call, options.home)) : undefined;
  }

  async function check(file: ClientFile, source: ClientEntry): Promise<EntryCheck[]> {
    const call = upkeepCallOf(source.raw);
    if (!call || !isEnabled(source)) return [];
    const problem = await problemOf(source, call);
    return [{ client: file.dialect.label, file: file.path, name: source.name, problem }];
  }

  return (await Promise.all(files.flatMap((file) => file.entries.map((source) => check(file, source))))).flat();
}

/** A relative path is not judged, since it depends on the folder that the client starts in. `path` is the entry's own PATH. */
function missingProgram(program: string, path?: unknown): string | undefined {
  if (CLIENT_VARIABLE.test(program)) return undefined;
  if (isAbsolute(program)) return existsSync(program) ? undefined : `${program} is gone`;
  const env = typeof path === "string" ? { PATH: path } : undefined;
  if (/[\\/]/.test(program) || CLIENT_VARIABLE.test(env?.PATH ?? "")) return undefined;
  return isOnPath(program, env) ? undefined : `\`${program}\` is not on the PATH`;
}

function repairFor({ launcher, subcommand, origin }: UpkeepCall): string {
  if (launcher[0] === "upkeep") return "Install upkeep globally.";
  if (origin !== undefined) return "Run `upkeep adopt` again.";
  if (!isInstalledLauncher(launcher)) return "Correct the entry's command.";
  return subcommand === "attach" ? "Run `upkeep import --install` again." : "Run `upkeep adopt` again.";
}

function argumentsProblem({ subcommand, args, flags }: UpkeepCall, { usageError }: CheckOptions): Problem | undefined {
  const isKnown = flags.every((word, index) => flags[index - 1] === "--header" || !CLIENT_VARIABLE.test(word));
  const message = isKnown ? usageError(subcommand, args) : undefined;
  return message ? { message, hint: `Correct the entry's arguments. See \`upkeep ${subcommand} --help\`.` } : undefined;
}

async function serverProblem({ entry }: ClientEntry, call: UpkeepCall, home: string): Promise<Problem | undefined> {
  const env = fieldsOf(entry.env);
  const [program] = call.command;
  if (call.subcommand === "wrap") {
    const message = program && (isAbsolute(program) || !("PATH" in env)) ? missingProgram(program) : undefined;
    return message ? { message, hint: "Install it, or correct the server's command, which follows --." } : undefined;
  }
  const itsHome = typeof env.UPKEEP_HOME === "string" ? env.UPKEEP_HOME : home;
  if (call.target === undefined || CLIENT_VARIABLE.test(call.target + itsHome)) return undefined;
  // The rest of `doctor` reports a config that can't be read.
  const own = await readOwnConfig(itsHome, process.env).catch(() => undefined);
  if (!own || Object.hasOwn(own.servers, call.target)) return undefined;
  return {
    message: `${ownConfigFile(itsHome)} has no server named "${call.target}"`,
    hint: "Add it with `upkeep add`, or run `upkeep eject`.",
  };
}

function findsUpkeep([program = "", ...words]: readonly string[]): Promise<boolean> {
  const options = {
    env: { HOME: process.env.HOME, PATH: DESKTOP_PATH },
    timeout: LAUNCH_TIMEOUT_MS,
    windowsHide: true,
  };
  return promisify(execFile)(program, [...words, "wrap", "--help"], options).then(
    () => true,
    () => false,
  );
}
