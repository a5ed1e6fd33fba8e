// The syntax of placeholders in upkeep's own format. Before a brace, each pair of dollars stands for one dollar, and a
// dollar that is left over opens a placeholder. So any text can be written, and other clients' text can be translated.

export interface Placeholder {
  /**
   * This is `env` for a bare name, `predefined` for names such as `userHome`, and otherwise the text before the colon.
   */
  readonly source: string;
  readonly name: string;
  readonly fallback?: string;
}

/** The body may hold braces one level deep, as in `${A:-${B}}`. */
const DOLLARS_AND_BRACE = /(?<!\$)(\$+)\{(?:((?:[^{}]|\{[^{}]*\}){0,4096})\})?/g;
/** A shell's own forms, such as `${1}`, `${a[0]}` and `${NAME:0:2}`, do not match. */
const BODY = /^(?:([a-z]+):(?![-=+?]|\d+(?::\d+)?$)(.+?)|([A-Za-z_][\w.-]*|\/))(?::-(.*))?$/s;
const PREDEFINED = new Set(["userHome", "workspaceFolder", "workspaceFolderBasename", "pathSeparator", "/"]);

/** Parses the text between the braces. */
export function parsePlaceholder(body: string): Placeholder | undefined {
  const [, source, sourced, bare, fallback] = BODY.exec(body) ?? [];
  if (source && sourced) return { source, name: sourced, fallback };
  return bare ? { source: PREDEFINED.has(bare) ? "predefined" : "env", name: bare, fallback } : undefined;
}

/** Uses the shortest form, so that equal entries from different clients compare equal. */
export function formatPlaceholder({ source, name, fallback }: Placeholder): string {
  const bare = parsePlaceholder(name);
  const prefix = bare?.source === source && bare.name === name ? "" : `${source}:`;
  return `\${${prefix}${name}${fallback === undefined ? "" : `:-${fallback}`}}`;
}

export function replacePlaceholders(text: string, fill: (placeholder: Placeholder) => string): string {
  return text.replace(DOLLARS_AND_BRACE, (whole, dollars: string, body = "") => {
    const kept = "$".repeat(Math.floor(dollars.length / 2));
    const isOpened = dollars.length % 2 === 1;
    const placeholder = isOpened ? parsePlaceholder(body) : undefined;
    if (placeholder) return kept + fill(placeholder);
    return kept + (isOpened ? "$" : "") + replacePlaceholders(whole.slice(dollars.length), fill);
  });
}

export function placeholdersIn(text: string): Placeholder[] {
  const found: Placeholder[] = [];
  replacePlaceholders(text, (placeholder) => {
    found.push(placeholder, ...placeholdersIn(placeholder.fallback ?? ""));
    return "";
  });
  return found;
}

/** Escapes text so that it expands to itself. */
export function escapeLiteral(text: string): string {
  return text.replace(/(?<!\$)\$+(?=\{)/g, (dollars) => dollars + dollars);
}

/** Escapes each `${cmd:…}`, so that it is text and runs nothing. */
export function escapeCommands(text: string): string {
  return text.replace(/(?<!\$)\$+(?=\{cmd:)/g, (dollars) => (dollars.length % 2 === 1 ? `${dollars}$` : dollars));
}

/** Joins literal text and placeholders into one string, and escapes the literal text. */
export function formatTemplate(parts: readonly (string | Placeholder)[]): string {
  let template = "";
  let pending = "";
  for (const part of parts) {
    if (typeof part === "string") pending += part;
    else {
      // The brace makes `escapeLiteral` double any dollars that stand right before the placeholder.
      template += escapeLiteral(`${pending}{`).slice(0, -1) + formatPlaceholder(part);
      pending = "";
    }
  }
  return template + escapeLiteral(pending);
}
