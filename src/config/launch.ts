// Validates a server's command or URL, for config entries and `wrap` alike. It loads no parser, so `wrap` starts fast.
import { KeyError, type KeyPath } from "./error.ts";
import { type CommandLaunch, DEFAULT_SETTINGS, type Settings, URL_START_TIMEOUT, type UrlLaunch } from "./settings.ts";
import {
  percentDecoded,
  secretsOfArguments,
  secretsOfHeaders,
  secretsOfUrl,
  secretsOfVariables,
} from "./variables/secrets.ts";

export interface CheckedLaunch {
  readonly launch: CommandLaunch | UrlLaunch;
  readonly secrets: readonly string[];
  /** The default settings for this kind of launch. */
  readonly defaults: Settings;
}

const HEADER_NAME = /^[\w!#$%&'*+.^`|~-]+$/;
const HEADER_VALUE = /^[\t\x20-\x7e\xa0-\xff]*$/;
/** What `${KEY:-}` or `Bearer ${KEY:-}` leaves when there is no key. */
const NO_CREDENTIALS = /^(bearer|basic|token|api-?key)?$/i;

export function commandLaunch(parts: Omit<CommandLaunch, "kind">): CheckedLaunch {
  const { command, args, env, baseEnv, cwd } = parts;
  if (command.trim() === "") throw new KeyError(["command"], "is empty", "Name the program to run.");
  refuseNul(command, ["command"]);
  refuseNul(cwd ?? "", ["cwd"]);
  for (const [index, arg] of args.entries()) refuseNul(arg, ["args", index]);
  for (const [name, value] of Object.entries(env)) {
    if (!/^[^=]+$/.test(name)) {
      throw new KeyError(["env"], 'has a name that is empty or holds "="', 'Write each variable as "NAME": "value".');
    }
    refuseNul(name + value, ["env", name]);
  }
  return {
    launch: { kind: "command", ...parts },
    secrets: [...secretsOfVariables(baseEnv), ...secretsOfVariables(env), ...secretsOfArguments([command, ...args])],
    defaults: DEFAULT_SETTINGS,
  };
}

export function urlLaunch(parts: Omit<UrlLaunch, "kind">): CheckedLaunch {
  const url = URL.canParse(parts.url) ? new URL(parts.url) : undefined;
  if (url?.protocol !== "http:" && url?.protocol !== "https:") {
    throw new KeyError(["url"], "is not an http or https URL", "Write it in full, as in https://example.com/mcp.");
  }
  const secrets = [...secretsOfUrl(parts.url), ...secretsOfUrl(url.href)];
  const headers = checkedHeaders(parts.headers);
  if (url.username || url.password) {
    const credentials = `${percentDecoded(url.username)}:${percentDecoded(url.password)}`;
    headers.authorization ??= `Basic ${Buffer.from(credentials).toString("base64")}`;
  }
  if (parts.oauth && "authorization" in headers && parts.oauth.grant === "client_credentials") {
    throw new KeyError(["oauth"], "can't be used beside an Authorization header", "Remove one of the two.");
  }
  url.username = url.password = url.hash = "";
  return {
    launch: { kind: "url", ...parts, url: url.href, headers },
    secrets: [...secrets, ...secretsOfHeaders(headers)],
    defaults: { ...DEFAULT_SETTINGS, startTimeout: URL_START_TIMEOUT },
  };
}

/** Finds what else must not be shown, such as a webhook's URL or a key among a health check's arguments. */
export function secretsOfSettings({ onIncident = [], healthCheck }: Settings): string[] {
  return secretsOfArguments([...onIncident, ...(healthCheck ? [JSON.stringify(healthCheck.arguments ?? {})] : [])]);
}

/** Returns the headers with their names in lower case. An Authorization header without credentials counts as absent. */
export function checkedHeaders(headers: Readonly<Record<string, string>>): Record<string, string> {
  const checked = Object.entries(headers).map(checkedHeader);
  return Object.fromEntries(checked.filter(([name, value]) => name !== "authorization" || !NO_CREDENTIALS.test(value)));
}

function checkedHeader([name, text]: [string, string]): [string, string] {
  // The name is not quoted: a bad one is often the whole header, token included.
  if (!HEADER_NAME.test(name)) {
    throw new KeyError(["headers"], "has an invalid header name", "A name has no spaces or colons, as in X-Api-Key.");
  }
  const value = text.trim();
  if (!HEADER_VALUE.test(value)) {
    throw new KeyError(["headers", name], "holds a character that HTTP forbids", "Keep it to one line of ASCII.");
  }
  return [name.toLowerCase(), value];
}

function refuseNul(text: string, path: KeyPath): void {
  if (text.includes("\0")) throw new KeyError(path, "holds a NUL character", "Remove it: no process can be given one.");
}
