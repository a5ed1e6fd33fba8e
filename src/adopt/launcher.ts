// The script that clients' entries run. Its path stays the same when Node or upkeep moves.
import { createHash } from "node:crypto";
import { existsSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import { upkeepHome } from "../store/home.ts";
import { writePrivate } from "./rewrite.ts";
import { launcherNode, writeWindowsLauncher } from "./windows/launcher.ts";

export interface Installed {
  readonly node: string;
  /** The path of upkeep's `main.js`. */
  readonly script: string;
  readonly home: string;
}

const ON_WINDOWS = process.platform === "win32";
const EXECUTABLE = 0o700;

/** Where Node's installers and version managers put it. A desktop client's PATH often has none of these. */
const USUAL_NODES = [
  "/opt/homebrew/bin/node",
  "/usr/local/bin/node",
  "/usr/bin/node",
  '"$HOME"/.volta/bin/node',
  '"$HOME"/.nvm/versions/node/*/bin/node',
  '"$HOME"/.local/share/fnm/node-versions/*/installation/bin/node',
  '"$HOME"/.local/share/mise/installs/node/*/bin/node',
  '"$HOME"/.asdf/installs/nodejs/*/bin/node',
];

/** These patterns match the `engines` range of package.json. */
const SUPPORTED_VERSIONS = "v20.19.*|v20.[2-9][0-9].*|v22.1[2-9].*|v22.[2-9][0-9].*|v2[3-9].*|v[3-9][0-9].*";

const BASH = "/bin/bash";

/** The launcher is outside UPKEEP_HOME, so that deleting that takes no server away. Each UPKEEP_HOME has its own. */
export function launcherFile(home: string, userHome = homedir()): string {
  const folder = home === upkeepHome({}) ? "bin" : createHash("sha256").update(home).digest("hex").slice(0, 8);
  return join(userHome, ".local", "share", "upkeep", folder, ON_WINDOWS ? "upkeep.mjs" : "upkeep");
}

/** Returns true for the words that this or an earlier release of upkeep writes to start itself. */
export const isInstalledLauncher = (words: readonly string[]): boolean =>
  /\/(?:share\/upkeep\/\w+\/upkeep(?:\.mjs)?|\.upkeep\/bin\/upkeep|cli\/main\.js)$/.test(
    words.at(-1)?.replaceAll("\\", "/") ?? "",
  );

/** Shells other than bash may drop a variable whose name is no identifier, such as `my.key`. */
export const passesAnyVariable = (): boolean => ON_WINDOWS || existsSync(BASH);

const quoted = (text: string) => `'${text.replaceAll("'", `'\\''`)}'`;

/** Returns the words that start upkeep. */
export function launcherCommand({ home }: Pick<Installed, "home">): string[] {
  const file = launcherFile(home);
  return ON_WINDOWS ? [launcherNode(file), file] : [file];
}

export async function writeLauncher(installed: Installed, file = launcherFile(installed.home)): Promise<void> {
  if (!ON_WINDOWS) return writePrivate(file, launcherText(installed), EXECUTABLE);
  return writeWindowsLauncher(file, {
    ...installed,
    home: installed.home === upkeepHome({}) ? undefined : installed.home,
  });
}

/** Stdin and stdout carry the protocol, so no check may read the one or write to the other. */
function launcherText({ node, script, home }: Installed): string {
  const setHome = home === upkeepHome({}) ? "" : `[ -n "$UPKEEP_HOME" ] || export UPKEEP_HOME=${quoted(home)}\n`;
  // With -p, bash takes no options, functions or start-up file from the environment.
  return `#!${existsSync(BASH) ? `${BASH} -p` : "/bin/sh"}
# Starts upkeep for the clients' entries. \`upkeep adopt\` and \`upkeep import --install\` rewrite this file.
${setHome}if [ -f ${quoted(script)} ]; then
  for upkeep_node in ${quoted(node)} node ${USUAL_NODES.join(" ")}; do
    case $("$upkeep_node" --version </dev/null 2>/dev/null) in
      ${SUPPORTED_VERSIONS}) exec "$upkeep_node" ${quoted(script)} "$@" ;;
    esac
  done
fi

upkeep_command=$(command -v upkeep)
if [ -n "$upkeep_command" ] && [ ! "$upkeep_command" -ef "$0" ] &&
  "$upkeep_command" wrap --adopted --help </dev/null 2>/dev/null | grep -q -e --adopted; then
  exec "$upkeep_command" "$@"
fi

echo 'upkeep: no working Node and upkeep were found. Install them, and run \`upkeep adopt\` again.' >&2
while [ $# -gt 0 ] && [ "$1" != -- ]; do
  case $1 in
    --include*|--exclude*|--pin) echo "upkeep: $1 has no effect, so the server offers all of its tools." >&2 ;;
  esac
  shift
done
[ $# -gt 1 ] || exit 1
upkeep_program=$2
shift 2
case $upkeep_program in '~/'*) upkeep_program=$HOME\${upkeep_program#?} ;; esac
echo 'upkeep: starting the server without supervision.' >&2
exec "$upkeep_program" "$@"
`;
}
