// Refuses an entry in which a caller's value would choose what runs. It knows the common shells and launchers, and so
// catches a mistake in a config. What any other program makes of its arguments is up to that program.
import type { CommandLaunch } from "../settings.ts";
import { hasMark, refuseMisplaced } from "./caller.ts";

/** These join all their arguments into a line for a shell. */
const LINE_READER = /^(?:cmd|powershell|pwsh|ssh|wsl|su|.*\.(?:bat|cmd))$/;
const POSIX_SHELL = /^(?:ba|da|a|k|z|c|tc|fi)?sh$/;
/** Their first operand is a program, a script, a package or an image. */
const LAUNCHER =
  /^(?:node|tsx|bunx?|deno|np[mx]|pnp[mx]|yarn|uvx?|pipx|py|python[\d.]*|ruby|perl|php|java|dotnet|go|docker|podman|env|sudo)$/;
const SUBCOMMAND = /^(?:run|exec|x|dlx|tool)$/;
/** The options of launchers whose value is the next word, and so is not the operand. */
const VALUED_OPTION =
  /^(?:-[eprvw]|--(?:from|with|package|python|require|import|directory|project|env|volume|mount|name|network|user))$/;
const ASSIGNMENT = /^(?:--env=)?(\w+)=/;
const CODE_VARIABLE =
  /^(?:PATH|PATHEXT|SHELL|COMSPEC|BASH_ENV|NODE_(?:OPTIONS|PATH)|PYTHON(?:PATH|HOME|STARTUP)|RUBYOPT|PERL5(?:OPT|LIB)|JAVA_TOOL_OPTIONS|CLASSPATH|DOCKER_HOST|LD_(?:PRELOAD|LIBRARY_PATH|AUDIT)|(?:DYLD|NPM_CONFIG|UV|PIP)_.*)$/i;

const CHOOSES = "where it could choose the program";
const USE_ENV = `Pass the value in "env". A shell line can then read it as "$NAME".`;

const nameOf = (word: string) => word.replace(/^.*[\\/]|\.exe$/gis, "").toLowerCase();

/** Takes a launch that still has its marks. */
export function checkProgram({ command, args, env, cwd }: Omit<CommandLaunch, "kind" | "baseEnv">): void {
  for (const [name, value] of Object.entries(env))
    if (hasMark(value) && CODE_VARIABLE.test(name)) refuseMisplaced(["env", name], CHOOSES, "Use another variable.");
  if (cwd && hasMark(cwd) && /^(?![\\/]|[a-z]:).*[\\/]/i.test(command))
    refuseMisplaced(["cwd"], CHOOSES, 'Give "command" as an absolute path.');
  if (!args.some(hasMark)) return;
  // One launcher may start another, as in `docker run IMAGE sh -c LINE`.
  const words = [command, ...args];
  for (const [start, word] of words.entries()) {
    const rest = args.slice(start);
    const name = nameOf(word);
    const isShell = LINE_READER.test(name) || POSIX_SHELL.test(name);
    const at = rest.slice(0, codeWords(name, rest)).findIndex((arg) => hasMark(arg) && (isShell || !isData(arg)));
    if (at >= 0) refuseMisplaced(["args", start + at], isShell ? "where a shell would read it" : CHOOSES, USE_ENV);
  }
}

/** How many of a program's first arguments say what it runs. */
function codeWords(program: string, args: readonly string[]): number {
  const through = (index: number) => (index < 0 ? args.length : index + 1);
  if (LINE_READER.test(program)) return args.length;
  if (POSIX_SHELL.test(program)) {
    const lineFlag = args.findIndex((arg) => /^-(?:[a-z]*c[a-z]*|-command)$/.test(arg));
    return through(args.findIndex((arg, at) => at > lineFlag && !/^[-+]/.test(arg)));
  }
  if (!LAUNCHER.test(program)) return 0;
  const isOperand = (arg: string, at: number) =>
    !(arg.startsWith("-") || SUBCOMMAND.test(arg) || ASSIGNMENT.test(arg) || VALUED_OPTION.test(args[at - 1] ?? ""));
  return through(args.findIndex(isOperand));
}

/** A variable for the program that a launcher starts, as in `docker run -e NAME=VALUE`. */
function isData(arg: string): boolean {
  const [, name] = /^(?:--env=)?([A-Z_][A-Z\d_]*)=[^'"`]*$/.exec(arg) ?? [];
  return name !== undefined && !CODE_VARIABLE.test(name);
}
