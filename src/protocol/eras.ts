// The two eras of MCP: "legacy" opens with `initialize`, and "modern" puts the version and capabilities in every
// request's `_meta`.
import type { Body } from "./body.ts";
import { encode, type Json } from "./json.ts";
import { ErrorCode } from "./message.ts";

export type Era = "legacy" | "modern";

export const MODERN_VERSION = "2026-07-28";
export const LATEST_LEGACY_VERSION = "2025-11-25";
export const LEGACY_VERSIONS: readonly string[] = [LATEST_LEGACY_VERSION, "2025-06-18", "2025-03-26", "2024-11-05"];

export const Meta = {
  version: "io.modelcontextprotocol/protocolVersion",
  clientInfo: "io.modelcontextprotocol/clientInfo",
  capabilities: "io.modelcontextprotocol/clientCapabilities",
  logLevel: "io.modelcontextprotocol/logLevel",
  serverInfo: "io.modelcontextprotocol/serverInfo",
  subscriptionId: "io.modelcontextprotocol/subscriptionId",
  relatedTask: "io.modelcontextprotocol/related-task",
} as const;

export const TASKS_EXTENSION = "io.modelcontextprotocol/tasks";
export const APPS_EXTENSION = "io.modelcontextprotocol/ui";

/** What a client says of itself. */
export interface Profile {
  readonly protocolVersion: string;
  readonly info: Json | undefined;
  readonly capabilities: Json;
}

const REQUEST_META_KEYS = [Meta.version, Meta.clientInfo, Meta.capabilities, Meta.logLevel];
const MODERN_VERSION_JSON = encode(MODERN_VERSION);

/** A request's params as a server of that era expects them. */
export function paramsFor(era: Era, params: Body, profile: Profile, logLevel?: string): Body {
  if (era === "legacy") return params.replaceMeta(params.meta.without(REQUEST_META_KEYS));
  return params.replaceMeta(
    params.meta
      .with(Meta.version, MODERN_VERSION_JSON)
      .with(Meta.clientInfo, profile.info)
      .with(Meta.capabilities, profile.capabilities)
      .with(Meta.logLevel, logLevel === undefined ? undefined : encode(logLevel)),
  );
}

/** Only a modern server sends these. */
export function isModernError(code: number | undefined): boolean {
  return (
    code === ErrorCode.headerMismatch || code === ErrorCode.missingCapability || code === ErrorCode.unsupportedVersion
  );
}

export function isInputRequired(result: Body | undefined): result is Body {
  return result?.string("resultType") === "input_required";
}

export const LOG_LEVELS: readonly string[] = [
  "debug",
  "info",
  "notice",
  "warning",
  "error",
  "critical",
  "alert",
  "emergency",
];

/** Whether a message of `level` reaches a client that asked for `minimum`. */
export function reaches(level: string | undefined, minimum: string): boolean {
  return Math.max(LOG_LEVELS.indexOf(level ?? ""), 0) >= LOG_LEVELS.indexOf(minimum);
}
