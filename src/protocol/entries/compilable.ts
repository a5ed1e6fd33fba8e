// SDK 1.x compiles every tool's outputSchema with Ajv as it lists, and rejects the listing if one fails. SDK 2 refuses
// to call that tool. This tells the same without Ajv, which would cost megabytes to load and a millisecond a tool.
import { asObject, isObject, type JsonObject } from "../json.ts";
import { type Content, contentOf, subschemasOf } from "./keywords.ts";
import { quoted, References, SchemaError } from "./references.ts";

const DIALECT = /^https?:\/\/json-schema\.org\/(?:draft-0[67]|draft\/2019-09|draft\/2020-12)\/schema#?$/;
const TYPES: readonly unknown[] = ["array", "boolean", "integer", "null", "number", "object", "string"];
/** The formats that `formatMinimum` and its kin can compare. */
const ORDERED_FORMATS: readonly unknown[] = ["date", "time", "date-time", "iso-time", "iso-date-time"];
/** Ajv recurses through subschemas and references, and overflows its stack at a few hundred levels. */
const MAX_DEPTH = 200;

const isSchema = (value: unknown) => isObject(value) || typeof value === "boolean";

const FITS: Readonly<Record<Content, (value: unknown) => boolean>> = {
  schema: isSchema,
  "list of schemas": Array.isArray,
  "map of schemas": isObject,
  map: (value) => isObject(value) && Object.values(value).every((each) => Array.isArray(each) || isSchema(each)),
  list: Array.isArray,
  number: (value) => typeof value === "number",
  string: (value) => typeof value === "string",
  boolean: (value) => typeof value === "boolean",
  type: (value) => (Array.isArray(value) ? value.every((type) => TYPES.includes(type)) : TYPES.includes(value)),
  annotation: () => true,
  data: () => true,
};

export const isKnownDialect = (uri: unknown): boolean => typeof uri === "string" && DIALECT.test(uri);

/** What a schema has that an SDK's validator would not compile, if anything. */
export function obstacleIn(root: JsonObject): string | undefined {
  const allowsTuples = typeof root.$schema === "string" && !root.$schema.includes("2020-12");
  const seen = new Set<JsonObject>();
  const aliases = new Map<unknown, unknown>();

  const check = (schema: unknown, references: References, depth: number): void => {
    if (!isSchema(schema)) throw new SchemaError(`${quoted(schema)} in place of a schema`);
    if (!isObject(schema) || seen.has(schema)) return;
    if (depth > MAX_DEPTH) throw new SchemaError(`over ${MAX_DEPTH} levels of subschemas and references`);
    seen.add(schema);
    for (const keyword of Object.keys(schema)) {
      const isTuple = keyword === "items" && allowsTuples && Array.isArray(schema.items);
      if (!isTuple && !isValid(keyword, schema))
        throw new SchemaError(`the invalid "${keyword}": ${quoted(schema[keyword])}`);
    }
    // Definitions are compiled only where something refers to them.
    const applied =
      schema.$defs || schema.definitions ? { ...schema, $defs: undefined, definitions: undefined } : schema;
    for (const inner of subschemasOf(applied)) check(inner, references, depth + 1);
    if (typeof schema.$ref !== "string") return;
    const target = references.resolve(schema.$ref, schema);
    aliases.set(schema, target);
    for (let [next, steps] = [target, 0]; aliases.has(next); next = aliases.get(next))
      if (++steps > MAX_DEPTH) throw new SchemaError(`a $ref to ${quoted(schema.$ref)} that leads only to itself`);
    check(target, references, depth + 1);
  };

  try {
    check(root, new References(root), 0);
    return undefined;
  } catch (error) {
    if (error instanceof SchemaError) return error.message;
    throw error;
  }
}

function isValid(keyword: string, schema: JsonObject): boolean {
  const value = schema[keyword];
  const content = contentOf(keyword);
  if (content && !FITS[content](value)) return false;
  switch (keyword) {
    // The first is draft-04's `$id`. The second would make the validator return a promise.
    case "id":
    case "$async":
      return false;
    case "enum":
      return Array.isArray(value) && value.length > 0;
    case "pattern":
      return isPattern(String(value));
    case "patternProperties":
      return Object.keys(asObject(value)).every(isPattern);
    case "nullable": {
      const types = [schema.type ?? []].flat();
      return types.length > 0 && (value === true || !types.includes("null"));
    }
    case "$dynamicRef":
    case "$recursiveRef":
      return String(value).startsWith("#");
    case "formatExclusiveMaximum":
    case "formatExclusiveMinimum":
    case "formatMaximum":
    case "formatMinimum":
      return ORDERED_FORMATS.includes(schema.format);
    default:
      return true;
  }
}

function isPattern(source: string): boolean {
  try {
    return new RegExp(source, "u") instanceof RegExp;
  } catch {
    return false;
  }
}
