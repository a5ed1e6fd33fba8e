// Turns a command line into a tool's arguments. Values stay text from end to end, so that no number loses a digit.
// They may be secrets, so no message quotes one.
import { oneLine } from "../../base/text.ts";
import { bytesOf, encode, type Json, type JsonObject, joinItems, joinMembers, keyOf } from "../../protocol/json.ts";
import { JsonError, Scanner } from "../../protocol/scanner.ts";
import { CommandError, EXIT } from "../exit.ts";
import { didYouMean } from "../suggest.ts";
import type { Tool } from "./listing.ts";
import { choicesOf, type Parameter, parametersOf, typesOf, variantsOf } from "./schema.ts";
import { signature, typeText } from "./signature.ts";

/** `key=text`, or `key:=json`. */
export interface Pair {
  readonly key: string;
  readonly text: string;
  readonly json: Json | undefined;
}

const FORMS = `Give key=value pairs, one JSON object such as '{"key": "value"}', or - to read that from stdin.`;
const TYPES_BY_START = new Map(Object.entries({ "{": "object", "[": "array", t: "boolean", f: "boolean", n: "null" }));

const usageError = (message: string, hint: string) => new CommandError(EXIT.usage, message, hint);

function scan(source: Buffer): Json | JsonError {
  try {
    const scanner = new Scanner(bytesOf(source));
    const json = scanner.value();
    scanner.expectEnd();
    return json;
  } catch (error) {
    if (error instanceof JsonError) return error;
    throw error;
  }
}

export function readObject(source: Buffer): Json {
  const json = scan(source.toString("utf8", 0, 3) === "\ufeff" ? source.subarray(3) : source);
  if (json instanceof JsonError) throw usageError(`The arguments are not JSON: ${json.message}`, FORMS);
  if (!json.startsWith("{")) throw usageError("The arguments are not a JSON object", FORMS);
  return json;
}

export function readPair(word: string, index: number): Pair {
  const [, key, colon, text = ""] = /^([^={][^=]*?)(:?)=(.*)$/s.exec(word) ?? [];
  if (key === undefined) throw usageError(`Argument ${index + 1} is not key=value`, FORMS);
  const json = colon ? scan(Buffer.from(text)) : undefined;
  if (!(json instanceof JsonError)) return { key, text, json };
  throw usageError(
    `What follows "${oneLine(key)}:=" is not JSON: ${json.message}`,
    "For text, write = without a colon.",
  );
}

/** Gives each value the type that the tool's schema asks for. */
export function typedArguments(pairs: readonly Pair[], tool: Tool): Json {
  const parameters = parametersOf(tool.schema);
  const keys = [...new Set(pairs.map(({ key }) => key))];
  const members = keys.map((key) => {
    const schema = schemaOf(key, parameters, tool);
    const given = pairs.filter((pair) => pair.key === key);
    const json = typed(given, schema, tool.schema);
    if (json !== undefined) return [keyOf(key), json] as const;
    const problem =
      given.length > 1 && !itemSchemas(schema, tool.schema)
        ? "is given more than once, but is of type"
        : "must be of type";
    throw usageError(`"${oneLine(key)}" ${problem} ${typeText(schema, tool.schema)}`, usage(tool));
  });
  const missing = parameters.filter(({ name, isRequired }) => isRequired && !keys.includes(name));
  if (missing.length === 0) return joinMembers(members);
  throw usageError(
    `${oneLine(tool.name)} needs ${missing.map(({ name }) => `"${oneLine(name)}"`).join(", ")}`,
    usage(tool),
  );
}

const usage = (tool: Tool) => `Its signature: ${signature(tool).join("")}`;

/** Most servers ignore a key that they don't know, so a misspelt dry_run would run for real. */
function schemaOf(key: string, parameters: readonly Parameter[], tool: Tool): unknown {
  const parameter = parameters.find(({ name }) => name === key);
  if (parameter) return parameter.schema;
  const { additionalProperties, patternProperties, anyOf, oneOf, allOf } = tool.schema;
  if (patternProperties || anyOf || oneOf || allOf) return {};
  if (additionalProperties ?? parameters.length === 0) return additionalProperties;
  const names = parameters.map(({ name }) => name);
  throw usageError(`${oneLine(tool.name)} takes no "${oneLine(key)}"`, didYouMean(key, names) ?? usage(tool));
}

function typed(given: readonly Pair[], schema: unknown, root: JsonObject): Json | undefined {
  const [first] = given;
  const whole = first && given.length === 1 ? value(first, variantsOf(schema, root)) : undefined;
  const variants = itemSchemas(schema, root);
  if (whole !== undefined || !variants) return whole;
  // A single value that starts with "[" is a mistyped list, not an item.
  if (given.length === 1 && first?.text.startsWith("[")) return undefined;
  const items = given.flatMap((pair) => value(pair, variants) ?? []);
  return items.length === given.length ? joinItems(items) : undefined;
}

/** What the items may be, if the schema allows an array. */
function itemSchemas(schema: unknown, root: JsonObject): JsonObject[] | undefined {
  const array = variantsOf(schema, root).find((variant) => typesOf(variant).includes("array"));
  return array && variantsOf(array.items, root);
}

/** JSON where the text is JSON of an allowed type other than string; otherwise the text itself, if that is allowed. */
function value({ text, json: forced }: Pair, variants: readonly JsonObject[]): Json | undefined {
  if (forced !== undefined) return forced;
  const allows = (variant: JsonObject, type: string) =>
    typesOf(variant).length === 0 || typesOf(variant).includes(type);
  const json = scan(Buffer.from(text));
  if (!(json instanceof JsonError)) {
    if (typesOfJson(json).some((type) => variants.some((variant) => allows(variant, type)))) return json;
  }
  const isText = variants.some((variant) => allows(variant, "string") && (choicesOf(variant)?.includes(text) ?? true));
  return isText ? encode(text) : undefined;
}

function typesOfJson(json: Json): string[] {
  if (json.startsWith('"')) return [];
  const type = TYPES_BY_START.get(json.charAt(0));
  if (type) return [type];
  return Number.isInteger(Number(json)) ? ["number", "integer"] : ["number"];
}
