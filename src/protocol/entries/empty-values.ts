// PHP writes an empty map as `[]`, Lua an empty list as `{}`, and Go, Java and C# an absent member as null.
import { isObject } from "../json.ts";
import { contentOf, mapSubschemas } from "./keywords.ts";
import { mapMembers } from "./rewrite.ts";

export const isEmptyList = (value: unknown): boolean => Array.isArray(value) && value.length === 0;

export const asMap = (value: unknown): unknown => (isEmptyList(value) ? {} : value);

/** PHP also writes a list as an object once an item has been filtered out of it. */
export function asList(value: unknown): unknown {
  return isObject(value) && Object.keys(value).every((key) => /^\d+$/.test(key)) ? Object.values(value) : value;
}

/** Gives the empty values in a schema their standard form, at any depth. Data, such as a default, is left as it is. */
export function withStandardEmptyValues(schema: unknown): unknown {
  if (schema === null || isEmptyList(schema)) return {};
  if (!isObject(schema)) return schema;
  const own = mapMembers(schema, (value, keyword) => {
    const content = contentOf(keyword);
    if (content === undefined || content === "data") return value;
    if (value === null) return undefined;
    if (keyword === "required") return asList(value);
    // Beside `additionalItems`, an empty `items` is a tuple without items.
    if (keyword === "items" && "additionalItems" in schema) return value;
    return content === "schema" || content === "map" || content === "map of schemas" ? asMap(value) : value;
  });
  return mapSubschemas(own, withStandardEmptyValues);
}
