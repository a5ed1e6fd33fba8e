// Reads as much of a JSON Schema as a command line or a form needs. Servers write them, so every walk is bounded.
import { asObject, isObject, type JsonObject } from "../../protocol/json.ts";

export interface Parameter {
  readonly name: string;
  readonly schema: JsonObject;
  readonly isRequired: boolean;
}

/** How many schemas one walk may visit, since references may form a cycle. */
const MAX_VISITS = 64;

const listOf = (value: unknown): unknown[] => (Array.isArray(value) ? value : []);

/**
 * The plain schemas that a value may match: references are followed, `allOf` is merged, and unions and lists of types
 * are taken apart.
 */
export function variantsOf(schema: unknown, root: JsonObject, maxVisits = MAX_VISITS): JsonObject[] {
  let visits = 0;
  function visit(node: unknown): JsonObject[] {
    if (!isObject(node) || ++visits > maxVisits) return [{}];
    const { $ref, anyOf, oneOf, allOf, ...own } = node;
    const bases = [...(typeof $ref === "string" ? [resolve($ref, root)] : []), ...listOf(allOf)];
    // A value matches one schema of each group.
    const groups = [...bases.map((base) => [base]), listOf(anyOf), listOf(oneOf)].filter(({ length }) => length > 0);
    let variants: JsonObject[] = [own];
    for (const group of groups.slice(0, maxVisits)) {
      const choices = group.slice(0, maxVisits).flatMap(visit);
      const needed = variants.slice(0, Math.ceil(maxVisits / choices.length));
      variants = needed.flatMap((variant) => choices.map((choice) => merged(variant, choice)));
    }
    return variants.flatMap((variant) =>
      Array.isArray(variant.type) ? variant.type.slice(0, MAX_VISITS).map((type) => ({ ...variant, type })) : [variant],
    );
  }
  return visit(schema);
}

/** Joins the properties and the required names of two schemas. For any other keyword, the second schema wins. */
function merged(first: JsonObject, second: JsonObject): JsonObject {
  const both: Record<string, unknown> = { ...first, ...second };
  if (first.required && second.required) both.required = [...listOf(first.required), ...listOf(second.required)];
  if (!isObject(first.properties) || !isObject(second.properties)) return both;
  const properties = new Map(Object.entries(first.properties));
  for (const [name, property] of Object.entries(second.properties))
    properties.set(name, { ...asObject(properties.get(name)), ...asObject(property) });
  return { ...both, properties: Object.fromEntries(properties) };
}

function resolve(reference: string, root: JsonObject): unknown {
  const [start, ...steps] = reference.split("/");
  if (start !== "#") return undefined;
  const keys = steps.map((step) => step.replaceAll("~1", "/").replaceAll("~0", "~"));
  return keys.reduce<unknown>((node, key) => (Array.isArray(node) ? node[Number(key)] : asObject(node)[key]), root);
}

/** Lists the required parameters first. */
export function parametersOf(schema: JsonObject): Parameter[] {
  const required = new Set(listOf(schema.required));
  return Object.entries(asObject(schema.properties))
    .map(([name, property]) => ({ name, schema: asObject(property), isRequired: required.has(name) }))
    .sort((a, b) => Number(b.isRequired) - Number(a.isRequired));
}

/** The only values that a plain schema allows, if it lists them. */
export function choicesOf(variant: JsonObject): unknown[] | undefined {
  if ("const" in variant) return [variant.const];
  return Array.isArray(variant.enum) ? variant.enum : undefined;
}

/** The types that a plain schema allows; none where it doesn't say. */
export function typesOf(variant: JsonObject): string[] {
  if (typeof variant.type === "string") return [variant.type];
  if (variant.properties) return ["object"];
  if (variant.items) return ["array"];
  const typeOf = (value: unknown) => (value === null ? "null" : Array.isArray(value) ? "array" : typeof value);
  return choicesOf(variant)?.map(typeOf) ?? [];
}
