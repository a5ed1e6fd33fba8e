// One code, ENOENT, stands for a missing folder, a missing program and a missing interpreter. This tells them apart.
import { type Stats, statSync } from "node:fs";
import { basename, delimiter, resolve } from "node:path";
import type { Redact } from "../../base/redact.ts";
import { oneLine } from "../../base/text.ts";
import type { CommandLaunch } from "../../config/settings.ts";
import type { Fault } from "../../lifecycle/cause.ts";
import { codeOf, environmentOf, ON_WINDOWS } from "./spawn.ts";

const MAX_HINT_LENGTH = 2_000;
/** Where Node looks when the environment has no PATH. */
const FALLBACK_PATH = "/usr/bin:/bin";

type Explanation = readonly [message: string, hint: string];

export function spawnFault(launch: CommandLaunch, error: unknown, redact: Redact): Fault {
  const code = codeOf(error) ?? "UNKNOWN";
  const [message, hint] = explainFolder(launch.cwd) ?? explainProgram(launch, code);
  return {
    kind: "spawn-failed",
    code,
    message: oneLine(redact(message)),
    hint: oneLine(redact(hint), MAX_HINT_LENGTH),
    error,
  };
}

function explainFolder(cwd: string | undefined): Explanation | undefined {
  if (!cwd) return undefined;
  const stats = statOf(cwd);
  if (stats?.isDirectory()) return undefined;
  return [
    `The working directory "${cwd}" ${stats ? "is not a folder" : "does not exist"}`,
    `Create the folder, or correct the server's "cwd".`,
  ];
}

function explainProgram(launch: CommandLaunch, code: string): Explanation {
  const failed = `The program "${launch.command}" could not be started (${code})`;
  switch (code) {
    case "ENOENT":
      return explainMissing(launch);
    case "EACCES":
      return [failed, `Check that "command" names an executable file (chmod +x), and that "cwd" may be entered.`];
    case "E2BIG":
      return [failed, `The system refuses "args" and "env" of this size. Pass large values in a file.`];
    case "ERR_INVALID_ARG_VALUE":
      // Node's own message is no use here: it quotes a cut of the value, which may be part of a secret.
      return [failed, `"command" must not be empty, and "command", "args" and "env" must hold no NUL character.`];
    case "EAGAIN":
    case "EMFILE":
    case "ENFILE":
    case "ENOMEM":
      return [failed, "The system is short of processes, open files or memory. Free some, or raise the limit."];
    default:
      return [failed, "Run the command in a terminal to see why the system refuses it."];
  }
}

function explainMissing(launch: CommandLaunch): Explanation {
  const { command, cwd = "" } = launch;
  const onPath = basename(command) === command;
  const path = searchPath(launch);
  const files = (onPath ? path.split(delimiter) : [""]).map((folder) => resolve(cwd, folder, command));
  const script = files.find((file) => statOf(file)?.isFile());
  if (script) {
    return [
      `The program "${script}" exists, but its interpreter was not found`,
      `Check the "#!" line at its top, and that its lines do not end in CRLF.`,
    ];
  }
  const mend = /\s/.test(command)
    ? `"command" is the program alone: put its arguments in "args".`
    : `Install it, or set "command" to its full path.`;
  return onPath
    ? [`The program "${command}" was not found on PATH`, `${mend} PATH was ${path}`]
    : [`The program "${command}" was not found`, `${mend} upkeep looked for ${resolve(cwd, command)}`];
}

function searchPath(launch: CommandLaunch): string {
  const variables = Object.entries(environmentOf(launch));
  return variables.findLast(([name]) => (ON_WINDOWS ? name.toUpperCase() : name) === "PATH")?.[1] ?? FALLBACK_PATH;
}

function statOf(path: string): Stats | undefined {
  try {
    return statSync(path);
  } catch {
    return undefined;
  }
}
