// Turns an entry for a URL into one that runs `upkeep wrap URL`, and back. Whatever may be a secret goes into the
// entry's environment, which `ps` does not show.
import type { DialectId } from "../../config/dialects/detect.ts";
import { placeholdersIn } from "../../config/variables/placeholders.ts";
import type { UpkeepCall } from "../upkeep-call.ts";
import { type Fields, fieldsOf, isSame, stringsIn, unlessEmpty, without } from "../values.ts";

const URL_KEYS = ["httpUrl", "serverUrl", "url", "uri"];
const URL_VARIABLE = "UPKEEP_SERVER_URL";
const HEADER_VARIABLE = "UPKEEP_HEADER_";
const NO_OAUTH = "no-oauth";
const EMPTY_HEADERS = "empty-headers";
const BEARER_HEADER = /^Authorization: Bearer \$\{(\w+)\}$/;
/** Matches a URL that has no query, password or variable. */
const PLAIN_URL = /^[^?@${]+$/;

export interface RemoteParts {
  /** The value of `--adopted`. It names the URL's key and the entry's `type`, which `eject` needs. */
  readonly origin: string;
  /** The arguments that give `wrap` the headers and the URL. */
  readonly args: readonly string[];
  /** The entry for a command, still without its command line. */
  readonly fields: Fields;
}

const ENV_KEYS: Partial<Record<DialectId, string>> = { opencode: "environment", goose: "envs" };
const envKey = (dialect: DialectId) => ENV_KEYS[dialect] ?? "env";
const headersKey = (dialect: DialectId) => (dialect === "codex" ? "http_headers" : "headers");
const programKey = (dialect: DialectId) => (dialect === "goose" ? "cmd" : "command");

/**
 * `entry` is `raw` in upkeep's format. Returns undefined if it has no URL, or says how to reach it in a way that
 * `origin` can't record.
 */
export function remotePartsOf(dialect: DialectId, raw: Fields, entry: Fields): RemoteParts | undefined {
  const urlKeys = URL_KEYS.filter((key) => key in raw);
  const [urlKey = ""] = urlKeys;
  const url = raw[urlKey];
  if (typeof url !== "string" || urlKeys.length > 1 || raw.oauth) return undefined;
  if (["transport", "transportType", "env", "env_vars"].some((key) => key in raw)) return undefined;
  const kindKey = kindKeyOf(dialect);
  if (kindKey !== "protocol" && "protocol" in raw) return undefined;

  const env = { ...fieldsOf(raw[envKey(dialect)]) };
  // Goose expands the variables that an entry lists, but only for a URL. So `wrap` gets the reference and expands it.
  const listed = [...Object.keys(env), ...stringsIn(raw.env_keys)];
  const isReference = (text: unknown): text is string =>
    dialect === "goose" && typeof text === "string" && placeholdersIn(text).some(({ name }) => listed.includes(name));
  const args = Object.entries(fieldsOf(raw[headersKey(dialect)])).flatMap(([name, value], index) => {
    const translated = fieldsOf(entry.headers)[name];
    if (isReference(translated)) return ["--header", `${name}: ${translated}`];
    env[`${HEADER_VARIABLE}${index + 1}`] = value;
    return ["--header-env", `${name}=${HEADER_VARIABLE}${index + 1}`];
  });
  // Codex names variables instead of expanding them, and passes on only those that `env_vars` lists.
  const named = fieldsOf(raw.env_http_headers);
  const bearer = stringsIn(raw.bearer_token_env_var);
  args.push(
    ...Object.entries(named).flatMap(([name, variable]) => ["--header-env", `${name}=${variable}`]),
    ...bearer.flatMap((variable) => ["--header", `Authorization: Bearer \${${variable}}`]),
  );
  if (PLAIN_URL.test(url)) args.push(url);
  else if (!isReference(entry.url)) {
    env[URL_VARIABLE] = url;
    args.push("--url-env", URL_VARIABLE);
  } else if (entry.url.startsWith("http")) args.push(entry.url);
  else return undefined;

  const fields = {
    ...without(raw, [urlKey, headersKey(dialect), "env_http_headers", "bearer_token_env_var", "oauth"]),
    [kindKey]: raw[kindKey] && (dialect === "opencode" ? "local" : "stdio"),
    [programKey(dialect)]: dialect === "opencode" ? [] : "",
    args: undefined,
    [envKey(dialect)]: dialect === "goose" ? env : unlessEmpty(env),
    env_vars: unlessEmpty([...stringsIn(named), ...bearer]),
  };
  // A client may refuse these keys on an entry for a command, as OpenCode does `oauth`.
  const traits = [raw.oauth === false && NO_OAUTH, isSame(raw[headersKey(dialect)], {}) && EMPTY_HEADERS];
  const origin = stringsIn([urlKey, raw[kindKey], traits]).join(":");
  return { origin, args, fields };
}

const kindKeyOf = (dialect: DialectId) => (dialect === "mcpproxy" ? "protocol" : "type");

/**
 * Returns undefined if the URL is missing. `dropped` names the headers and variables that were added by hand, and have
 * no place in the entry for a URL.
 */
export function remoteEntryOf(dialect: DialectId, raw: Fields, { origin, target, flags }: UpkeepCall) {
  const env = fieldsOf(raw[envKey(dialect)]);
  const valuesOf = (flag: string) => flags.filter((_, index) => flags[index - 1] === flag);
  const [urlVariable = ""] = valuesOf("--url-env");
  const url = target ?? env[urlVariable];
  if (!origin || typeof url !== "string") return undefined;

  const [urlKey = "url", ...traits] = origin.split(":");
  const pairs = valuesOf("--header-env").map((pair) => pair.split("=") as [name: string, variable: string]);
  const written = pairs.filter(([, variable]) => variable in env);
  const named = pairs.filter((pair) => dialect === "codex" && !written.includes(pair));
  const bearer = valuesOf("--header").find((line) => dialect === "codex" && BEARER_HEADER.test(line));
  const lines = valuesOf("--header")
    .filter((line) => line !== bearer)
    .map((line) => line.split(/: ?(.*)/s, 2));
  const otherVariables = without(env, [urlVariable, ...written.map(([, variable]) => variable)]);
  // Only Goose's entry for a URL has variables, to which its headers may refer.
  const isGoose = dialect === "goose";
  const headers = [...written.map(([name, variable]) => [name, env[variable]]), ...(isGoose ? lines : [])];
  const lostHeaders = [...(isGoose ? [] : lines), ...pairs.filter((pair) => ![...written, ...named].includes(pair))];
  const fields: Fields = {
    ...without(raw, [programKey(dialect), "args", "env_vars"]),
    [envKey(dialect)]: isGoose ? otherVariables : undefined,
    [kindKeyOf(dialect)]: traits.find((trait) => trait !== NO_OAUTH && trait !== EMPTY_HEADERS),
    oauth: traits.includes(NO_OAUTH) ? false : undefined,
    [urlKey]: url,
    [headersKey(dialect)]:
      unlessEmpty(Object.fromEntries(headers)) ?? (traits.includes(EMPTY_HEADERS) ? {} : undefined),
    env_http_headers: unlessEmpty(Object.fromEntries(named)),
    bearer_token_env_var: bearer?.replace(BEARER_HEADER, "$1"),
  };
  const lostVariables = isGoose ? [] : Object.keys(otherVariables);
  return { fields, dropped: [...lostHeaders.map(([name]) => `the header ${name}`), ...lostVariables] };
}
