// Runs the built command, as a user would. Everything started here ends with the test.
import { type ChildProcessWithoutNullStreams, spawn } from "node:child_process";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { expect, onTestFinished } from "vitest";
import type { ServerStatus } from "../../src/supervisor/status.ts";
import { scratchFolder } from "./scratch.ts";

export const UPKEEP_BIN = fileURLToPath(new URL("../../dist/cli/main.js", import.meta.url));
export const TOKEN = "test-token-0123456789abcdef";

export interface RunOptions {
  /** UPKEEP_HOME. Default: a fresh folder. */
  readonly home?: string;
  /** Added to PATH, UPKEEP_HOME and UPKEEP_TOKEN. An undefined value removes a variable. */
  readonly env?: Record<string, string | undefined>;
}

export interface Outcome {
  readonly code: number | null;
  readonly stdout: string;
  readonly stderr: string;
}

export interface UpkeepProcess {
  readonly child: ChildProcessWithoutNullStreams;
  readonly home: string;
  /** What it has printed so far. */
  readonly output: { stdout: string; stderr: string };
  readonly exited: Promise<Outcome>;
  /** Runs another command with the same home and environment. */
  cli(...args: string[]): Promise<Outcome>;
}

export interface ServingUpkeep extends UpkeepProcess {
  /** The base URL, without a path. */
  readonly url: string;
  readonly headers: { readonly authorization: string };
  /** Fetches a path under /api, with the token. */
  api(path: string, init?: RequestInit): Promise<Response>;
  status(name: string): Promise<ServerStatus>;
  /** Waits for a server to be in a state. */
  reaches(name: string, state: ServerStatus["state"]): Promise<ServerStatus>;
}

export function spawnUpkeep(args: readonly string[], { home = scratchFolder(), env }: RunOptions = {}): UpkeepProcess {
  const child = spawn(process.execPath, [UPKEEP_BIN, ...args], {
    // Windows finds the home folder by USERPROFILE, and Node would pass on the real one.
    env: { PATH: process.env.PATH, UPKEEP_HOME: home, UPKEEP_TOKEN: TOKEN, USERPROFILE: env?.HOME, ...env },
  });
  const output = { stdout: "", stderr: "" };
  for (const stream of ["stdout", "stderr"] as const) {
    const decoder = new TextDecoder();
    child[stream].on("data", (chunk) => {
      output[stream] += decoder.decode(chunk, { stream: true });
    });
  }
  child.stdin.on("error", () => {});
  const exited = new Promise<Outcome>((resolve) => child.on("close", (code) => resolve({ code, ...output })));
  onTestFinished(async () => {
    // The guardian ends its servers.
    child.kill("SIGKILL");
    await exited;
  });
  return { child, home, output, exited, cli: (...next) => runUpkeep(next, { home, env }) };
}

export function runUpkeep(args: readonly string[], options?: RunOptions): Promise<Outcome> {
  return spawnUpkeep(args, options).exited;
}

export function configFile(config: object): string {
  const file = join(scratchFolder(), "config.json");
  writeFileSync(file, JSON.stringify(config, null, 2));
  return file;
}

/** Starts `upkeep serve` on a free port, with a config or the path of one, and waits until it listens. */
export async function startUpkeep(
  config: object | string,
  options: RunOptions & { args?: readonly string[] } = {},
): Promise<ServingUpkeep> {
  const file = typeof config === "string" ? config : configFile(config);
  const upkeep = spawnUpkeep(["serve", "--config", file, "--port", "0", ...(options.args ?? [])], options);
  const url = await endpointOf(upkeep);
  const headers = { authorization: `Bearer ${TOKEN}` };
  const api = (path: string, init?: RequestInit) => fetch(`${url}/api${path}`, { headers, ...init });
  const status = async (name: string) =>
    (await (await api(`/servers/${encodeURIComponent(name)}`)).json()) as ServerStatus;
  const reaches = async (name: string, state: ServerStatus["state"]) => {
    await expect.poll(() => status(name)).toMatchObject({ state });
    return status(name);
  };
  return { ...upkeep, url, headers, api, status, reaches };
}

function endpointOf({ child, output, exited }: UpkeepProcess): Promise<string> {
  return new Promise((resolve, reject) => {
    const look = () => {
      const found =
        /serving MCP at (\S+)\/mcp /.exec(output.stdout) ??
        /"url":"([^"]+)\/mcp","msg":"Listening"/.exec(output.stderr);
      if (!found?.[1]) return;
      for (const stream of [child.stdout, child.stderr]) stream.off("data", look);
      resolve(found[1]);
    };
    for (const stream of [child.stdout, child.stderr]) stream.on("data", look);
    exited.then(({ code, stderr }) => reject(new Error(`upkeep exited with ${code}: ${stderr}`)), reject);
  });
}
