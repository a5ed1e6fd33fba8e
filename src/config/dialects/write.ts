// Writes a new entry in a client's own format. This is the reverse of translating one.
import { ConfigError } from "../error.ts";
import { type Placeholder, placeholdersIn, replacePlaceholders } from "../variables/placeholders.ts";
import type { DialectId } from "./detect.ts";
import { DIALECTS } from "./registry.ts";

export type ClientId = Exclude<DialectId, "upkeep">;

type Values = Readonly<Record<string, string>>;
type Fields = Readonly<Record<string, unknown>>;

/** Its text is in upkeep's format, so `${NAME}` refers to a variable. */
export type NewServer =
  | { readonly command: string; readonly args?: readonly string[]; readonly env?: Values }
  | { readonly url: string; readonly headers?: Values };

const bare = (name: string) => `\${${name}}`;
const prefixed = (name: string) => `\${env:${name}}`;

/** How each client refers to a variable. Those that are missing expand none, or only in keys of their own. */
const REFERENCES: Partial<Record<ClientId, (name: string) => string>> = {
  "claude-code": bare,
  gemini: bare,
  copilot: bare,
  hermes: bare,
  cursor: prefixed,
  vscode: prefixed,
  windsurf: prefixed,
  cline: prefixed,
  mcpproxy: prefixed,
  opencode: (name) => `{env:${name}}`,
};

/** Throws a `ConfigError` if the server refers to a variable where this client can't expand one. */
export function writeEntry(client: ClientId, name: string, server: NewServer): Fields {
  const entry = "url" in server ? remoteEntry(client, server) : localEntry(client, server);
  if (client === "goose") return { enabled: true, name, description: "", ...entry };
  if (client === "mcpproxy") return { name, ...entry, enabled: true };
  // Copilot CLI offers only the tools that an entry lists.
  return client === "copilot" ? { ...entry, tools: ["*"] } : entry;
}

function localEntry(client: ClientId, server: Extract<NewServer, { command: string }>): Fields {
  const convert = converterFor(client);
  const [command, args] = [convert(server.command), (server.args ?? []).map(convert)];
  if (client === "codex" || client === "goose") {
    const [names, literal] = takeMatching(server.env, (name, value) => (value === bare(name) ? name : undefined));
    const [passed, env] = [names && Object.keys(names), mapValues(literal, convert)];
    if (client === "codex") return { command, args, env, env_vars: passed };
    return { type: "stdio", cmd: command, args, envs: env ?? {}, env_keys: passed };
  }
  const env = mapValues(server.env, convert);
  if (client === "opencode") return { type: "local", command: [command, ...args], environment: env };
  if (client === "mcpproxy") return { protocol: "stdio", command, args, env };
  const types: Partial<Record<ClientId, string>> = { "claude-code": "stdio", vscode: "stdio", copilot: "local" };
  return { type: types[client], command, args, env };
}

function remoteEntry(client: ClientId, server: Extract<NewServer, { url: string }>): Fields {
  const convert = converterFor(client, client === "goose" ? bare : undefined);
  const url = convert(server.url);
  if (client === "codex") return { url, ...codexHeaders(server.headers) };
  const headers = mapValues(server.headers, convert);
  switch (client) {
    case "gemini":
      return { httpUrl: url, headers };
    case "windsurf":
      return { serverUrl: url, headers };
    case "cline":
      return { type: "streamableHttp", url, headers };
    case "mcpproxy":
      return { protocol: "http", url, headers };
    case "opencode":
      // OpenCode would answer a refused token by starting an OAuth login.
      return {
        type: "remote",
        url,
        headers,
        oauth: Object.keys(headers ?? {}).some(isAuthorization) ? false : undefined,
      };
    case "goose": {
      // Goose expands only the variables that the entry lists.
      const names = [url, ...Object.values(headers ?? {})].flatMap(placeholdersIn).map(({ name }) => name);
      return { type: "streamable_http", uri: url, headers, envs: {}, env_keys: [...new Set(names)] };
    }
    default:
      return { type: ["claude-code", "vscode", "copilot"].includes(client) ? "http" : undefined, url, headers };
  }
}

function codexHeaders(headers: Values | undefined): Fields {
  const [bearer, others] = takeMatching(headers, (name, value) =>
    isAuthorization(name) ? /^Bearer \$\{(\w+)\}$/.exec(value)?.[1] : undefined,
  );
  const [named, literal] = takeMatching(others, (_, value) => /^\$\{(\w+)\}$/.exec(value)?.[1]);
  return {
    bearer_token_env_var: Object.values(bearer ?? {})[0],
    env_http_headers: named,
    http_headers: mapValues(literal, converterFor("codex")),
  };
}

const isAuthorization = (header: string) => header.toLowerCase() === "authorization";

function converterFor(client: ClientId, refer = REFERENCES[client]): (text: string) => string {
  const convert = ({ source, name, fallback }: Placeholder) => {
    if (refer && source === "env" && fallback === undefined) return refer(name);
    const forms: Partial<Record<ClientId, string>> = {
      codex: `--env 'NAME=\${NAME}', or a header whose value is \${NAME} or Bearer \${NAME}`,
      goose: `--env 'NAME=\${NAME}'`,
    };
    const form = refer ? `a plain \${NAME}` : forms[client];
    const hint = form ? `Use ${form}, or give the value itself.` : "Give the value itself.";
    throw new ConfigError(`${DIALECTS[client].label} can't expand this reference to ${name}`, hint);
  };
  return (text) => replacePlaceholders(text, convert);
}

/** Splits `values` into what `match` returns and the rest. An empty part is undefined. */
function takeMatching(values: Values = {}, match: (name: string, value: string) => string | undefined) {
  const parts: [Record<string, string> | undefined, Record<string, string> | undefined] = [undefined, undefined];
  for (const [name, value] of Object.entries(values)) {
    const matched = match(name, value);
    if (matched === undefined) parts[1] = { ...parts[1], [name]: value };
    else parts[0] = { ...parts[0], [name]: matched };
  }
  return parts;
}

const mapValues = (values: Values | undefined, change: (text: string) => string) =>
  values && Object.fromEntries(Object.entries(values).map(([name, value]) => [name, change(value)]));
