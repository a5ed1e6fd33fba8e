// `upkeep config --client`: prints the entry with which one client reaches `serve`.
import { launcherCommand, writeLauncher } from "../../adopt/launcher.ts";
import { userFileOf, withEntry } from "../../adopt/new-entry.ts";
import { adminTokenFile } from "../../auth/admin-token.ts";
import { isLoopback } from "../../base/loopback.ts";
import { oneLine } from "../../base/text.ts";
import { DIALECTS } from "../../config/dialects/registry.ts";
import { type ClientId, type NewServer, writeEntry } from "../../config/dialects/write.ts";
import { escapeLiteral } from "../../config/variables/placeholders.ts";
import { upkeepHome } from "../../store/home.ts";
import { CommandError, EXIT } from "../exit.ts";
import { thisInstallation } from "../installation.ts";
import { print, printNote } from "../view/print.ts";
import { DEFAULT_ENDPOINT, tokenAdvice } from "../welcome.ts";
import { clientNamed } from "./names.ts";

export interface EntryFlags {
  readonly url?: string;
  readonly auth: boolean;
}

const NAME = "upkeep";
const TOKEN_VARIABLE = `\${UPKEEP_TOKEN}`;

/** Claude Desktop's file takes only commands, and Zed's could hold the token only as text. */
const NEED_WRAP: readonly ClientId[] = ["claude-desktop", "zed"];

export async function printServeEntry(clientName: string, flags: EntryFlags): Promise<void> {
  const client = clientNamed(clientName);
  const url = endpointOf(flags.url ?? DEFAULT_ENDPOINT);
  const home = upkeepHome(process.env);
  // The stored token is for this machine only.
  const tokenFile = !process.env.UPKEEP_TOKEN && isLoopback(url.hostname) ? adminTokenFile(home) : undefined;
  const needsWrap = NEED_WRAP.includes(client);
  const token = needsWrap && tokenFile ? `\${file:${tokenFile}}` : TOKEN_VARIABLE;
  const authorization = flags.auth ? `Bearer ${token}` : undefined;
  const server = needsWrap
    ? await throughWrap(url.href, authorization, home)
    : { url: url.href, headers: authorization ? { Authorization: authorization } : undefined };

  const { path } = userFileOf(client);
  print(withEntry(client, path, "", NAME, writeEntry(client, NAME, server)).trimEnd());
  printNote(`Add this to ${DIALECTS[client].label}'s config, ${oneLine(path)}.`);
  if (flags.auth && !needsWrap) printNote(tokenAdvice(tokenFile));
  else if (flags.auth && !tokenFile) printNote(`Add UPKEEP_TOKEN to the entry's "env".`);
}

function endpointOf(text: string): URL {
  const url = /^https?:\/\/[^?#@]+$/i.test(text) && URL.canParse(text) ? new URL(text) : undefined;
  if (url) return url.pathname === "/" ? new URL("/mcp", url) : url;
  const message = "--url must be an http or https URL, with no password or query";
  throw new CommandError(EXIT.usage, message, `Write it as ${DEFAULT_ENDPOINT}.`);
}

async function throughWrap(url: string, authorization: string | undefined, home: string): Promise<NewServer> {
  const installed = thisInstallation(home);
  await writeLauncher(installed);
  const header = authorization ? ["--header", `Authorization: ${authorization}`] : [];
  const words = [...launcherCommand(installed), "wrap", "--name", NAME, ...header, url];
  // `wrap` expands the token, so to the client it is plain text.
  const [command = "", ...args] = words.map(escapeLiteral);
  return { command, args };
}
