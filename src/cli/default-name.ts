import type { CheckedLaunch } from "../config/launch.ts";

/** Programs and subcommands that only start what comes after them. */
const LAUNCHER =
  /^(?:node|npx|npm|pnpm|pnpx|yarn|bunx?|deno|tsx|uvx?|pipx|python[\d.]*|py|java|dotnet|go|docker|podman|cmd|env|sh|bash|run|exec|dlx|tool)$/i;
/** Launchers' flags whose value is not the server. */
const FLAG_WITH_VALUE =
  /^(?:-[evpwr]|--(?:env|env-file|volume|mount|name|network|from|with|python|package|import|require))$/;
/** Parts of a path that say nothing of which server it is. */
const GENERIC = /^(?:|index|main|cli|app|server|mcp|dist|build|lib|bin|src|out)$/i;

/** A short name for a wrapped server, such as "filesystem" for `npx -y @modelcontextprotocol/server-filesystem`. */
export function defaultName({ launch, secrets }: CheckedLaunch): string {
  if (launch.kind === "url") return new URL(launch.url).hostname;
  const words = [launch.command, ...launch.args];
  const mayName = (word: string, index: number) =>
    index === 0 ||
    !(
      /^-|^\/\w$|=/.test(word) ||
      FLAG_WITH_VALUE.test(words[index - 1] ?? "") ||
      secrets.some((secret) => word.includes(secret))
    );
  const names = words.filter(mayName).map(namesIn);
  const [program = []] = names;
  const subject = names.find(([last = ""]) => !LAUNCHER.test(last)) ?? program;
  const name = subject.find((part) => !GENERIC.test(part)) ?? "";
  return /^[\p{L}\d][\p{L}\d_.-]{0,63}$/u.test(name) ? name : "server";
}

/** The parts of a path, package or image, innermost first, without versions, extensions and "mcp-server". */
function namesIn(word: string): string[] {
  return word
    .split(/[\\/]/)
    .reverse()
    .map((part) =>
      part
        .replace(/^@|[@:].*$|\.(?:[cm]?[jt]s|py|sh|jar|exe|cmd|bat)$/gi, "")
        .replace(/^(?:mcp[-_])?(?:server[-_])?|(?:[-_]mcp)?(?:[-_]server)?$/gi, ""),
    );
}
