import { homedir } from "node:os";
import { join, resolve } from "node:path";
import type { Environment } from "../config/variables/environment.ts";

export const PRIVATE_FILE = 0o600;
export const PRIVATE_FOLDER = 0o700;

/** The folder that holds all of upkeep's state. */
export function upkeepHome(env: Environment): string {
  return resolve(env.UPKEEP_HOME || join(homedir(), ".upkeep"));
}

export const ownConfigFile = (home: string): string => join(home, "config.json");

export const adoptionsFile = (home: string): string => join(home, "adopted.json");

export function errorCode(error: unknown): string | undefined {
  return error instanceof Error && "code" in error ? String(error.code) : undefined;
}
