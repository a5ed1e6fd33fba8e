// Reads the command lines of `npx`, `npm exec`, `uvx` and `uv tool run`. Only forms whose whole meaning is known count.
import type { CommandLaunch } from "../config/settings.ts";
import type { Freshness } from "../lifecycle/installs.ts";
import { pathsOf } from "../transports/stdio/launch/program.ts";
import type { System } from "../transports/stdio/system.ts";

export interface PackageRequest {
  readonly installer: "npm" | "uv";
  /** The program that the entry names, such as `npx`. */
  readonly launcher: string;
  readonly name: string;
  /** The name with its version, tag or range, as it was written. */
  readonly spec: string;
  readonly freshness: Freshness;
  /** The launcher's options, each as one word. */
  readonly options: readonly string[];
  /** The program to run. Without it, npm's rules choose one of the package's. */
  readonly bin: string | undefined;
  /** The server's own arguments, which are the last of the entry's. */
  readonly args: readonly string[];
}

type Parsed = Omit<PackageRequest, "launcher">;

interface Grammar {
  readonly switches: readonly string[];
  /** The options that take a value, and the values that are accepted. */
  readonly valued: Readonly<Record<string, RegExp>>;
  readonly aliases: Readonly<Record<string, string>>;
}

const HTTP_URL = /^(?:[\w-]+=)?https?:\/\/\S+$/;
const PROGRAM = /^\w[\w.-]*$/;
/** A name and what follows its `@`. Paths, archives, aliases and repositories don't match. */
const NPM_SPEC = /^(?!.*\.(?:tgz|tar|tar\.gz)$)((?:@\w[\w.-]*\/)?\w[\w.-]*)(?:@([\w^~<>=*][\w^~<>=*.+| -]*))?$/i;
const NPM_VERSION = /^[v=]?\d+\.\d+\.\d+(?:[-+][\w.+-]+)?$/;
/** A name, extras, and a version or constraint. Scripts, archives and interpreters don't match. */
const UV_SPEC =
  /^(?!(?:c?python|pypy|graalpy|pyodide)w?[\d.]*t?(?:$|[^\w-])|.*\.(?:pyw?|whl|zip|tgz|tar(?:\.\w+)?)$)(\w[\w.-]*)(?:\[[\w,.-]+\])?(@latest|@\d[\w.!+]*|[<>=!~][\w<>=!~.,*+]+)?$/i;

const NPM: Grammar = {
  switches: ["--yes", "--quiet", "--silent"],
  valued: { "--package": NPM_SPEC, "--registry": HTTP_URL },
  aliases: { "-y": "--yes", "-q": "--quiet", "-s": "--silent" },
};
/** To npm itself, `-p` is `--parseable`. */
const NPX: Grammar = { ...NPM, aliases: { ...NPM.aliases, "-p": "--package" } };
const UV: Grammar = {
  switches: ["--quiet", "--no-progress", "--native-tls", "--system-certs"],
  valued: {
    "--from": UV_SPEC,
    "--with": UV_SPEC,
    "--python": /^[\w<>=][\w<>=.,@]*$/,
    "--index": HTTP_URL,
    "--default-index": HTTP_URL,
    "--index-url": HTTP_URL,
    "--extra-index-url": HTTP_URL,
  },
  aliases: { "-q": "--quiet", "-w": "--with", "-p": "--python", "-i": "--index-url" },
};

/** Returns undefined for a command that is no launcher, or that asks for more than a package from a registry. */
export function readRequest(
  { command, args }: Pick<CommandLaunch, "command" | "args">,
  system: System,
): PackageRequest | undefined {
  const onWindows = system.platform === "win32";
  const file = pathsOf(system).basename(command);
  const name = onWindows ? file.toLowerCase().replace(/\.(?:cmd|exe)$/, "") : file;
  if (name === "cmd" && onWindows) {
    const [flag, inner = "", ...rest] = args;
    // cmd.exe gives these characters a meaning of its own.
    const isLiteral = !/[%!^&|<>"\r\n]/.test(args.join(""));
    return flag?.toLowerCase() === "/c" && isLiteral ? readRequest({ command: inner, args: rest }, system) : undefined;
  }
  const parsed = parse(name, args);
  return parsed && { ...parsed, launcher: command };
}

function parse(launcher: string, args: readonly string[]): Parsed | undefined {
  if (launcher === "npx") return npmRequest(readOptions(args, NPX));
  if (launcher === "npm" && (args[0] === "exec" || args[0] === "x")) return npmExecRequest(args.slice(1));
  if (launcher === "uvx") return uvRequest(readOptions(args, UV));
  return launcher === "uv" && args[0] === "tool" && args[1] === "run" ? parse("uvx", args.slice(2)) : undefined;
}

interface Words {
  readonly options: readonly string[];
  /** Whether a `--` ended the options. */
  readonly isSeparated: boolean;
  readonly rest: readonly string[];
}

function readOptions(args: readonly string[], { switches, valued, aliases }: Grammar): Words | undefined {
  const options: string[] = [];
  let at = 0;
  for (let arg = args[at]; arg?.startsWith("-") && arg !== "--"; arg = args[++at]) {
    const [, written = "", inline] = /^([^=]*)(?:=(.*))?$/s.exec(arg) ?? [];
    const option = aliases[written] ?? written;
    if (switches.includes(option) && inline === undefined) {
      options.push(option);
      continue;
    }
    const value = inline ?? args[++at] ?? "";
    if (!valued[option]?.test(value)) return undefined;
    options.push(`${option}=${value}`);
  }
  const isSeparated = args[at] === "--";
  return { options, isSeparated, rest: args.slice(isSeparated ? at + 1 : at) };
}

/** Takes out the option that names the package, where that differs from the program. */
function targetOf(words: Words | undefined, option: string) {
  const [first, ...args] = words?.rest ?? [];
  const given = words?.options.filter((word) => word.startsWith(`${option}=`)) ?? [];
  if (!words || first === undefined || given.length > 1 || (given[0] && !PROGRAM.test(first))) return undefined;
  const options = words.options.filter((word) => word !== given[0]);
  return { spec: given[0]?.slice(option.length + 1) ?? first, bin: given[0] && first, options, args };
}

function npmRequest(words: Words | undefined): Parsed | undefined {
  const target = targetOf(words, "--package");
  const [, name, wanted = ""] = NPM_SPEC.exec(target?.spec ?? "") ?? [];
  if (!target || !name) return undefined;
  return { ...target, installer: "npm", name, freshness: NPM_VERSION.test(wanted) ? "never" : "hourly" };
}

/** Unlike `npx`, npm takes any option for its own until it meets a `--`. */
function npmExecRequest(args: readonly string[]): Parsed | undefined {
  const words = readOptions(args, NPM);
  if (!words || words.isSeparated) return npmRequest(words);
  if (words.rest[1] === "--") return npmRequest({ ...words, rest: words.rest.toSpliced(1, 1) });
  return words.rest.some((word) => word.startsWith("-")) ? undefined : npmRequest(words);
}

function uvRequest(words: Words | undefined): Parsed | undefined {
  const target = targetOf(words, "--from");
  const [, name, wanted = ""] = UV_SPEC.exec(target?.spec ?? "") ?? [];
  if (!target || !name) return undefined;
  const isExact = /^(?:@|==)\d[\w.!+]*$/.test(wanted);
  // Without `@latest`, uv is content with what its cache knows.
  const freshness = wanted === "@latest" ? "hourly" : isExact ? "never" : "daily";
  return { ...target, installer: "uv", name, bin: target.bin ?? name, freshness };
}
