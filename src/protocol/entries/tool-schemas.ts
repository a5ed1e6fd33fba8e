// Gives a tool's two schemas a form that every SDK client accepts.
import { asObject, decode, isObject, type Json, type JsonObject, joinMembers } from "../json.ts";
import { membersOf } from "../scanner.ts";
import { isKnownDialect, obstacleIn } from "./compilable.ts";
import { isEmptyList, withStandardEmptyValues } from "./empty-values.ts";
import { quoted } from "./references.ts";
import { mapItems, mapMembers } from "./rewrite.ts";

/** Takes a note of a repair that the server's author should know of. */
export type Report = (repair: string) => void;

/** Returns undefined if the value can't be read as a schema. */
export function repairInputSchema(value: unknown, report: Report): JsonObject | undefined {
  const given = withStandardEmptyValues(value === true ? null : (value ?? null));
  if (!isObject(given)) return undefined;
  const schema = repairTopLevel(given, "inputSchema", report);
  if (schema.type === "object") return schema;
  if (schema.type !== undefined) report(`inputSchema.type is changed from ${quoted(schema.type)} to "object"`);
  return { ...schema, type: "object" };
}

/**
 * A schema that doesn't compile is left out whole. Taking out only the bad keyword could make it stricter, as under
 * `not` or `oneOf`, and then clients would reject good results.
 */
export function repairOutputSchema(value: unknown, report: Report): JsonObject | undefined {
  if (value === undefined || value === null || isEmptyList(value)) return undefined;
  const given = withStandardEmptyValues(value);
  if (!isObject(given)) {
    report("outputSchema is left out, as it is not an object");
    return undefined;
  }
  const repairs: string[] = [];
  const schema = mapMembers(
    repairTopLevel(given, "outputSchema", (repair) => repairs.push(repair)),
    (member, keyword) => {
      if (keyword !== "$schema" || isKnownDialect(member)) return member;
      repairs.push(`outputSchema.$schema is left out, as clients don't support ${quoted(member)}`);
      return undefined;
    },
  );
  const obstacle = obstacleIn(schema);
  if (obstacle) report(`outputSchema is left out, as it has ${obstacle}`);
  else for (const repair of repairs) report(repair);
  return obstacle ? undefined : schema;
}

/** Clients check these keywords of a schema as they read a listing. */
function repairTopLevel(schema: JsonObject, path: string, report: Report): JsonObject {
  const property = (value: unknown, name: string) => {
    if (isObject(value)) return value;
    report(`the schema of ${quoted(name)} in ${path} is changed from ${quoted(value)} to an object`);
    return value === false ? { not: {} } : {};
  };
  return mapMembers(schema, (value, keyword) => {
    if (keyword === "properties" && isObject(value)) return mapMembers(value, property);
    if (keyword === "required" && Array.isArray(value)) {
      const names = mapItems(value, (name) => (typeof name === "string" ? name : undefined));
      if (names !== value) report(`the items of ${path}.required that are not strings are left out`);
      return names;
    }
    if (keyword !== "properties" && keyword !== "required" && (keyword !== "$schema" || typeof value === "string"))
      return value;
    report(`${path}.${keyword} is left out, as it is malformed`);
    return undefined;
  });
}

/** The legacy era knows only output schemas of type "object", and its clients reject a listing that has another. */
export function forLegacyClient(tool: Json): Json {
  if (!tool.includes('"outputSchema"')) return tool;
  const members = membersOf(tool);
  if (!members.has("outputSchema") || asObject(decode(members.get("outputSchema"))).type === "object") return tool;
  members.delete("outputSchema");
  return joinMembers(members);
}
