// Tools that are valid in MCP, but for which a model API refuses the whole request.
import type { Entry } from "../../protocol/entries/entry.ts";
import { subschemasOf } from "../../protocol/entries/keywords.ts";
import { quoted } from "../../protocol/entries/references.ts";
import { asObject, decodeObject, isObject, type JsonObject } from "../../protocol/json.ts";

const MAX_NAME_LENGTH = 64;
const MAX_WARNINGS = 20;
const PROPERTY_KEY = /^[\w.-]{1,64}$/;
const RENAME = "Rename it, or use /mcp or `upkeep attach` without a name, which list it under a legal one.";
const OR_HIDE = "or hide the tool with tools.exclude.";

/** Each warning names the tool, who refuses it, and the fix. */
export function modelApiWarnings(tools: readonly Entry[]): string[] {
  const warnings = tools
    .filter(({ app }) => app?.forModel !== false)
    .flatMap(({ key, json }) =>
      [nameWarning(key), ...schemaWarnings(asObject(decodeObject(json).inputSchema))].flatMap((warning) =>
        warning ? [`The tool ${quoted(key)} ${warning}`] : [],
      ),
    );
  const unnamed = warnings.length - MAX_WARNINGS;
  return unnamed > 0 ? [...warnings.slice(0, MAX_WARNINGS), `There are ${unnamed} more such warnings.`] : warnings;
}

function nameWarning(name: string): string | undefined {
  if (name.length > MAX_NAME_LENGTH)
    return `has a name of over ${MAX_NAME_LENGTH} characters, which some model APIs refuse. ${RENAME}`;
  if (/[^\w-]/.test(name))
    return `has a name with characters other than A-Z, a-z, 0-9, _ and -, which OpenAI and Anthropic refuse. ${RENAME}`;
  return /^[\d-]/.test(name) ? `has a name that begins with "${name[0]}", which Gemini refuses. ${RENAME}` : undefined;
}

function schemaWarnings(schema: JsonObject): (string | undefined)[] {
  const union = ["anyOf", "oneOf", "allOf"].find((keyword) => keyword in schema);
  const keyword = union ?? ["enum", "not"].find((each) => each in schema);
  const key = Object.keys(asObject(schema.properties)).find((each) => !PROPERTY_KEY.test(each));
  const array = arrayWithoutItems(schema, "inputSchema");
  return [
    keyword &&
      `has ${keyword} at the top level of its inputSchema, which ${union ? "OpenAI and Anthropic refuse" : "OpenAI refuses"}. Have the server move it into a property, ${OR_HIDE}`,
    key === undefined
      ? undefined
      : `has the property ${quoted(key)}, and Anthropic takes only 1 to 64 of A-Z, a-z, 0-9, _, . and - in a key. Have the server rename it, ${OR_HIDE}`,
    array &&
      `has an array without "items" in ${array}, which OpenAI and Gemini refuse. Have the server add "items", ${OR_HIDE}`,
  ];
}

/** Returns the nearest property around the first such array, or else `place`. */
function arrayWithoutItems(schema: unknown, place: string): string | undefined {
  if (!isObject(schema)) return undefined;
  if ([schema.type].flat().includes("array") && !("items" in schema)) return place;
  const names = new Map(Object.entries(asObject(schema.properties)).map(([name, inner]) => [inner, name]));
  for (const inner of subschemasOf(schema)) {
    const found = arrayWithoutItems(inner, names.has(inner) ? quoted(names.get(inner)) : place);
    if (found) return found;
  }
  return undefined;
}
