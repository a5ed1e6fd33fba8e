// Defines the config dialects of command-line agents.

import { isObject } from "../schema.ts";
import { formatPlaceholder } from "../variables/placeholders.ts";
import { milliseconds, seconds, unlessEmpty, yesOrNo } from "./convert.ts";
import type { Dialect } from "./dialect.ts";
import {
  isDisabledInClaudeCode,
  isDisabledInCodex,
  isDisabledInCopilot,
  isDisabledInGemini,
  isDisabledInOpenCode,
  isUnapprovedInClaudeCode,
} from "./disabled.ts";
import type { Draft } from "./draft.ts";
import { bareBraces, braces, dollarsAndBraces } from "./placeholder-syntax.ts";

const objectOf = (value: unknown) => (isObject(value) ? value : {});

export const CLAUDE_CODE: Dialect = {
  id: "claude-code",
  label: "Claude Code",
  syntax: "jsonc",
  // Editors read .mcp.json too, so their placeholders turn up in it.
  convertPlaceholders: braces("bare", "env", "predefined", "input"),
  isDisabled: isDisabledInClaudeCode,
  isUnapproved: isUnapprovedInClaudeCode,
  translate(draft) {
    translateCallbackPort(draft);
    // Copilot CLI reads .mcp.json too, and its `timeout` means the same.
    translateCopilotKeys(draft);
  },
};

function translateCallbackPort(draft: Draft): void {
  const { callbackPort: port, ...oauth } = objectOf(draft.keys.oauth);
  if (port == null) return;
  const from = ["oauth", "callbackPort"];
  draft.keys.oauth = oauth;
  if (typeof port === "number" && Number.isInteger(port) && port > 0 && port < 2 ** 16) {
    draft.put(["oauth", "redirectUri"], `http://localhost:${port}/callback`, from);
  } else draft.refuse(from, "must be a port number", "Give a number from 1 to 65535, or remove the key.");
}

export const COPILOT: Dialect = {
  id: "copilot",
  label: "Copilot CLI",
  syntax: "jsonc",
  convertPlaceholders: dollarsAndBraces,
  isDisabled: isDisabledInCopilot,
  translate: translateCopilotKeys,
};

function translateCopilotKeys(draft: Draft): void {
  const { type, tools } = draft.keys;
  if (type === "local") draft.keys.type = "stdio";
  if (Array.isArray(tools)) draft.move("tools", ["tools", "include"], () => (tools.includes("*") ? undefined : tools));
  draft.move("timeout", "callTimeout", milliseconds);
  draft.move("oauthClientId", ["oauth", "clientId"]);
  draft.move("oauthScopes", ["oauth", "scopes"]);
  draft.move("oauthGrantType", ["oauth", "grant"]);
}

export const GEMINI: Dialect = {
  id: "gemini",
  label: "Gemini CLI",
  syntax: "jsonc",
  convertPlaceholders: dollarsAndBraces,
  defaults: { callTimeout: 10 * 60_000 },
  isDisabled: isDisabledInGemini,
  translate(draft) {
    const { httpUrl, url } = draft.keys;
    if (httpUrl) {
      draft.take("url");
      draft.keys.type = "http";
    }
    // `url` once meant SSE and now means either transport, so the URL's path decides.
    else if (typeof url === "string" && /\/sse\/?(?:\?|$)/.test(url)) draft.put(["type"], "sse");
    draft.move("httpUrl", "url");
    draft.move("timeout", "callTimeout", milliseconds);
    draft.move("includeTools", ["tools", "include"]);
    draft.move("excludeTools", ["tools", "exclude"]);
  },
};

export const CODEX: Dialect = {
  id: "codex",
  label: "Codex",
  syntax: "toml",
  convertPlaceholders: braces(),
  isDisabled: isDisabledInCodex,
  translate(draft) {
    draft.move("http_headers", "headers");
    draft.move("startup_timeout_sec", "startTimeout", seconds);
    draft.move("startup_timeout_ms", "startTimeout", milliseconds);
    draft.move("tool_timeout_sec", "callTimeout", seconds);
    draft.move("enabled_tools", ["tools", "include"]);
    draft.move("disabled_tools", ["tools", "exclude"]);
    draft.renameWithin("oauth", { client_id: "clientId", client_secret: "clientSecret" });
    draft.move("scopes", ["oauth", "scopes"]);
    referToVariables(draft);
  },
};

