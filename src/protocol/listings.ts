// The four things that a server lists, and what makes an entry fit to hand to a client.

import { type HeaderParam, headerParamsOf } from "./header-params.ts";
import { asObject, decode, encode, isObject, type Json, type JsonObject, joinMembers } from "./json.ts";
import { MAX_MEMBERS, membersOf } from "./scanner.ts";

export const LISTINGS = {
  tools: { method: "tools/list", field: "tools", key: "name", capability: "tools" },
  prompts: { method: "prompts/list", field: "prompts", key: "name", capability: "prompts" },
  resources: { method: "resources/list", field: "resources", key: "uri", capability: "resources" },
  templates: {
    method: "resources/templates/list",
    field: "resourceTemplates",
    key: "uriTemplate",
    capability: "resources",
  },
} as const;

export type Kind = keyof typeof LISTINGS;
export const KINDS = Object.keys(LISTINGS) as readonly Kind[];

export const listChangedMethod = (kind: Kind): string => `notifications/${LISTINGS[kind].capability}/list_changed`;

/** Of a tool's or prompt's name. The specification advises at most 128 characters for a tool's. */
const MAX_NAME_LENGTH = 1_024;

/** Why a tool's or prompt's name is refused, if it is too long. The name itself is left out. */
export function nameTooLong(what: "tool" | "prompt", name: string | undefined): string | undefined {
  if (name === undefined || name.length <= MAX_NAME_LENGTH) return undefined;
  return `A ${what}'s name may have at most ${MAX_NAME_LENGTH} characters, and this one has ${name.length}`;
}

export interface Entry {
  /** The name, URI or URI template. */
  readonly key: string;
  readonly json: Json;
  readonly readOnly: boolean;
  readonly idempotent: boolean;
  readonly headerParams: readonly HeaderParam[];
}

type Check = (value: unknown) => boolean;

const isString: Check = (value) => typeof value === "string";
const optional = (value: unknown, check: Check) => value === undefined || check(value);
const listOf = (check: Check) => (value: unknown) => Array.isArray(value) && value.every(check);
const isBoolean: Check = (value) => typeof value === "boolean";
const HINTS = ["readOnlyHint", "destructiveHint", "idempotentHint", "openWorldHint"];

/** The official clients reject a whole listing for one member of the wrong type. */
const OPTIONAL_MEMBERS: Readonly<Record<string, Check>> = {
  title: isString,
  description: isString,
  mimeType: isString,
  size: (value) => typeof value === "number",
  annotations: (value) =>
    isObject(value) && optional(value.title, isString) && HINTS.every((hint) => optional(value[hint], isBoolean)),
  outputSchema: isObject,
  execution: isObject,
  _meta: isObject,
  icons: listOf((icon) => isString(asObject(icon).src)),
  arguments: listOf((argument) => isString(asObject(argument).name)),
};

const NO_HEADER_PARAMS: readonly HeaderParam[] = [];

/**
 * Returns an entry, or why it is skipped. With `usesHeaderParams`, the server is reached over modern HTTP, so a tool's
 * `x-mcp-header` marks must be valid.
 */
export function readEntry(kind: Kind, raw: Json, usesHeaderParams: boolean): Entry | string {
  const json = repaired(raw);
  const entry = decode(json);
  if (!isObject(entry)) return "an entry is not an object";
  const key = entry[LISTINGS[kind].key];
  if (typeof key !== "string" || key === "") return `an entry has no ${LISTINGS[kind].key}`;
  const tooLong = LISTINGS[kind].key === "name" && nameTooLong(kind === "tools" ? "tool" : "prompt", key);
  if (tooLong) return `"${key.slice(0, 40)}…" is skipped. ${tooLong}`;
  const headerParams =
    kind === "tools" && json.includes("x-mcp-header") ? headerParamsOf(entry.inputSchema) : NO_HEADER_PARAMS;
  const problem =
    problemOf(kind, entry) ?? (usesHeaderParams && typeof headerParams === "string" ? headerParams : undefined);
  if (problem) return `"${key}" is skipped: ${problem}`;
  const { readOnlyHint, idempotentHint } = asObject(entry.annotations);
  return {
    key,
    json,
    readOnly: readOnlyHint === true,
    idempotent: idempotentHint === true,
    headerParams: typeof headerParams === "string" ? NO_HEADER_PARAMS : headerParams,
  };
}

function problemOf(kind: Kind, entry: JsonObject): string | undefined {
  if (!isString(entry.name)) return "it has no name";
  if (Object.keys(entry).length > MAX_MEMBERS) return `it has over ${MAX_MEMBERS} members`;
  if (kind === "tools" && !isObjectSchema(entry.inputSchema)) return 'its inputSchema is not a schema of type "object"';
  const wrong = Object.entries(OPTIONAL_MEMBERS).find(([member, check]) => !optional(entry[member], check));
  return wrong && `its ${wrong[0]} is malformed`;
}

function isObjectSchema(schema: unknown): boolean {
  const { type, properties, required } = asObject(schema);
  return type === "object" && optional(properties, isObject) && optional(required, listOf(isString));
}

/** Repairs two mistakes whose meaning is plain: null for an absent member, and an input schema without its type. */
function repaired(json: Json): Json {
  const members = membersOf(json);
  const nulls = Object.keys(OPTIONAL_MEMBERS).filter((member) => members.get(member) === "null");
  for (const member of nulls) members.delete(member);
  const schema = members.get("inputSchema");
  const keywords = membersOf(schema);
  const untyped = (keywords.size > 0 || /^\{\s*\}$/.test(schema ?? "")) && !keywords.has("type");
  if (untyped) members.set("inputSchema", joinMembers([["type", encode("object")], ...keywords]));
  return untyped || nulls.length > 0 ? joinMembers(members) : json;
}

/** The legacy era knows only output schemas of type "object", and its clients reject a listing that has another. */
export function forLegacyClient(tool: Json): Json {
  if (!tool.includes('"outputSchema"')) return tool;
  const members = membersOf(tool);
  if (!members.has("outputSchema") || isObjectSchema(decode(members.get("outputSchema")))) return tool;
  members.delete("outputSchema");
  return joinMembers(members);
}
