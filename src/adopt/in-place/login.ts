// Finds out whether a remote server depends on a login that its client holds, and that upkeep can't use.
import { isLoopback } from "../../base/loopback.ts";
import type { ClientEntry } from "../../config/dialects/read.ts";
import { readEntry } from "../../config/entry.ts";
import type { Environment } from "../../config/variables/environment.ts";
import { looksSecret } from "../../config/variables/secrets.ts";
import type { Runtime } from "../../supervisor/runtime.ts";
import { tryListing } from "../trial.ts";
import { type Fields, fieldsOf } from "../values.ts";

const CREDENTIAL_HEADER = /auth|cookie|token|key|secret/i;
const ANSWER_TIMEOUT_MS = 10_000;

export interface LoginCheck {
  readonly env: Environment;
  readonly runtime: Runtime;
  /** Whether servers may be asked. */
  readonly remote: boolean;
}

/** Returns true if the entry is for a URL, and neither has credentials nor turns its client's login off. */
export function mayUseLogin({ url, headers, oauth }: Fields): boolean {
  if (typeof url !== "string" || oauth === false || /\/\/[^/]*@/.test(url)) return false;
  const queryKeys = [...new URLSearchParams(url.split("?")[1]).keys()];
  return !queryKeys.some(looksSecret) && !Object.keys(fieldsOf(headers)).some((name) => CREDENTIAL_HEADER.test(name));
}

/** Returns the reason to leave a server with its client, if it may use a login. It connects only with `remote`. */
export async function loginReason(source: ClientEntry, check: LoginCheck): Promise<string | undefined> {
  const { name, entry, project, unapproved } = source;
  if (!mayUseLogin(entry)) return undefined;
  // A server on this machine seldom has a login, and is often not running.
  const isLocal = isLoopbackUrl(String(entry.url));
  if (!check.remote) return isLocal ? undefined : "its client may hold a login for it; add --remote to ask the server";
  if (unapproved) return "it may need a login, and is not asked until you approve it in its client";
  const context = { env: check.env, folder: project ?? process.cwd(), project };
  const spec = readEntry(name, { ...entry, startTimeout: ANSWER_TIMEOUT_MS }, context);
  if (spec.commands) return "a command supplies its secrets";
  const cause = await tryListing(spec, check.runtime);
  if (cause?.kind === "unauthorized")
    return "it needs a login, and upkeep can't use its client's; run `upkeep login` with its URL, and adopt again";
  return cause && !isLocal ? `it could not be asked whether it needs a login: ${cause.message}` : undefined;
}

/** The URL is not parsed as a whole, because its port or path may be a placeholder. */
export const isLoopbackUrl = (url: string): boolean =>
  isLoopback(/^https?:\/\/(?:[^/?#]*@)?(\[.*?\]|[^:/?#]*)/i.exec(url)?.[1] ?? "");
