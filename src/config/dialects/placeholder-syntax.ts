// Each client's placeholders, spelt as upkeep's. Whatever the client would leave alone is escaped.
import { resolve } from "node:path";
import { type Placeholder, parsePlaceholder, spell } from "../variables/placeholders.ts";

/** `folder` is that of the config file. */
export type Respell = (text: string, folder: string) => string;

type Recognise = (match: RegExpExecArray, folder: string) => Placeholder | undefined;

function respelling(pattern: RegExp, recognise: Recognise): Respell {
  return (text, folder) => {
    const parts: (string | Placeholder)[] = [];
    let end = 0;
    for (const match of text.matchAll(pattern)) {
      parts.push(text.slice(end, match.index), recognise(match, folder) ?? match[0]);
      end = match.index + match[0].length;
    }
    return spell([...parts, text.slice(end)]);
  };
}

const variable = (name: string, fallback?: string): Placeholder => ({ source: "env", name, fallback });

/** `${…}`, where the client knows these sources. A name with no source is a variable if `bare` is among them. */
export function braces(...sources: string[]): Respell {
  return respelling(/\$\{([^{}]+)\}/g, ([, body = ""]) => {
    const placeholder = parsePlaceholder(body === "workspaceRoot" ? "workspaceFolder" : body);
    const isBare = placeholder?.source === "env" && !body.startsWith("env:");
    return placeholder && sources.includes(isBare ? "bare" : placeholder.source) ? placeholder : undefined;
  });
}

/**
 * Gemini CLI fills in any `$name` that is set, and leaves the rest. upkeep sends no unset placeholder, so it must tell
 * them apart by sight: `$NAME` in capitals, or a whole value, is a variable, and the end of `pa$word` is not.
 */
const BARE_DOLLAR = /\$([A-Z_][A-Z\d_]*)\b|^\$([A-Za-z_]\w*)$/;

export const dollarsAndBraces = respelling(
  new RegExp(String.raw`${BARE_DOLLAR.source}|\$\{([^{}]+)\}`, "g"),
  ([, capitals, whole, body = ""]) => {
    const name = capitals ?? whole;
    return name ? variable(name) : parsePlaceholder(body);
  },
);

/** upkeep's own spelling, and Gemini CLI's bare dollars as well. */
export const withBareDollars: Respell = (text) =>
  text.replace(
    new RegExp(`(?<![$])(?:${BARE_DOLLAR.source})`, "g"),
    (_, capitals, whole) => `\${${capitals ?? whole}}`,
  );

/** OpenCode's `{env:NAME}` and `{file:path}`. */
export const bareBraces = respelling(/\{(env|file):([^{}]+)\}/g, ([, source, name = ""], folder) => {
  if (source === "env") return variable(name);
  return { source: "file", name: /^~[\\/]/.test(name) ? name : resolve(folder, name) };
});

export const unchanged: Respell = (text) => text;
