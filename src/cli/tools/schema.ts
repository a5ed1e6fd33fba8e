// Reads as much of a tool's JSON Schema as a command line needs. Schemas come from servers, so every walk is bounded.
import { asObject, isObject, type JsonObject } from "../../protocol/json.ts";

export interface Parameter {
  readonly name: string;
  readonly schema: JsonObject;
  readonly isRequired: boolean;
}

/** How many schemas one walk may visit, since references may form a cycle. */
const MAX_VISITS = 64;

const listOf = (value: unknown): unknown[] => (Array.isArray(value) ? value : []);

/** The plain schemas that a value may match: references are followed, and unions and lists of types taken apart. */
export function variantsOf(schema: unknown, root: JsonObject): JsonObject[] {
  let visits = 0;
  function visit(node: unknown): JsonObject[] {
    if (!isObject(node) || ++visits > MAX_VISITS) return [{}];
    const { $ref, anyOf, oneOf, allOf, ...own } = node;
    const base = typeof $ref === "string" ? [resolve($ref, root)] : listOf(allOf).length === 1 ? listOf(allOf) : [];
    const choices = [...base, ...listOf(anyOf), ...listOf(oneOf)];
    if (choices.length > 0) return choices.flatMap(visit).map((choice) => ({ ...own, ...choice }));
    return Array.isArray(own.type) ? own.type.slice(0, MAX_VISITS).map((type) => ({ ...own, type })) : [own];
  }
  return visit(schema);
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
