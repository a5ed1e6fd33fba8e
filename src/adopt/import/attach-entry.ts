// Builds the entry that runs `upkeep attach NAME`, in each client's format.
import type { DialectId } from "../../config/dialects/detect.ts";
import type { ClientEntry } from "../../config/dialects/read.ts";
import { isObject } from "../../config/schema.ts";
import { formatPlaceholder } from "../../config/variables/placeholders.ts";
import { inputVariable, variablesOf } from "../../config/variables/variables.ts";
import { usesWorkspaceFolder } from "../project.ts";
import { type Fields, fieldsOf, placeholdersOf, stringsIn, unlessEmpty, without } from "../values.ts";

export interface Launcher {
  /** The words with which a client can start upkeep, whatever its PATH is. */
  readonly command: readonly string[];
  /** The value of UPKEEP_HOME. It is set only if it differs from the default. */
  readonly home?: string;
}

export interface AttachTarget {
  /** The server's name in upkeep's config. */
  readonly server: string;
  readonly perProject: boolean;
  readonly launcher: Launcher;
}

/** These keys say how a server is reached, in any dialect. All other keys belong to the client and are kept. */
const LAUNCH_KEYS = [
  ...["command", "args", "env", "environment", "env_vars", "envFile", "cwd", "working_dir"],
  ...["url", "serverUrl", "httpUrl", "headers", "http_headers", "env_http_headers", "bearer_token_env_var", "oauth"],
];

const WORKSPACE_FOLDER = formatPlaceholder({ source: "predefined", name: "workspaceFolder" });

export function attachEntry(dialect: DialectId, source: ClientEntry, target: AttachTarget): Fields {
  const { server, perProject, launcher } = target;
  const raw = fieldsOf(source.raw);
  const folder = perProject && needsFolderFlag(dialect, source) ? ["--folder", WORKSPACE_FOLDER] : [];
  const [command, ...args] = [...launcher.command, "attach", server, ...folder];
  const home = launcher.home && { UPKEEP_HOME: launcher.home };
  const env = unlessEmpty({ ...(dialect !== "codex" && forwardedVariables(dialect, source)), ...home });
  const clientKeys = without(raw, LAUNCH_KEYS);

  if (dialect === "opencode") return { ...clientKeys, type: "local", command: [command, ...args], environment: env };
  // Goose expands nothing in `envs`. It passes on the variables that `env_keys` lists, and that key is kept.
  if (dialect === "goose")
    return { ...without(clientKeys, ["uri"]), type: "stdio", cmd: command, args, envs: home || {} };
  if (dialect === "codex")
    return { ...clientKeys, command, args, env, env_vars: unlessEmpty(variablesOf(source.entry)) };
  if (dialect === "zed" && isObject(raw.command))
    return { ...clientKeys, command: { ...raw.command, path: command, args, env } };
  if (isObject(raw.transport)) {
    return { ...clientKeys, transport: { ...without(raw.transport, LAUNCH_KEYS), type: "stdio", command, args, env } };
  }
  // In Hermes, "protocol" names the era rather than the transport, and a stdio entry must have no "transport".
  const kinds = ["type", "transportType", dialect === "mcpproxy" ? "protocol" : "transport"];
  const stdio = kinds.filter((key) => raw[key] && raw[key] !== "local");
  const kind = stdio.map((key) => [key, dialect === "hermes" ? undefined : "stdio"]);
  return { ...clientKeys, ...Object.fromEntries(kind), command, args, env };
}

/**
 * VS Code refuses to start an entry that mentions the workspace folder in a window that has none. So a user-level entry
 * gets `--folder` only if it mentioned that folder before. VS Code starts its servers there anyway.
 */
function needsFolderFlag(dialect: DialectId, { entry, raw, project }: ClientEntry): boolean {
  if (dialect === "cursor" || (dialect === "vscode" && project !== undefined)) return true;
  return usesWorkspaceFolder(entry) && stringsIn(raw).some((text) => /\$\{workspace(?:Folder|Root)/.test(text));
}

/** Returns an `env` that makes the client pass the entry's variables to `attach`, which forwards them to the daemon. */
function forwardedVariables(dialect: DialectId, { entry, raw }: ClientEntry): Record<string, string> {
  const placeholders = placeholdersOf(entry);
  const inputs = placeholders.filter(({ source }) => source === "input");
  const placeholderFor = (variable: string) => {
    const input = inputs.find(({ name }) => inputVariable(name) === variable);
    if (input) return formatPlaceholder(input);
    if (dialect === "opencode") return `{env:${variable}}`;
    const prefix = stringsIn(raw).some((text) => text.includes(`\${env:${variable}`)) ? "env:" : "";
    // The real default stays in upkeep's entry. The empty one here tells the client that the variable may be unset.
    const hasDefault = placeholders.some(({ name, fallback }) => name === variable && fallback !== undefined);
    return `\${${prefix}${variable}${hasDefault ? ":-" : ""}}`;
  };
  return Object.fromEntries(variablesOf(entry).map((variable) => [variable, placeholderFor(variable)]));
}
