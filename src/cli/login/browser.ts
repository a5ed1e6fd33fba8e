import { spawn } from "node:child_process";
import { existsSync } from "node:fs";
import type { Environment } from "../../config/variables/environment.ts";

/** A word, in which quotes keep spaces. */
const WORD = /"([^"]*)"|'([^']*)'|(\S+)/g;

/** The program that shows a URL, with its arguments. Undefined where nobody would see it. No shell is involved. */
export function browserCommand(url: URL, env: Environment, platform: NodeJS.Platform): string[] | undefined {
  if (url.protocol !== "https:" && url.protocol !== "http:") return undefined;
  const chosen = env.BROWSER?.trim();
  if (chosen === "none") return undefined;
  if (chosen) {
    const words = existsSync(chosen) ? [chosen] : [...chosen.matchAll(WORD)].map((match) => match.slice(1).join(""));
    const filled = words.map((word) => word.replaceAll("%s", () => url.href));
    return chosen.includes("%s") ? filled : [...words, url.href];
  }
  if (env.SSH_CONNECTION) return undefined;
  if (platform === "darwin") return ["open", url.href];
  if (platform === "win32") return ["rundll32", "url.dll,FileProtocolHandler", url.href];
  return env.DISPLAY || env.WAYLAND_DISPLAY ? ["xdg-open", url.href] : undefined;
}

/** The browser belongs to the user, so it is detached and outlives the command. */
export function launchBrowser([program = "", ...args]: readonly string[], onFailure: () => void): void {
  spawn(program, args, { stdio: "ignore", detached: true })
    .on("error", onFailure)
    .on("exit", (code) => code && onFailure())
    .unref();
}
