// One code, ENOENT, stands for a missing folder, a missing program and a missing interpreter. This tells them apart.
import type { Redact } from "../../../base/redact.ts";
import { oneLine } from "../../../base/text.ts";
import type { CommandLaunch } from "../../../config/settings.ts";
import type { Fault } from "../../../lifecycle/cause.ts";
import { statOf, THIS_SYSTEM } from "../system.ts";
import type { ShellResult } from "./login-shell.ts";
import { environmentOf, foldersOnPath, isBareName, locate, pathsOf } from "./program.ts";
import type { FailedSearch } from "./search.ts";
import { codeOf } from "./spawn.ts";

const MAX_HINT_LENGTH = 2_000;

type Explanation = readonly [message: string, hint: string];

export function spawnFault(launch: CommandLaunch, error: unknown, redact: Redact, failedSearch?: FailedSearch): Fault {
  const code = codeOf(error) ?? "UNKNOWN";
  const [message, hint] = explainFolder(launch.cwd) ?? explainProgram(launch, code, failedSearch);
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

function explainProgram(launch: CommandLaunch, code: string, failedSearch: FailedSearch | undefined): Explanation {
  const failed = `The program "${launch.command}" could not be started (${code})`;
  switch (code) {
    case "ENOENT":
      return explainMissing(launch, failedSearch);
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

function explainMissing(launch: CommandLaunch, failedSearch: FailedSearch | undefined): Explanation {
  const { command, cwd = "" } = launch;
  const script = locate(command, launch, THIS_SYSTEM);
  if (script) {
    return [
      `The program "${script}" exists, but its interpreter was not found`,
      `Check the "#!" line at its top, and that its lines do not end in CRLF.`,
    ];
  }
  const { delimiter, resolve } = pathsOf(THIS_SYSTEM);
  const fix = fixFor(command);
  if (!isBareName(command, THIS_SYSTEM)) {
    return [`The program "${command}" was not found`, `${fix} upkeep looked for ${resolve(cwd, command)}`];
  }
  const path = foldersOnPath(environmentOf(launch, THIS_SYSTEM), THIS_SYSTEM);
  const further = [...new Set([...(failedSearch?.folders ?? []), ...(failedSearch?.shell?.folders ?? [])])];
  const others = further.filter((folder) => !path.includes(folder));
  const hint = [
    fix,
    failedSearch?.shell && describeShellResult(failedSearch.shell),
    `PATH was ${path.join(delimiter)}`,
    others.length > 0 && `and upkeep also looked in ${others.join(delimiter)}`,
  ];
  return [`The program "${command}" was not found on PATH`, hint.filter(Boolean).join(" ")];
}

function fixFor(command: string): string {
  if (THIS_SYSTEM.platform !== "win32" && /^cmd$|\.(?:cmd|bat|exe)$/i.test(command)) {
    return `This entry was written for Windows: name the program itself, as in "npx".`;
  }
  if (/\s/.test(command)) return `"command" is the program alone: put its arguments in "args".`;
  return `Install it, or set "command" to its full path.`;
}

function describeShellResult({ shell, folders, timedOut }: ShellResult): string {
  if (folders) return `The login shell (${shell}) does not have it either.`;
  return `The login shell (${shell}) ${timedOut ? "took too long to tell" : "did not tell"} its PATH.`;
}
