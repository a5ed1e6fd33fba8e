// Packs and installs the package, and runs suite.mjs against it on Windows Node: under Wine, or on Windows itself.
// `--install` only fetches Windows Node. Other arguments go to Node, as `--test-name-pattern=adopt` does.
import { mkdirSync, mkdtempSync, readdirSync, realpathSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { run } from "../package/commands.mjs";
import { installWindowsNode, Native, Wine } from "./systems.mjs";

const here = fileURLToPath(new URL(".", import.meta.url));
const NPM_FLAGS = ["--prefer-offline", "--no-audit", "--no-fund", "--no-update-notifier", "--loglevel=error"];

function npm(...args) {
  if (!process.env.npm_execpath) throw new Error("Run this as `npm run test:windows`.");
  return run([process.execPath, process.env.npm_execpath, ...args, ...NPM_FLAGS]);
}

async function installPackages(scratch) {
  for (const folder of ["../..", "server"]) await npm("pack", join(here, folder), "--pack-destination", scratch);
  const tarball = readdirSync(scratch).find((name) => name.startsWith("mcp-upkeep-"));
  const prefix = join(scratch, "program files");
  mkdirSync(prefix);
  const platform = process.platform === "win32" ? [] : ["--os=win32", "--cpu=x64"];
  await npm("install", "--prefix", prefix, ...platform, "--ignore-scripts", join(scratch, tarball));
}

async function main(args) {
  if (args.includes("--install")) return installWindowsNode();
  const scratch = realpathSync.native(mkdtempSync(join(tmpdir(), "upkeep-windows-")));
  const system = process.platform === "win32" ? new Native() : new Wine(scratch);
  // Ctrl-C reaches the suite too. This process stays until then, to end Wine and remove the files.
  process.on("SIGINT", () => {});
  try {
    const steps = await Promise.allSettled([system.start(), installPackages(scratch)]);
    for (const { reason } of steps) if (reason) throw reason;
    await system.runNode(["--test-reporter=spec", ...args], [join(here, "suite.mjs"), scratch]);
  } finally {
    await system.stop();
    rmSync(scratch, { recursive: true, force: true, maxRetries: 5 });
  }
}

await main(process.argv.slice(2)).catch((error) => {
  console.error(error.message);
  process.exitCode = 1;
});
