// What each JSON Schema keyword holds, from draft-07 to 2020-12.
import { isObject, type JsonObject } from "../json.ts";
import { mapItems, mapMembers } from "./rewrite.ts";

const KEYWORDS = {
  schema:
    "additionalItems additionalProperties contains contentSchema else if items not propertyNames then unevaluatedItems unevaluatedProperties",
  "list of schemas": "allOf anyOf oneOf prefixItems",
  "map of schemas": "$defs definitions dependentSchemas patternProperties properties",
  map: "dependencies dependentRequired",
  list: "enum required",
  number:
    "exclusiveMaximum exclusiveMinimum maxContains maxItems maxLength maxProperties maximum minContains minItems minLength minProperties minimum multipleOf",
  string:
    "$anchor $dynamicAnchor $dynamicRef $id $recursiveRef $ref $schema format formatExclusiveMaximum formatExclusiveMinimum formatMaximum formatMinimum pattern",
  boolean: "$recursiveAnchor nullable uniqueItems",
  type: "type",
  annotation: "$comment contentEncoding contentMediaType deprecated description readOnly title writeOnly",
  data: "const default examples",
};

export type Content = keyof typeof KEYWORDS;

const CONTENTS = new Map(
  Object.entries(KEYWORDS).flatMap(([content, names]) => names.split(" ").map((name) => [name, content as Content])),
);

export const contentOf = (keyword: string): Content | undefined => CONTENTS.get(keyword);

/** Applies `change` to each schema directly inside this one. */
export function mapSubschemas(schema: JsonObject, change: (subschema: unknown) => unknown): JsonObject {
  return mapMembers(schema, (value, keyword) => {
    const content = contentOf(keyword);
    // Before 2020-12, `items` may be a list too.
    if (content === "list of schemas" || (keyword === "items" && Array.isArray(value)))
      return Array.isArray(value) ? mapItems(value, change) : value;
    if (content === "schema") return change(value);
    if (!isObject(value)) return value;
    if (keyword === "dependencies") return mapMembers(value, (each) => (Array.isArray(each) ? each : change(each)));
    return content === "map of schemas" ? mapMembers(value, change) : value;
  });
}

export function subschemasOf(schema: JsonObject): unknown[] {
  const found: unknown[] = [];
  mapSubschemas(schema, (subschema) => {
    found.push(subschema);
    return subschema;
  });
  return found;
}
