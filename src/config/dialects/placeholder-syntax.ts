// Converts each client's placeholder syntax to upkeep's. Text that the client would not expand is escaped.
import { resolve } from "node:path";
import { formatTemplate, type Placeholder, parsePlaceholder } from "../variables/placeholders.ts";

/** `folder` is the folder that holds the config file, and `key` is upkeep's key that holds the text. */
export type PlaceholderConverter = (text: string, folder: string, key: string) => string;

type Recognise = (match: RegExpExecArray, folder: string) => Placeholder | undefined;

function converter(pattern: RegExp, recognise: Recognise): PlaceholderConverter {
  return (text, folder) => {
    const parts: (string | Placeholder)[] = [];
    let end = 0;
    for (const match of text.matchAll(pattern)) {
      parts.push(text.slice(end, match.index), recognise(match, folder) ?? match[0]);
      end = match.index + match[0].length;
    }
    return formatTemplate([...parts, text.slice(end)]);
  };
}

const variable = (name: string, fallback?: string): Placeholder => ({ source: "env", name, fallback });

/** Converts `${…}` for the given sources. The source `bare` allows a variable with no prefix, as in `${NAME}`. */
export function braces(...sources: string[]): PlaceholderConverter {
  return converter(/\$\{([^{}]+)\}/g, ([, body = ""]) => {
    const placeholder = parsePlaceholder(body === "workspaceRoot" ? "workspaceFolder" : body);
    // No client knows this one, and as text it would be sent to the server in place of a key.
    if (placeholder?.source === "caller") return placeholder;
    const isBare = placeholder?.source === "env" && !body.startsWith("env:");
    return placeholder && sources.includes(isBare ? "bare" : placeholder.source) ? placeholder : undefined;
  });
}

/**
 * Gemini CLI expands any `$name` that is set, and leaves the rest alone. To upkeep an unset variable is an error, so it
 * decides by form: `$NAME` in capitals or as a whole value is a variable, but the end of `pa$word` is not.
 */
const BARE_DOLLAR = /\$([A-Z_][A-Z\d_]*)\b|^\$([A-Za-z_]\w*)$/;

export const dollarsAndBraces = converter(
  new RegExp(String.raw`${BARE_DOLLAR.source}|\$\{([^{}]+)\}`, "g"),
  ([, capitals, whole, body = ""]) => {
    const name = capitals ?? whole;
    return name ? variable(name) : parsePlaceholder(body);
  },
);

/** Keeps upkeep's own syntax, and also converts Gemini CLI's `$NAME`. */
export const withBareDollars: PlaceholderConverter = (text) =>
  text.replace(
    new RegExp(`(?<![$])(?:${BARE_DOLLAR.source})`, "g"),
    (_, capitals, whole) => `\${${capitals ?? whole}}`,
  );

const BARE_BRACES = /\{(env|file):([^{}]+)\}|\$\{(caller:[^{}]+)\}/g;

/** Converts OpenCode's `{env:NAME}` and `{file:path}`, and keeps `${caller:NAME}` as `braces` does. */
export const bareBraces = converter(BARE_BRACES, ([, source, name = "", caller], folder) => {
  if (caller) return parsePlaceholder(caller);
  if (source === "env") return variable(name);
  return { source: "file", name: /^~[\\/]/.test(name) ? name : resolve(folder, name) };
});

export const unchanged: PlaceholderConverter = (text) => text;
