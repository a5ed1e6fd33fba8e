// Converts a tool's input schema to form fields, and their values back to arguments.
import { choicesOf, parametersOf, typesOf, variantsOf } from "../../src/cli/tools/schema.ts";
import { asObject } from "../../src/protocol/json.ts";

export interface Field {
  readonly name: string;
  readonly isRequired: boolean;
  readonly kind: "text" | "number" | "choice" | "json";
  readonly type: string;
  /** Each choice is JSON text. */
  readonly choices: readonly string[];
  readonly description: string;
  readonly placeholder: string;
}

const MAX_FIELDS = 100;
const MAX_CHOICES = 500;

export function fieldsOf(inputSchema: unknown): Field[] {
  const root = asObject(inputSchema);
  const parameters = parametersOf(variantsOf(root, root)[0] ?? root).slice(0, MAX_FIELDS);
  return parameters.map(({ name, schema, isRequired }) => {
    const variants = variantsOf(schema, root).filter(({ type }) => type !== "null");
    const type = [...new Set(variants.flatMap(typesOf))].join(" or ");
    const lists = variants.map((variant) => choicesOf(variant) ?? (variant.type === "boolean" ? [true, false] : []));
    const choices = lists.every((list) => list.length > 0) ? lists.flat().slice(0, MAX_CHOICES) : [];
    const kind = choices.length > 0 ? "choice" : kindOf(type);
    const { description, default: defaultValue } = { ...variants[0], ...schema };
    return {
      name,
      isRequired,
      kind,
      type,
      choices: choices.map((choice) => JSON.stringify(choice)),
      description: typeof description === "string" ? description : "",
      placeholder:
        kind === "text" && typeof defaultValue === "string" ? defaultValue : (JSON.stringify(defaultValue) ?? ""),
    };
  });
}

function kindOf(type: string): Field["kind"] {
  if (type === "string") return "text";
  return type === "number" || type === "integer" ? "number" : "json";
}

/** What is wrong with the text of a field, or "" if nothing is. */
export function validationMessage(kind: Field["kind"], text: string): string {
  if (kind === "text" || text === "") return "";
  const hint = kind === "number" ? "Write a number, such as 12." : 'Write JSON, such as ["a", "b"] or {"key": 1}.';
  try {
    return typeof JSON.parse(text) === "number" || kind !== "number" ? "" : hint;
  } catch {
    return hint;
  }
}

/** Joined as text, so that a 64-bit number reaches the server as it was typed. Empty fields are left out. */
export function argumentsOf(fields: readonly Field[], textOf: (index: number) => string): string {
  const members = fields.flatMap(({ name, kind }, index) => {
    const text = textOf(index);
    return text === "" ? [] : [`${JSON.stringify(name)}:${kind === "text" ? JSON.stringify(text) : text}`];
  });
  return `{${members.join(",")}}`;
}
