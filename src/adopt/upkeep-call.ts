// Parses the command line of a client's entry that runs upkeep.
import { commandLineOf } from "./command-line.ts";
import { fieldsOf } from "./values.ts";

/** This flag tells the entries that upkeep wrapped from those that were written by hand, which `eject` leaves alone. */
export const MARKER = "--adopted";

const UPKEEP_PROGRAM = /(?:(?:^|[\\/])(?:mcp-)?upkeep(?:@\S+|\.\w+)?|[\\/]cli[\\/]main\.js)$/;
/** Node and the package runners, with the words that they need. They change nothing about where and how upkeep runs. */
const RUNNER_WORD = /^(?:(?:.*[\\/])?(?:node\w*|npx|bunx?|pnpm|yarn|cmd)(?:\.\w+)?|-y|--yes|dlx|\/c)$/i;
/** These run a command on another host, in a container or in a virtual machine. */
const REMOTE_RUNNERS = [
  "ssh|autossh|plink",
  "docker|docker-compose|podman|podman-compose|nerdctl|finch|container|kubectl|oc",
  "devcontainer|distrobox|distrobox-enter|toolbox|lxc|incus",
  "wsl|orb|lima|limactl|multipass",
];
/** A word with `=` sets a variable or a flag, whatever program its value names. */
const REMOTE_RUNNER = new RegExp(String.raw`^(?:[^=]*[\\/])?(?:${REMOTE_RUNNERS.join("|")})(?:\.exe|\.cmd)?$`, "i");
const FLAG_WITHOUT_VALUE = /^--(?:no-.*|pin|lazy|overlap|client-credentials)$/;

export interface UpkeepCall {
  /** The words that start upkeep. */
  readonly launcher: readonly string[];
  readonly subcommand: "wrap" | "attach";
  /** The words after the subcommand. */
  readonly args: readonly string[];
  /** Those of `args` that come before `--`. */
  readonly flags: readonly string[];
  /** The server's command line, after `--`. */
  readonly command: readonly string[];
  /** The first word that is no flag: a URL for `wrap`, and a server's name for `attach`. */
  readonly target?: string;
  /** The value of `--adopted`. It is empty if the flag has none, and undefined without the flag. */
  readonly origin?: string;
}

export function upkeepCallOf(raw: unknown): UpkeepCall | undefined {
  const words = commandLineOf(fieldsOf(raw)) ?? [];
  const at = words.findIndex((word, index) => index > 0 && (word === "wrap" || word === "attach"));
  if (at < 0) return undefined;
  const [launcher, args] = [words.slice(0, at), words.slice(at + 1)];
  const flags = args.includes("--") ? args.slice(0, args.indexOf("--")) : args;
  const origin = flags.find((word) => word === MARKER || word.startsWith(`${MARKER}=`))?.slice(MARKER.length + 1);
  if (origin === undefined && !UPKEEP_PROGRAM.test(launcher.at(-1) ?? "")) return undefined;
  const target = flags.find((word, index) => !word.startsWith("-") && !takesValue(flags[index - 1]));
  const subcommand = words[at] === "wrap" ? "wrap" : "attach";
  return { launcher, subcommand, args, flags, command: args.slice(flags.length + 1), target, origin };
}

/** False behind a program such as `docker`, `ssh` or `env`, where the server's command alone is not what the entry runs. */
export const startsDirectly = ({ launcher }: UpkeepCall): boolean =>
  launcher.slice(0, -1).every((word) => RUNNER_WORD.test(word));

/** False behind a program such as `docker` or `ssh`, whose arguments name another machine's files. */
export const runsOnThisMachine = ({ launcher }: UpkeepCall): boolean =>
  !launcher.some((word) => REMOTE_RUNNER.test(word));

/** Returns undefined unless `adopt` or `add --client` wrote the entry. */
export function adoptedCallOf(raw: unknown): UpkeepCall | undefined {
  const call = upkeepCallOf(raw);
  return call?.subcommand === "wrap" && call.origin !== undefined ? call : undefined;
}

/** Returns the name of the server that the entry attaches to, if there is one. */
export function attachedServerOf(raw: unknown): string | undefined {
  const call = upkeepCallOf(raw);
  return call?.subcommand === "attach" ? call.target : undefined;
}

const takesValue = (word = "") => /^--[\w-]+$/.test(word) && !FLAG_WITHOUT_VALUE.test(word);
