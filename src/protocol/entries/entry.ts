// Reads one entry of a listing as leniently as any SDK client does, and hands it on in a form that all of them accept.
import { type HeaderParam, headerParamsOf } from "../header-params.ts";
import { asObject, decode, isObject, type Json, type JsonObject } from "../json.ts";
import { type Kind, LISTINGS, nameTooLong } from "../listings.ts";
import { hasMoreValues, MAX_MEMBERS, MAX_VALUES } from "../scanner.ts";
import { type AppTraits, appTraitsOf } from "./apps.ts";
import { repairMembers } from "./members.ts";
import { withoutDeepMembers, withoutLoneSurrogates } from "./parser-limits.ts";
import { mapMembers, rewrite } from "./rewrite.ts";
import { type Report, repairInputSchema, repairOutputSchema } from "./tool-schemas.ts";

export interface Entry {
  /** The name, URI or URI template. */
  readonly key: string;
  /** What clients get. It is `original` unless something was repaired. */
  readonly json: Json;
  readonly original: Json;
  /** What was repaired or left out, if the server's author should know. */
  readonly problem: string | undefined;
  readonly readOnly: boolean;
  readonly idempotent: boolean;
  readonly headerParams: readonly HeaderParam[];
  readonly app: AppTraits | undefined;
}

const NO_HEADER_PARAMS: readonly HeaderParam[] = [];
const MAX_REPAIRS_NAMED = 5;

/**
 * Returns an entry, or why it is skipped. With `usesHeaderParams`, the server is reached over modern HTTP, so a tool's
 * `x-mcp-header` marks must be valid.
 */
export function readEntry(kind: Kind, original: Json, usesHeaderParams: boolean): Entry | string {
  if (hasMoreValues(original, MAX_VALUES)) return `an entry is skipped: it has over ${MAX_VALUES} values`;
  const repairs = new Set<string>();
  const report: Report = (repair) => void (repairs.size < MAX_REPAIRS_NAMED && repairs.add(repair));
  const json = withoutLoneSurrogates(original, report);
  const given = decode(json);
  if (!isObject(given)) return "an entry is not an object";
  const key = given[LISTINGS[kind].key];
  if (typeof key !== "string" || key === "") return `an entry has no ${LISTINGS[kind].key}`;
  const tooLong = LISTINGS[kind].key === "name" && nameTooLong(kind === "tools" ? "tool" : "prompt", key);
  if (tooLong) return `"${key.slice(0, 40)}…" is skipped. ${tooLong}`;
  if (Object.keys(given).length > MAX_MEMBERS) return `"${key}" is skipped: it has over ${MAX_MEMBERS} members`;

  const checked = repairMembers(kind, withoutDeepMembers(given, report), report);
  const entry = kind === "tools" ? repairTool(checked, report) : withName(checked, key, report);
  if (!entry) return `"${key}" is skipped: its inputSchema is not a schema of type "object"`;
  const headerParams =
    kind === "tools" && json.includes("x-mcp-header") ? headerParamsOf(entry.inputSchema) : NO_HEADER_PARAMS;
  if (usesHeaderParams && typeof headerParams === "string") return `"${key}" is skipped: ${headerParams}`;
  if (kind === "resources" && !URL.canParse(key))
    report("its uri is not a URL, which the Python client needs, so it has an alias where servers are merged");
  const { readOnlyHint, idempotentHint } = asObject(entry.annotations);
  return {
    key,
    json: rewrite(json, given, entry),
    original,
    problem: repairs.size > 0 ? `"${key.slice(0, 200)}": ${[...repairs].join("; ")}` : undefined,
    readOnly: readOnlyHint === true,
    idempotent: idempotentHint === true,
    headerParams: typeof headerParams === "string" ? NO_HEADER_PARAMS : headerParams,
    app: appTraitsOf(given._meta),
  };
}

function repairTool(tool: JsonObject, report: Report): JsonObject | undefined {
  const inputSchema = repairInputSchema(tool.inputSchema, report);
  if (!inputSchema) return undefined;
  return mapMembers(inputSchema === tool.inputSchema ? tool : { ...tool, inputSchema }, (value, key) =>
    key === "outputSchema" ? repairOutputSchema(value, report) : value,
  );
}

function withName(entry: JsonObject, key: string, report: Report): JsonObject {
  if (typeof entry.name === "string") return entry;
  report("it has no name, so its URI is used as one");
  return { ...entry, name: key };
}
