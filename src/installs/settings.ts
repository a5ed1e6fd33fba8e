// What decides whether two entries may share their installs.
import { createHash } from "node:crypto";
import { readFileSync } from "node:fs";

/** Credentials change who may download, but not what is downloaded. Left in, each new token would cost the fallback. */
const CREDENTIAL = /^[^=]*(?:_auth|token|password|username|_otp)\s*=/i;
const USER_INFO = /(?<=:\/\/)[^/@\s]+@/g;

export const hasUserInfo = (text: string): boolean => text.search(USER_INFO) >= 0;

/** The lines of a settings file, which need not exist. */
export function linesOf(file: string): string[] {
  try {
    return readFileSync(file, "utf8").split(/\r?\n/);
  } catch {
    return [];
  }
}

/** A digest of settings, each of the form `NAME=value` or a line of a file. */
export function digestOfSettings(settings: readonly string[]): string {
  const lines = settings.map((line) => line.trim().replace(USER_INFO, ""));
  return sha256(lines.filter((line) => /^[^#;]/.test(line) && !CREDENTIAL.test(line)));
}

export const sha256 = (lines: readonly string[]): string =>
  createHash("sha256").update(lines.join("\n")).digest("hex").slice(0, 20);
