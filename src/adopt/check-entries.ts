// Checks that clients can still start the entries that run upkeep. It starts no server.
import { execFile } from "node:child_process";
import { existsSync } from "node:fs";
import { isAbsolute } from "node:path";
import { promisify } from "node:util";
import type { ClientEntry, ClientFile } from "../config/dialects/read.ts";
import { wholeEnvironment } from "../config/variables/environment.ts";
import { locate } from "../transports/stdio/launch/program.ts";
import { THIS_SYSTEM } from "../transports/stdio/system.ts";
import { commandLineOf } from "./command-line.ts";
import { isEnabled } from "./import/plan.ts";
import { wrappedOf } from "./in-place/wrap-entry.ts";
import { launcherFile } from "./launcher.ts";
import { runsUpkeep } from "./obstacles.ts";
import { fieldsOf } from "./values.ts";

const LAUNCH_TIMEOUT_MS = 20_000;

/** A desktop client's PATH is often no more than this. */
const DESKTOP_PATH = "/usr/bin:/bin";

export interface EntryCheck {
  readonly client: string;
  readonly file: string;
  readonly name: string;
  /** This is set if the entry is broken. */
  readonly problem?: { readonly message: string; readonly hint: string };
}

export async function checkEntries(files: readonly ClientFile[], home: string): Promise<EntryCheck[]> {
  const launcher = launcherFile(home);
  let launcherWorks: Promise<boolean> | undefined;

  async function check(file: ClientFile, source: ClientEntry): Promise<EntryCheck[]> {
    const raw = fieldsOf(source.raw);
    const words = commandLineOf(raw) ?? [];
    const start = words.slice(0, Math.max(0, words.findIndex(isSubcommand)));
    if (start.length === 0 || !isEnabled(source) || !runsUpkeep(source.entry)) return [];
    let message = start.filter((word) => isAbsolute(word) && !existsSync(word)).map((path) => `${path} is gone`)[0];
    if (start[0] === "upkeep" && !isOnPath("upkeep")) message = "`upkeep` is not on the PATH";
    // Only upkeep's own launcher is run, because a project's file may name any program.
    if (!message && start[0] === launcher) {
      launcherWorks ??= findsUpkeep(launcher);
      if (!(await launcherWorks)) message = "its launcher finds no working Node and upkeep";
    }
    const problem = message ? { message, hint: repairFor(source, start, words[start.length]) } : undefined;
    return [{ client: file.dialect.label, file: file.path, name: source.name, problem }];
  }

  return (await Promise.all(files.flatMap((file) => file.entries.map((source) => check(file, source))))).flat();
}

export function isOnPath(command: string): boolean {
  const baseEnv = wholeEnvironment(process.env);
  const launch = { kind: "command", command, args: [], env: {}, baseEnv, cwd: undefined } as const;
  return locate(command, launch, THIS_SYSTEM) !== undefined;
}

const isSubcommand = (word: string) => word === "wrap" || word === "attach";

function repairFor({ raw }: ClientEntry, [program]: string[], subcommand: string | undefined): string {
  if (program === "upkeep") return "Install upkeep globally.";
  if (wrappedOf(fieldsOf(raw))) return "Run `upkeep adopt` again.";
  if (subcommand !== "attach") return "Correct the entry's command.";
  // Older entries name Node and upkeep by their paths.
  return `Run ${program?.endsWith("upkeep") ? "" : "`upkeep eject`, then "}\`upkeep import --install\` again.`;
}

function findsUpkeep(launcher: string): Promise<boolean> {
  const options = { env: { HOME: process.env.HOME, PATH: DESKTOP_PATH }, timeout: LAUNCH_TIMEOUT_MS };
  return promisify(execFile)(launcher, ["wrap", "--help"], options).then(
    () => true,
    () => false,
  );
}
