// Turns an entry for a URL into one that runs `upkeep wrap URL`, and back. Header values go into its environment.
import type { DialectId } from "../../config/dialects/detect.ts";
import { type Fields, fieldsOf, stringsIn, without } from "../values.ts";

const URL_KEYS = ["httpUrl", "serverUrl", "url"];
const HEADER_VARIABLE = "UPKEEP_HEADER_";
const NO_OAUTH = "no-oauth";
const BEARER_HEADER = /^Authorization: Bearer \$\{(\w+)\}$/;

export interface RemoteParts {
  /** The value of `--adopted`. It names the URL's key and the entry's `type`, which `eject` needs. */
  readonly origin: string;
  readonly url: string;
  readonly flags: readonly string[];
  /** The entry for a command, still without its command line. */
  readonly fields: Fields;
}

const headersKey = (dialect: DialectId) => (dialect === "codex" ? "http_headers" : "headers");
const envKey = (dialect: DialectId) => (dialect === "opencode" ? "environment" : "env");
const unlessEmpty = <T extends object>(value: T) => (Object.keys(value).length > 0 ? value : undefined);

/** Returns undefined if the entry has no URL, or says how to reach it in a way that `origin` can't record. */
export function remotePartsOf(dialect: DialectId, raw: Fields): RemoteParts | undefined {
  const urlKeys = URL_KEYS.filter((key) => key in raw);
  const [urlKey = ""] = urlKeys;
  const url = raw[urlKey];
  if (typeof url !== "string" || urlKeys.length > 1) return undefined;
  if (raw.oauth) return undefined;
  if (["transport", "transportType", "protocol", "env", "env_vars"].some((key) => key in raw)) return undefined;

  const headers = Object.entries(fieldsOf(raw[headersKey(dialect)]));
  const variableOf = (index: number) => `${HEADER_VARIABLE}${index + 1}`;
  // Codex names variables instead of expanding them, and passes on only those that `env_vars` lists.
  const named = fieldsOf(raw.env_http_headers);
  const bearer = stringsIn(raw.bearer_token_env_var);
  const flags = [
    ...headers.flatMap(([name], index) => ["--header-env", `${name}=${variableOf(index)}`]),
    ...Object.entries(named).flatMap(([name, variable]) => ["--header-env", `${name}=${variable}`]),
    ...bearer.flatMap((variable) => ["--header", `Authorization: Bearer \${${variable}}`]),
  ];
  const fields = {
    ...without(raw, [urlKey, headersKey(dialect), "env_http_headers", "bearer_token_env_var", "oauth"]),
    type: raw.type && (dialect === "opencode" ? "local" : "stdio"),
    command: dialect === "opencode" ? [] : "",
    args: undefined,
    [envKey(dialect)]: unlessEmpty(Object.fromEntries(headers.map(([, value], index) => [variableOf(index), value]))),
    env_vars: unlessEmpty([...stringsIn(named), ...bearer]),
  };
  // OpenCode refuses a config in which a local server has an `oauth` key.
  const origin = [urlKey, ...stringsIn(raw.type), ...(raw.oauth === false ? [NO_OAUTH] : [])].join(":");
  return { origin, url, flags, fields };
}

/** `dropped` names the headers and variables that were added by hand, and have no place in the entry for a URL. */
export function remoteEntryOf(dialect: DialectId, { origin, url, flags, fields }: RemoteParts) {
  const [urlKey = "url", ...traits] = origin.split(":");
  const env = fieldsOf(fields[envKey(dialect)]);
  const valuesOf = (flag: string) => flags.filter((_, index) => flags[index - 1] === flag);
  const pairs = valuesOf("--header-env").map((pair) => pair.split("=") as [name: string, variable: string]);
  const written = pairs.filter(([, variable]) => variable in env);
  const named = pairs.filter((pair) => dialect === "codex" && !written.includes(pair));
  const bearer = valuesOf("--header").find((line) => dialect === "codex" && BEARER_HEADER.test(line));
  const dropped = [
    ...valuesOf("--header").flatMap((line) => (line === bearer ? [] : `the header ${line.split(":")[0]}`)),
    ...pairs.flatMap((pair) => (written.includes(pair) || named.includes(pair) ? [] : `the header ${pair[0]}`)),
    ...Object.keys(env).filter((name) => !written.some(([, variable]) => variable === name)),
  ];
  const restored: Fields = {
    ...without(fields, ["command", "args", envKey(dialect), "env_vars"]),
    type: traits.find((trait) => trait !== NO_OAUTH),
    oauth: traits.includes(NO_OAUTH) ? false : undefined,
    [urlKey]: url,
    [headersKey(dialect)]: unlessEmpty(Object.fromEntries(written.map(([name, variable]) => [name, env[variable]]))),
    env_http_headers: unlessEmpty(Object.fromEntries(named)),
    bearer_token_env_var: bearer?.replace(BEARER_HEADER, "$1"),
  };
  return { fields: restored, dropped };
}
