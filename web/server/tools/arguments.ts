// Turns what was typed into a call's arguments. They stay text, so that a 64-bit number is sent as it was typed.
import { isObject } from "../../../src/protocol/json.ts";
import type { Field } from "./fields.ts";

/** The text of each field, by name. A field that has none is left out, and an empty text is the empty string. */
export type Texts = ReadonlyMap<string, string | undefined>;

/** The texts may have been typed for another form, or before the tool changed, so they need not fit the field. */
export function textOf({ name, kind, choices, isRequired }: Field, texts: Texts): string | undefined {
  const text = texts.get(name);
  if (kind === "text") return text;
  if (kind !== "choice") return text || undefined;
  return isRequired && choices.length === 1 ? choices[0] : choices.find((choice) => choice === text);
}

function parsed(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch (error) {
    return error;
  }
}

/** What is wrong with the text of a field, or "" if nothing is. */
export function fieldProblem({ kind, isRequired }: Field, text: string | undefined): string {
  if (text === undefined) {
    if (!isRequired) return "";
    return kind === "text" ? "Fill this in, or choose “Empty string”." : "This is required.";
  }
  if (kind === "number") return typeof parsed(text) === "number" ? "" : "Write a number, such as 12.";
  const isMalformed = kind === "json" && parsed(text) instanceof Error;
  return isMalformed ? 'Write JSON, such as "text", ["a", "b"] or {"key": 1}.' : "";
}

/** What is wrong with arguments that were typed as a whole, or "" if nothing is. */
export function jsonProblem(json: string): string {
  const value = parsed(json);
  if (value instanceof Error) return `This is not JSON: ${value.message}`;
  return isObject(value) ? "" : 'Write an object, such as {"key": 1}.';
}

export function argumentsOf(fields: readonly Field[], texts: Texts, layout: "compact" | "lines"): string {
  const colon = layout === "lines" ? ": " : ":";
  const members = fields.flatMap((field) => {
    const text = textOf(field, texts);
    if (text === undefined) return [];
    return [JSON.stringify(field.name) + colon + (field.kind === "text" ? JSON.stringify(text) : text)];
  });
  return layout === "lines" && members.length > 0 ? `{\n  ${members.join(",\n  ")}\n}` : `{${members.join(",")}}`;
}
