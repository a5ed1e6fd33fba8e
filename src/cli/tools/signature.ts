import { oneLine, printable } from "../../base/text.ts";
import type { JsonObject } from "../../protocol/json.ts";
import { paint } from "../view/print.ts";
import { truncate, widthOf, wrapText } from "../view/width.ts";
import type { Tool } from "./listing.ts";
import { choicesOf, type Parameter, parametersOf, typesOf, variantsOf } from "./schema.ts";

/** How much of a type is spelt out. Each level of nesting gets less, which also ends a recursive type. */
const BRIEF = { depth: 2, members: 6 };
const FULL = { depth: 3, members: 40 };
const MAX_TYPE_LENGTH = 2_000;
const MAX_DEFAULT_LENGTH = 40;

type Detail = typeof BRIEF;

const literal = (value: unknown) => oneLine(JSON.stringify(value), MAX_DEFAULT_LENGTH);
const label = ({ name, isRequired }: Parameter) => `${oneLine(name, 100)}${isRequired ? "" : "?"}`;

function firstFew<T>(items: readonly T[], { members }: Detail, show: (item: T) => string): string[] {
  return [...items.slice(0, members).map(show), ...(items.length > members ? [`…${items.length - members} more`] : [])];
}

/** A schema as TypeScript would write it. */
export function typeText(schema: unknown, root: JsonObject, detail = FULL): string {
  return oneLine(alternatives(schema, root, detail).join(" | "), MAX_TYPE_LENGTH);
}

function alternatives(schema: unknown, root: JsonObject, detail: Detail): string[] {
  const inner = { depth: detail.depth - 1, members: Math.ceil(detail.members / (detail.depth > 2 ? 4 : 1)) };
  const texts = firstFew(variantsOf(schema, root), detail, (variant) => {
    const choices = choicesOf(variant);
    if (choices) return firstFew(choices, detail, literal).join(" | ");
    const [type = "any"] = typesOf(variant);
    if (detail.depth < 0 || (detail.depth === 0 && type !== "array")) return type;
    if (type === "array") {
      const item = typeText(variant.items, root, inner);
      return /^[^{]* \| |\} \| /.test(item) ? `(${item})[]` : `${item}[]`;
    }
    const members = firstFew(
      parametersOf(variant),
      inner,
      (each) => `${label(each)}: ${typeText(each.schema, root, inner)}`,
    );
    return type === "object" && members.length > 0 ? `{ ${members.join(", ")} }` : type;
  });
  return [...new Set(texts)];
}

function parameterText(parameter: Parameter, root: JsonObject, detail: Detail): string {
  const preset = parameter.schema.default === undefined ? "" : ` = ${literal(parameter.schema.default)}`;
  return `${label(parameter)}: ${paint("dim", typeText(parameter.schema, root, detail) + preset)}`;
}

function tag({ annotations }: Tool): string {
  if (annotations.readOnlyHint === true) return `  ${paint("green", "read-only")}`;
  return annotations.destructiveHint === true ? `  ${paint("red", "destructive")}` : "";
}

/** Formats the signature on one line if it fits, and otherwise with one parameter per line. */
export function signature(tool: Tool, columns = Infinity): string[] {
  const parameters = parametersOf(tool.schema).map((each) => parameterText(each, tool.schema, BRIEF));
  const name = paint("bold", oneLine(tool.name));
  const line = `${name}(${parameters.join(", ")})${tag(tool)}`;
  if (widthOf(line) <= columns || parameters.length === 0) return [line];
  return [`${name}(`, ...parameters.map((each) => truncate(`  ${each},`, columns)), `)${tag(tool)}`];
}

/** The signature, and the first line of the description. */
export function summary(tool: Tool, columns: number): string[] {
  const firstLine = oneLine(tool.description.trim().split("\n", 1)[0] ?? "", 200);
  return [...signature(tool, columns), ...(firstLine ? [truncate(`  ${firstLine}`, columns)] : [])];
}

/** The tool's whole description, followed by each parameter and its description. */
export function manual(tool: Tool, columns: number): string[] {
  const prose = (text: unknown, indent: string) =>
    typeof text === "string" && text.trim() !== ""
      ? wrapText(printable(text).trim(), columns - indent.length).map((line) => indent + line)
      : [];
  const parameters = parametersOf(tool.schema).flatMap((each) => [
    `  ${parameterText(each, tool.schema, FULL)}`,
    ...prose(each.schema.description, "      "),
  ]);
  const heading = paint("bold", oneLine(tool.name)) + tag(tool);
  return [heading, ...prose(tool.description, "  "), "", ...(parameters.length > 0 ? parameters : ["  No arguments."])];
}
