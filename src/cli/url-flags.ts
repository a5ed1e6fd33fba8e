// The flags that stand in for a URL's config entry, for `wrap`, `login` and `logout`.
import { type Command, Option } from "commander";
import { readAccess } from "../config/access.ts";
import { ConfigError, formatPath, KeyError } from "../config/error.ts";
import { ALGORITHMS } from "../config/keys/definition.ts";
import { type CheckedLaunch, urlLaunch } from "../config/launch.ts";
import type { ServerSpec } from "../config/settings.ts";
import { type CommandOutputs, Commands } from "../config/variables/commands.ts";
import type { Environment } from "../config/variables/environment.ts";
import { Variables } from "../config/variables/variables.ts";
import { collect } from "./flags.ts";

export interface UrlFlags {
  readonly header?: string[];
  readonly headerEnv?: string[];
  readonly ca?: string;
  readonly cert?: string;
  readonly key?: string;
  readonly clientId?: string;
  readonly clientSecret?: string;
  readonly headersHelper?: string;
  readonly privateKey?: string;
  readonly algorithm?: (typeof ALGORITHMS)[number];
  readonly oauth?: boolean;
  readonly clientCredentials?: boolean;
  readonly clientMetadataUrl?: string;
  readonly issuer?: string;
  readonly scope?: string[];
  readonly redirectUri?: string;
  readonly resource?: boolean;
}

const urlOptions = () => [
  new Option("--header <line>", `'Name: value', with \${VAR} expanded; repeatable`).argParser(collect),
  new Option("--header-env <pair>", "Name=VAR: a header whose value is in a variable; repeatable").argParser(collect),
  new Option("--headers-helper <command>", "a shell command that prints headers as a JSON object"),
  new Option("--ca <file>", "a private CA to trust as well"),
  new Option("--cert <file>", "a client certificate"),
  new Option("--key <file>", "that certificate's key"),
  new Option("--client-id <id>", "an OAuth client that was registered by hand"),
  new Option("--client-secret <secret>", `its secret; write '\${VAR}' to keep it off the command line`),
  new Option("--private-key <file>", "its key, for private_key_jwt"),
  new Option("--algorithm <name>", "what that key signs with (default: from the key)").choices(ALGORITHMS),
  new Option("--client-credentials", "the client acts for itself, with no login"),
  new Option("--client-metadata-url <url>", "your client ID metadata document"),
  new Option("--issuer <url>", "the only authorization server to use"),
  new Option("--scope <scope>", "a scope to request instead of the server's; repeatable").argParser(collect),
  new Option("--redirect-uri <url>", "the loopback URL that is registered for the client"),
  new Option("--no-resource", "send no OAuth resource parameter, which Entra refuses"),
  new Option("--no-oauth", "send no stored token, and ask for no login"),
];

export const looksLikeUrl = (word: string): boolean => /^[a-z]{2,}:\/\//i.test(word);

export function withUrlFlags(command: Command): Command {
  for (const option of urlOptions()) command.addOption(option.helpGroup("For a URL:"));
  return command;
}

/** The first of these flags that was given, as it is written. */
export function givenUrlFlag(flags: UrlFlags): string | undefined {
  const isGiven = (option: Option) => {
    const name = option.attributeName() as keyof UrlFlags;
    return option.negate ? flags[name] === false : name in flags;
  };
  return urlOptions().find(isGiven)?.long;
}

export function withoutUrlFlags<T extends UrlFlags>(flags: T): Omit<T, keyof UrlFlags> {
  const names = urlOptions().map((option) => option.attributeName());
  return Object.fromEntries(Object.entries(flags).filter(([name]) => !names.includes(name))) as T;
}

export interface FlagsLaunch extends CheckedLaunch, Pick<ServerSpec, "commands"> {
  /** It takes values from a file or a command. */
  readonly mayChange?: boolean;
}

export interface UrlTarget {
  readonly name?: string;
  readonly transport?: "http" | "sse";
  readonly outputs?: CommandOutputs;
  /** This and `cwd` default to those of this process. */
  readonly env?: Environment;
  readonly cwd?: string;
}

/** A `${cmd:…}` is refused here, since a client fills its own variables into these flags before upkeep sees them. */
export function readUrlFlags(
  given: string,
  flags: UrlFlags,
  { name, transport, outputs, env = process.env, cwd }: UrlTarget = {},
): FlagsLaunch {
  const { header = [], headerEnv = [], ca, cert, key, clientCredentials, scope: scopes } = flags;
  const { clientId, clientSecret, privateKey, algorithm, clientMetadataUrl, issuer, redirectUri } = flags;
  const grant = clientCredentials ? "client_credentials" : undefined;
  const client = { clientId, clientSecret, privateKey, algorithm, clientMetadataUrl };
  // A negated flag is true unless it is given, which must not override a stored login.
  const resource = flags.resource === false ? false : undefined;
  const oauth = flags.oauth !== false && ({ grant, ...client, issuer, scopes, redirectUri, resource } as const);
  const variables = new Variables(env, { folder: cwd });
  try {
    const lines = [...header, ...headerEnv.flatMap((pair) => headerFromVariable(pair, env))];
    const url = variables.expand(given, ["url"]);
    const commands = new Commands(env, outputs);
    const printed = commands.headersOf(flags.headersHelper, { name: name ?? URL.parse(url)?.hostname ?? "", url, cwd });
    const checked = urlLaunch({
      url,
      headers: { ...variables.expandValues(Object.fromEntries(lines.map(splitHeader)), "headers"), ...printed },
      transport,
      ...readAccess({ ca, cert, key, oauth }, variables),
    });
    return {
      ...checked,
      secrets: [...checked.secrets, ...variables.secrets],
      mayChange: variables.mayChange || flags.headersHelper !== undefined,
      ...(commands.pending.length > 0 && { commands: commands.pending }),
    };
  } catch (error) {
    throw error instanceof KeyError ? new ConfigError(`${formatPath(error.path)} ${error.message}`, error.hint) : error;
  }
}

/** A client expands `${VAR}` in arguments itself, which would put the value in `ps`. An unset variable adds no header. */
function headerFromVariable(pair: string, env: Environment): string[] {
  const [, name, variable] = /^([^=:]+)=([A-Za-z_]\w*)$/.exec(pair) ?? [];
  if (!variable) throw new ConfigError("A --header-env names no variable", "Write it as --header-env Name=VAR.");
  return env[variable] === undefined ? [] : [`${name}: \${${variable}}`];
}

function splitHeader(line: string): [string, string] {
  const colon = line.indexOf(":");
  if (colon < 0) throw new ConfigError("A --header has no colon", "Write it as --header 'Name: value'.");
  return [line.slice(0, colon).trim(), line.slice(colon + 1)];
}
