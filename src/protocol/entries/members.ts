// The optional members of entries. The official clients reject a whole listing for one that has the wrong type.
import { isObject, type JsonObject } from "../json.ts";
import type { Kind } from "../listings.ts";
import { asList, asMap } from "./empty-values.ts";
import { mapItems, mapMembers } from "./rewrite.ts";
import type { Report } from "./tool-schemas.ts";

/** Returns the value to hand on, or undefined if it is malformed. */
type Rule = (value: unknown, path: string, report: Report) => unknown;

const where =
  (isValid: (value: unknown) => boolean): Rule =>
  (value) =>
    isValid(value) ? value : undefined;

const oneOf = (...allowed: unknown[]) => where((value) => allowed.includes(value));
const string = where((value) => typeof value === "string");
const boolean = oneOf(true, false);

function apply(rule: Rule, value: unknown, path: string, report: Report): unknown {
  if (value === null) return undefined;
  const kept = rule(value, path, report);
  if (kept === undefined) report(`${path} is left out, as it is malformed`);
  return kept;
}

function withRules(value: JsonObject, rules: Readonly<Record<string, Rule>>, prefix: string, report: Report) {
  return mapMembers(value, (member, key) => {
    const rule = Object.hasOwn(rules, key) ? rules[key] : undefined;
    return rule ? apply(rule, member, prefix + key, report) : member;
  });
}

/** Members without a rule pass as they are. `required` names a string that the object must have. */
const object =
  (rules: Readonly<Record<string, Rule>>, required?: string): Rule =>
  (given, path, report) => {
    const value = asMap(given);
    if (!isObject(value) || (required && typeof value[required] !== "string")) return undefined;
    return withRules(value, rules, `${path}.`, report);
  };

const list =
  (rule: Rule): Rule =>
  (given, path, report) => {
    const value = asList(given);
    return Array.isArray(value) ? mapItems(value, (item) => apply(rule, item, `${path}[]`, report)) : undefined;
  };

const TIMESTAMP = /^(\d{4}-\d\d-(\d\d))T(?:[01]\d|2[0-3])(?::[0-5]\d){2}(?:\.\d+)?(?:Z|[+-](?:[01]\d|2[0-3]):[0-5]\d)$/;

function isTimestamp(value: unknown): boolean {
  const [, date, day] = (typeof value === "string" && TIMESTAMP.exec(value)) || [];
  return date !== undefined && new Date(date).getUTCDate() === Number(day);
}

const COMMON = {
  title: string,
  description: string,
  icons: list(object({ mimeType: string, sizes: list(string), theme: oneOf("light", "dark") }, "src")),
  _meta: object({}),
};

const TEMPLATE = {
  ...COMMON,
  mimeType: string,
  annotations: object({
    audience: list(oneOf("user", "assistant")),
    priority: where((value) => typeof value === "number" && value >= 0 && value <= 1),
    lastModified: where(isTimestamp),
  }),
};

const RULES: Readonly<Record<Kind, Readonly<Record<string, Rule>>>> = {
  tools: {
    ...COMMON,
    annotations: object({
      title: string,
      readOnlyHint: boolean,
      destructiveHint: boolean,
      idempotentHint: boolean,
      openWorldHint: boolean,
    }),
    execution: object({ taskSupport: oneOf("forbidden", "optional", "required") }),
  },
  prompts: { ...COMMON, arguments: list(object({ title: string, description: string, required: boolean }, "name")) },
  resources: { ...TEMPLATE, size: where(Number.isInteger) },
  templates: TEMPLATE,
};

/** Leaves out the smallest part that is malformed. A null is left out without a report. */
export function repairMembers(kind: Kind, entry: JsonObject, report: Report): JsonObject {
  return withRules(entry, RULES[kind], "", report);
}
