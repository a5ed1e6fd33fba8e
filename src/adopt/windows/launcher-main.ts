// What clients' entries run on Windows. The build bundles it into one file, which must work after upkeep is gone.
// Stdin and stdout carry the protocol, so no check may read the one or write to the other.
import { spawnSync } from "node:child_process";
import { existsSync, readFileSync } from "node:fs";
import { homedir } from "node:os";
import { delimiter, isAbsolute, join } from "node:path";
import { pathToFileURL } from "node:url";
import spawn from "cross-spawn";
import { type LauncherSettings, SETTINGS_FILE, stampOf } from "./settings.ts";

/** This matches the `engines` range of package.json. */
const SUPPORTED_VERSION = /^v(?:20\.(?:19|[2-9]\d)|22\.(?:1[2-9]|[2-9]\d)|2[3-9]|[3-9]\d)\./;
const VERSION_LIMIT_MS = 10_000;
const HIDES_TOOLS = /^--(?:include|exclude|pin$)/;

const say = (text: string) => process.stderr.write(`upkeep: ${text}\n`);

function readSettings(): Partial<LauncherSettings> {
  try {
    return JSON.parse(readFileSync(new URL(SETTINGS_FILE, import.meta.url), "utf8"));
  } catch {
    return {};
  }
}

/** npm puts a global package in `node_modules` beside its command. */
function findScript(recorded: string | undefined): string | undefined {
  const folders = (process.env.PATH ?? "").replaceAll('"', "").split(delimiter).filter(isAbsolute);
  const installed = folders.map((folder) => join(folder, "node_modules/mcp-upkeep/dist/cli/main.js"));
  return [recorded ?? "", ...installed].find(existsSync);
}

function isSupported(node: string): boolean {
  const { stdout } = spawnSync(node, ["--version"], { timeout: VERSION_LIMIT_MS, windowsHide: true });
  return SUPPORTED_VERSION.test(String(stdout));
}

/** Windows has no `exec`. Node ends the child if this process is killed. */
function run(program: string, args: readonly string[]): void {
  spawn(program, args, { stdio: "inherit", windowsHide: true })
    .on("error", (error) => {
      say(error.message);
      process.exit(1);
    })
    .on("exit", (code) => {
      process.exitCode = code ?? 1;
    });
}

async function runUpkeep(script: string, args: string[], { node = "", stamp, home }: Partial<LauncherSettings>) {
  if (home) process.env.UPKEEP_HOME ||= home;
  const current = stampOf(node);
  // An updated Node is preferred to the copy, which gets no fixes.
  if (current && current !== stamp && isSupported(node)) return run(node, [script, ...args]);
  // upkeep looks for `npx` beside its Node.
  if (current && current === stamp) process.execPath = node;
  process.argv[1] = script;
  await import(pathToFileURL(script).href);
}

function runServer(args: readonly string[]): void {
  say("no working upkeep was found. Install it, and run `upkeep adopt` again.");
  const flags = args.includes("--") ? args.slice(0, args.indexOf("--")) : args;
  for (const flag of flags)
    if (HIDES_TOOLS.test(flag)) say(`${flag} has no effect, so the server offers all of its tools.`);
  const [program, ...serverArgs] = args.slice(flags.length + 1);
  if (program === undefined) process.exit(1);
  say("starting the server without supervision.");
  run(program.replace(/^~(?=[\\/])/, homedir), serverArgs);
}

const settings = readSettings();
const script = findScript(settings.script);
if (script) await runUpkeep(script, process.argv.slice(2), settings);
else runServer(process.argv.slice(2));
