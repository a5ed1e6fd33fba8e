// Installs the official suite, runs it, and reads its verdicts.
import { execSync } from "node:child_process";
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { findNode22 } from "../support/programs.mjs";
import { start } from "./processes.mjs";
import { pathOf } from "./runs.mjs";

const packageName = "@modelcontextprotocol/conformance";
const root = pathOf(`node_modules/${packageName}`);
const deadlineMs = 300_000;
/** An extension, which the suite runs but does not require. */
const CLIENT_CREDENTIALS = ["auth/client-credentials-basic", "auth/client-credentials-jwt"];

const readJson = (path) => JSON.parse(readFileSync(path, "utf8"));

function install() {
  const manifest = join(root, "package.json");
  const pinned = readJson(pathOf("package.json")).dependencies[packageName];
  if (existsSync(manifest) && readJson(manifest).version === pinned) return;
  execSync("npm ci --ignore-scripts --no-audit --no-fund --loglevel error", {
    cwd: pathOf("."),
    stdio: "inherit",
    timeout: deadlineMs,
  });
}

export async function openSuite() {
  const node = findNode22();
  install();
  const { parse } = await import("yaml");
  return {
    /** The scenarios that the suite's frozen list requires of a role. Its client scenarios are split in two. */
    required(revision, role) {
      const requirements = parse(readFileSync(join(root, "requirements", `${revision}.yaml`), "utf8"));
      const isOAuth = (scenario) => scenario.startsWith("auth/");
      if (role === "oauth") return [...requirements.client.filter(isOAuth), ...CLIENT_CREDENTIALS];
      return requirements[role].filter((scenario) => !isOAuth(scenario));
    },

    async run(args, env) {
      const loopback = new URL("loopback.mjs", import.meta.url).href;
      const suite = start(node, ["--import", loopback, join(root, "dist/index.js"), ...args], env);
      const exitCode = await suite.endsWithin(deadlineMs);
      await suite.stop();
      return { exitCode, output: suite.output() };
    },
  };
}

/** A file that a scenario left in `folder`; undefined if the suite didn't finish it. */
export function readResult(folder, scenario, file) {
  const parent = join(folder, dirname(scenario));
  const pattern = new RegExp(`^(server-)?${basename(scenario)}-\\d{4}-\\d\\d-\\d\\dT`);
  const path = (existsSync(parent) ? readdirSync(parent) : [])
    .filter((entry) => pattern.test(entry))
    .map((entry) => join(parent, entry, file))
    .find(existsSync);
  return path && readFileSync(path, "utf8");
}

export const readChecks = (folder, scenario) => JSON.parse(readResult(folder, scenario, "checks.json") ?? "[]");
