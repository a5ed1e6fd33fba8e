// Defines the config dialects of command-line agents.

import { isObject } from "../schema.ts";
import { formatPlaceholder } from "../variables/placeholders.ts";
import { isListed, milliseconds, seconds, yesOrNo } from "./convert.ts";
import type { Dialect } from "./dialect.ts";
import type { Draft } from "./draft.ts";
import { bareBraces, braces, dollarsAndBraces } from "./placeholder-syntax.ts";

const objectOf = (value: unknown) => (isObject(value) ? value : {});

export const CLAUDE_CODE: Dialect = {
  id: "claude-code",
  label: "Claude Code",
  syntax: "jsonc",
  // Editors read .mcp.json too, so their placeholders turn up in it.
  convertPlaceholders: braces("bare", "env", "predefined", "input"),
  translate(draft, config) {
    const { name, project = "" } = draft.written;
    draft.move("timeout", "callTimeout", milliseconds);
    if (isListed(objectOf(objectOf(config.projects)[project]).disabledMcpServers, name)) draft.disable();
    // GitHub Copilot reads the same file, and writes these two keys differently.
    if (draft.keys.type === "local") draft.keys.type = "stdio";
    if (Array.isArray(draft.keys.tools)) draft.move("tools", ["tools", "include"]);
  },
};

export const GEMINI: Dialect = {
  id: "gemini",
  label: "Gemini CLI",
  syntax: "jsonc",
  convertPlaceholders: dollarsAndBraces,
  translate(draft, config) {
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
    const { allowed, excluded } = objectOf(config.mcp);
    const { name } = draft.written;
    const isAllowed = !Array.isArray(allowed) || allowed.length === 0 || allowed.includes(name);
    if (!isAllowed || isListed(excluded, name)) draft.disable();
  },
};

export const CODEX: Dialect = {
  id: "codex",
  label: "Codex",
  syntax: "toml",
  convertPlaceholders: braces(),
  translate(draft) {
    draft.move("http_headers", "headers");
    draft.move("startup_timeout_sec", "startTimeout", seconds);
    draft.move("startup_timeout_ms", "startTimeout", milliseconds);
    draft.move("tool_timeout_sec", "callTimeout", seconds);
    draft.move("enabled_tools", ["tools", "include"]);
    draft.move("disabled_tools", ["tools", "exclude"]);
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
