// Finds the programs that some suites need beside the Node that runs them.
import { execFileSync } from "node:child_process";
import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";

export function findNode22() {
  if (Number.parseInt(process.versions.node, 10) >= 22) return process.execPath;
  const node = process.env.UPKEEP_NODE22;
  const fix = "Run this on Node 22 or later, or set UPKEEP_NODE22 to the path of such a node binary.";
  if (!node) throw new Error(`This suite can't run on Node ${process.versions.node}. ${fix}`);
  if (!existsSync(node)) throw new Error(`UPKEEP_NODE22 is ${node}, which doesn't exist. ${fix}`);
  const version = execFileSync(node, ["-p", "process.versions.node"], { encoding: "utf8", timeout: 30_000 }).trim();
  if (Number.parseInt(version, 10) >= 22) return node;
  throw new Error(`UPKEEP_NODE22 is Node ${version}. ${fix}`);
}

/** Looks for one of `names` on the PATH, unless `variable` is set. The first name is also Debian's package. */
function findProgram(title, variable, names) {
  const { [variable]: given, PATH = "" } = process.env;
  const onPath = names.flatMap((name) => PATH.split(delimiter).map((folder) => join(folder, name)));
  const found = (given ? [given] : onPath).find((path) => existsSync(path));
  if (found) return found;
  const install = `apt-get install ${names[0].toLowerCase()}`;
  throw new Error(`No ${title} was found. Install it (\`${install}\`), or set ${variable} to its path.`);
}

export const findChromium = () =>
  findProgram("Chromium", "UPKEEP_CHROMIUM", ["chromium", "chromium-browser", "google-chrome"]);
export const findFirefox = () => findProgram("Firefox", "UPKEEP_FIREFOX", ["firefox-esr", "firefox"]);
export const findXvfb = () => findProgram("Xvfb", "UPKEEP_XVFB", ["Xvfb"]);
