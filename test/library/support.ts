import { execFile } from "node:child_process";
import { mkdirSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { expect, onTestFinished } from "vitest";
import { UpkeepError } from "../../src/index.ts";
import { scratchFolder } from "../support/scratch.ts";

export const ROOT = fileURLToPath(new URL("../..", import.meta.url));
export const ERAS = ["legacy", "modern"];

export const sdkServer = (era) => ({
  command: process.execPath,
  args: [join(ROOT, "test/library/sdk-server.mjs"), era],
  era,
});

/** Closes it when the test ends. */
export function owned(closable) {
  onTestFinished(async () => void (await closable.close()));
  return closable;
}

export const textOf = async (result) => (await result).content[0].text;

export async function failureOf(work): Promise<UpkeepError> {
  const outcome = await work.catch((error) => error);
  expect(outcome).toBeInstanceOf(UpkeepError);
  return outcome;
}

export function isAlive(pid) {
  try {
    return process.kill(pid, 0);
  } catch {
    return false;
  }
}

/** A user's project, in which `mcp-upkeep` is the built checkout. */
export function project(files) {
  const folder = scratchFolder();
  const modules = join(folder, "node_modules");
  mkdirSync(modules);
  symlinkSync(ROOT, join(modules, "mcp-upkeep"), "junction");
  for (const scope of ["@modelcontextprotocol", "@ai-sdk", "@types"])
    symlinkSync(join(ROOT, "node_modules", scope), join(modules, scope), "junction");
  for (const [name, text] of Object.entries(files)) writeFileSync(join(folder, name), text);
  return folder;
}

/** Resolves to what Node printed, if it exits by itself with code 0. */
export function runNode(cwd, ...args) {
  const running = promisify(execFile)(process.execPath, args, { cwd, timeout: 20_000, killSignal: "SIGKILL" });
  onTestFinished(() => void running.child.kill("SIGKILL"));
  return running;
}
