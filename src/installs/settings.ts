// What decides whether two entries may share their installs.
import { createHash } from "node:crypto";
import { readFileSync } from "node:fs";

/** Credentials change who may download, but not what is downloaded. Left in, each new token would cost the fallback. */
const CREDENTIAL = /^[^=]*(?:_auth|token|password|username|_otp)\s*=/i;
const USER_INFO = /(?<=:\/\/)[^/@\s]+@/g;

/** A change of one of these would cost the fallback for nothing. A setting that is not known here counts. */
const OTHER_NPM_SETTINGS = [
  // These say where and how npm ran, when upkeep was itself started by npm.
  "local-prefix|user-agent|npm-version|call|package",
  // These change what npm prints, or how it reaches a registry.
  "audit.*|color|fund|heading|loglevel|logs-.*|progress|timing|unicode|update-notifier",
  "fetch-.*|maxsockets|(?:https-|no)?proxy",
  // These are for other commands.
  "access|browser|commit-hooks|editor|email|git-tag-version|init[-.].*|message|preid|provenance",
  "save-exact|save-prefix|sign-git-.*|tag-version-prefix|viewer",
  // These are pnpm's, which shares the file.
  "auto-install-peers|node-linker|public-hoist-pattern.*|shamefully-hoist|store-dir|strict-peer-dependencies",
];
const OTHER_NPM_SETTING = new RegExp(`^(?:npm-config-)?(?:${OTHER_NPM_SETTINGS.join("|")})$`, "i");

/** Takes a line of an .npmrc file, or a variable as `NAME=value`. */
export const affectsNpmInstall = (setting: string): boolean =>
  !OTHER_NPM_SETTING.test(setting.replace(/=.*/s, "").trim().replaceAll("_", "-"));

export const hasUserInfo = (text: string): boolean => text.search(USER_INFO) >= 0;

/** The text of a file, which need not exist. */
export function textOf(file: string): string {
  try {
    return readFileSync(file, "utf8");
  } catch {
    return "";
  }
}

export const linesOf = (file: string): string[] => textOf(file).split(/\r?\n/);

/** A digest of settings, each of the form `NAME=value` or a line of a file. */
export function digestOfSettings(settings: readonly string[]): string {
  const lines = settings.map((line) => line.trim().replace(USER_INFO, ""));
  return sha256(lines.filter((line) => /^[^#;]/.test(line) && !CREDENTIAL.test(line)));
}

export const sha256 = (lines: readonly string[]): string =>
  createHash("sha256").update(lines.join("\n")).digest("hex").slice(0, 20);
