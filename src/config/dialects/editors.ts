// Defines the config dialects of editors and desktop apps.
import { isObject } from "../schema.ts";
import { seconds } from "./convert.ts";
import type { Dialect } from "./dialect.ts";
import { isDisabledInCursor } from "./disabled.ts";
import { braces } from "./placeholder-syntax.ts";

export const CLAUDE_DESKTOP: Dialect = {
  id: "claude-desktop",
  label: "Claude Desktop",
  syntax: "jsonc",
  convertPlaceholders: braces(),
};

export const CURSOR: Dialect = {
  id: "cursor",
  label: "Cursor",
  syntax: "jsonc",
  convertPlaceholders: braces("env", "predefined"),
  isDisabled: isDisabledInCursor,
  translate(draft) {
    draft.move("auth", "oauth", (auth) => (isObject(auth) ? auth : undefined));
    draft.renameWithin("oauth", { CLIENT_ID: "clientId", CLIENT_SECRET: "clientSecret" });
  },
};

export const VSCODE: Dialect = {
  id: "vscode",
  label: "VS Code",
  syntax: "jsonc",
  convertPlaceholders: braces("env", "predefined", "input", "config", "command"),
  translate(draft) {
    // VS Code falls back from "http" to HTTP+SSE, as upkeep does when no transport is given.
    if (draft.keys.type === "http" && draft.keys.url && !draft.keys.command) draft.take("type");
  },
};

export const WINDSURF: Dialect = {
  id: "windsurf",
  label: "Windsurf",
  syntax: "jsonc",
  convertPlaceholders: braces("env", "file"),
  translate(draft) {
    draft.move("serverUrl", "url");
    draft.move("disabledTools", ["tools", "exclude"]);
    draft.move("oauthClientId", ["oauth", "clientId"]);
    draft.move("oauthClientSecret", ["oauth", "clientSecret"]);
    draft.move("oauthScopes", ["oauth", "scopes"]);
  },
};

export const ZED: Dialect = {
  id: "zed",
  label: "Zed",
  syntax: "jsonc",
  convertPlaceholders: braces(),
  translate(draft, config) {
    draft.lift("command", { path: "command", args: "args", env: "env", timeout: "timeout" });
    draft.keys.timeout ??= config.context_server_timeout;
    draft.move("timeout", "callTimeout", seconds);
    const { command, url, source, settings } = draft.keys;
    if (!command && !url && (source === "extension" || isObject(settings))) {
      const hint = 'Only Zed can start it. To supervise it, give it the "command" that the extension runs.';
      draft.refuse([], "is provided by a Zed extension", hint);
    }
  },
};

export const CLINE: Dialect = {
  id: "cline",
  label: "Cline",
  syntax: "jsonc",
  convertPlaceholders: braces("env"),
  translate(draft) {
    const launchKeys = ["type", "command", "args", "env", "cwd", "url", "headers"];
    draft.lift("transport", Object.fromEntries(launchKeys.map((key) => [key, key])));
    draft.move("transportType", "type");
    draft.move("timeout", "callTimeout", seconds);
    if (draft.keys.url && !draft.keys.command) draft.put(["type"], "sse");
  },
};
