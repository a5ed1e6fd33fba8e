import { mkdir } from "node:fs/promises";
import { homedir } from "node:os";
import { dirname, join, resolve } from "node:path";
import type { Environment } from "../config/variables/environment.ts";

export const PRIVATE_FILE = 0o600;
export const PRIVATE_FOLDER = 0o700;

/** The folder that holds all of upkeep's state. */
export function upkeepHome(env: Environment): string {
  return resolve(env.UPKEEP_HOME || join(homedir(), ".upkeep"));
}

export const ownConfigFile = (home: string): string => join(home, "config.json");

export const adoptionsFile = (home: string): string => join(home, "adopted.json");

export const dashboardTotalsFile = (home: string): string => join(home, "dashboard-totals.json");

export async function makePrivateFolder(path: string): Promise<void> {
  try {
    await mkdir(path, { recursive: true, mode: PRIVATE_FOLDER });
  } catch (error) {
    // With `recursive`, Node reports a full or read-only disk as ENOENT. One level at a time gives the real cause.
    if (errorCode(error) !== "ENOENT" || dirname(path) === path) throw error;
    await makePrivateFolder(dirname(path));
    await mkdir(path, { mode: PRIVATE_FOLDER });
  }
}

export function errorCode(error: unknown): string | undefined {
  return error instanceof Error && "code" in error ? String(error.code) : undefined;
}
