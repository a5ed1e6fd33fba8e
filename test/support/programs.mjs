// Finds the programs that some suites need beside the Node that runs them.
import { execFileSync } from "node:child_process";
import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";

const BROWSERS = ["chromium", "chromium-browser", "google-chrome"];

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

export function findChromium() {
  const { UPKEEP_CHROMIUM, PATH = "" } = process.env;
  const onPath = BROWSERS.flatMap((name) => PATH.split(delimiter).map((folder) => join(folder, name)));
  const found = (UPKEEP_CHROMIUM ? [UPKEEP_CHROMIUM] : onPath).find((path) => existsSync(path));
  if (found) return found;
  throw new Error(
    "No Chromium was found. Install it (`apt-get install chromium`), or set UPKEEP_CHROMIUM to its path.",
  );
}
