import { statSync } from "node:fs";

/** It lies beside the launcher. */
export const SETTINGS_FILE = "upkeep.json";

export interface LauncherSettings {
  /** The Node that was copied. */
  readonly node: string;
  /** What `stampOf` gave for that Node when it was copied. */
  readonly stamp: string | undefined;
  /** The path of upkeep's `main.js`. */
  readonly script: string;
  /** The value of UPKEEP_HOME. It is set only if it differs from the default. */
  readonly home?: string;
}

/** Tells one version of a file from another. A copy has the stamp of its original on Windows. */
export function stampOf(file: string): string | undefined {
  try {
    const { size, mtimeMs } = statSync(file);
    return `${size}:${Math.floor(mtimeMs / 1_000)}`;
  } catch {
    return undefined;
  }
}