/** Codex has no placeholders: it names variables in keys of their own. Only the bearer token must be set. */
function referToVariables(draft: Draft): void {
  const refer = (key: "env" | "headers", name: string, variable: unknown, from: [string, ...(string | number)[]]) => {
    if (typeof variable !== "string" || !/^[A-Za-z_]\w*$/.test(variable)) {
      draft.refuse(from, "must be the name of a variable", "Give its name alone, without a $ and not its value.");
      return;
    }
    const isToken = from[0] === "bearer_token_env_var";
    const placeholder = formatPlaceholder({ source: isToken ? "env" : "optional", name: variable });
    draft.references.push({ key, name, text: isToken ? `Bearer ${placeholder}` : placeholder, from });
  };
  const token = draft.take("bearer_token_env_var");
  if (token !== undefined) refer("headers", "Authorization", token, ["bearer_token_env_var"]);
  const headers = draft.take("env_http_headers", (value, refuse) => (isObject(value) ? value : refuse("a table")));
  for (const [name, variable] of Object.entries(objectOf(headers))) {
    refer("headers", name, variable, ["env_http_headers", name]);
  }
  const passed = draft.take("env_vars", (value, refuse) => (Array.isArray(value) ? value : refuse("a list of names")));
  for (const [index, item] of (Array.isArray(passed) ? passed : []).entries()) {
    const variable: unknown = isObject(item) ? item.name : item;
    refer("env", String(variable), variable, ["env_vars", index]);
  }
}

const OPENCODE_TIMEOUTS = { startup: "startTimeout", execution: "callTimeout", request: "callTimeout" };
const OPENCODE_OAUTH = {
  client_id: "clientId",
  client_secret: "clientSecret",
  scope: "scopes",
  redirect_uri: "redirectUri",
};

export const OPENCODE: Dialect = {
  id: "opencode",
  label: "OpenCode",
  syntax: "jsonc",
  convertPlaceholders: bareBraces,
  isDisabled: isDisabledInOpenCode,
  translate(draft, config) {
    const { type, command } = draft.keys;
    if (type === "local" || type === "remote") draft.take("type");
    if (Array.isArray(command)) {
      draft.take("command");
      draft.put(["command"], command[0] ?? "", ["command"]);
      draft.put(["args"], command.length > 1 ? command.slice(1) : undefined, ["command"]);
      for (let index = 1; index < command.length; index++) draft.recordOrigin(["args", index - 1], ["command", index]);
    }
    draft.move("environment", "env");
    draft.move("protocol", "era", eraOf);
    draft.renameWithin("oauth", OPENCODE_OAUTH);
    draft.lift("timeout", OPENCODE_TIMEOUTS);
    const limit = draft.take("timeout", milliseconds);
    for (const key of ["startTimeout", "callTimeout"]) draft.put([key], limit, ["timeout"]);
    draft.keys.timeout = objectOf(config.mcp).timeout;
    draft.lift("timeout", OPENCODE_TIMEOUTS);
  },
};

const GOOSE_EXPANDED_KEYS = ["url", "headers", "cwd", "oauth"];
const literal = braces();

export const GOOSE: Dialect = {
  id: "goose",
  label: "Goose",
  syntax: "yaml",
  convertPlaceholders: (text, folder, key) =>
    (GOOSE_EXPANDED_KEYS.includes(key) ? dollarsAndBraces : literal)(text, folder, key),
  translate(draft) {
    draft.move("cmd", "command");
    draft.move("uri", "url");
    draft.move("envs", "env");
    draft.move("timeout", "callTimeout", seconds);
    draft.move("available_tools", ["tools", "include"], unlessEmpty);
    draft.move("client_id", ["oauth", "clientId"]);
    draft.move("scopes", ["oauth", "scopes"], unlessEmpty);
    draft.move("client_secret_key", ["oauth", "clientSecret"], (name) => `\${${String(name)}}`);
    // Goose takes these from its environment or its keyring. upkeep can read only the environment.
    const secrets = draft.take("env_keys", (value, refuse) =>
      Array.isArray(value) ? value : refuse("a list of names"),
    );
    for (const [index, name] of (Array.isArray(secrets) ? secrets : []).map(String).entries()) {
      const text = formatPlaceholder({ source: "env", name });
      draft.references.push({ key: "env", name, text, from: ["env_keys", index] });
    }
    if (draft.take("socket")) draft.refuse(["socket"], "is not supported", "Give the server a TCP port and its URL.");
  },
};

export const HERMES: Dialect = {
  id: "hermes",
  label: "Hermes",
  syntax: "yaml",
  convertPlaceholders: braces("bare", "env", "predefined"),
  translate(draft) {
    draft.move("enabled", "enabled", yesOrNo);
    draft.move("timeout", "callTimeout", seconds);
    draft.move("connect_timeout", "startTimeout", seconds);
    draft.move("keepalive_interval", "probeInterval", seconds);
    draft.move("protocol", "era", eraOf);
    draft.move("idle_timeout_seconds", "idleTimeout", seconds);
    draft.move("tools", "tools", (tools) => {
      if (!isObject(tools)) return tools;
      const { include, exclude, resources, prompts, ...rest } = tools;
      const listOf = (names: unknown) => (typeof names === "string" ? [names] : names);
      // In Hermes, `include` overrides `exclude`, even when it is empty.
      if (include != null) return { ...rest, include: listOf(include) };
      return exclude == null ? rest : { ...rest, exclude: listOf(exclude) };
    });
  },
  variablesFile: ".env",
};

function eraOf(protocol: unknown): unknown {
  const word = String(protocol).toLowerCase();
  if (/^\d{4}-\d\d-\d\d$/.test(word)) return word >= "2026-07-28" ? "modern" : "legacy";
  return word === "stateless" ? "modern" : word;
}
