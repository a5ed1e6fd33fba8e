import { type AST, getStaticTOMLValue, ParseError, parseTOML } from "toml-eslint-parser";
import { ConfigSyntaxError, type KeyPath } from "../error.ts";
import { type Advice, type Document, formatLocation } from "./document.ts";

const DEFAULT_HINT = 'Write key = "value", with text in straight quotes and commas between the items of a list.';
const ADVICE: readonly (readonly [message: RegExp, Advice])[] = [
  [/escape|code point/, ["an escape is invalid", "Put a Windows path in single quotes, or write each \\ as \\\\."]],
  [/multiple times/, ["a key or table is redefined", "Rename or remove one of the two."]],
  [/Unterminated string/, ["a string never ends", "Close the text with a quote on the same line."]],
];
/** Matches the start of a table header, or a key up to its equals sign. */
const STATEMENT_START = /^\s*\[|^[\w\s."'-]+=/;

interface KeyLine {
  readonly path: KeyPath;
  readonly line: number;
}

type Container = Record<string | number, unknown>;

export const parseTomlTree = (text: string): AST.TOMLProgram => parseTOML(text, { tomlVersion: "1.1" });

export function parseToml(file: string, text: string): Document {
  try {
    const { value, keys } = evaluate(parseTomlTree(text));
    return { value, locate: (path) => formatLocation(file, lineOf(keys, path), path), warnings: [] };
  } catch (error) {
    if (!(error instanceof ParseError)) throw error;
    const { message, lineNumber } = error;
    const [problem, hint] = ADVICE.find(([pattern]) => pattern.test(message))?.[1] ?? [message, DEFAULT_HINT];
    throw new ConfigSyntaxError(
      `${file}:${lineNumber}: this is not TOML (${problem})`,
      keyNear(text, lineNumber),
      hint,
    );
  }
}

/**
 * Builds the document's value, and lists its keys with their lines. The parser's `getStaticTOMLValue` is used only for
 * keys: given a table named `__proto__`, it would write to `Object.prototype`.
 */
function evaluate(program: AST.TOMLProgram): { value: Container; keys: KeyLine[] } {
  const root: Container = Object.create(null);
  const keys: KeyLine[] = [];

  const containerAt = (path: KeyPath, last: string | number | undefined): Container =>
    path.reduce((parent: Container, key, depth) => {
      parent[key] ??= typeof (path[depth + 1] ?? last) === "number" ? [] : Object.create(null);
      return parent[key] as Container;
    }, root);

  const assign = (path: KeyPath, node: AST.TOMLContentNode) => {
    const key = path.at(-1) ?? "";
    const parent = containerAt(path.slice(0, -1), key);
    if (node.type === "TOMLValue") parent[key] = scalarOf(node);
    else if (node.type === "TOMLInlineTable") fillTable(path, node.body);
    else {
      parent[key] = [];
      for (const [index, element] of node.elements.entries()) assign([...path, index], element);
    }
  };

  const fillTable = (table: KeyPath, body: AST.TOMLTopLevelTable["body"]) => {
    containerAt(table, undefined);
    for (const node of body) {
      const path = node.type === "TOMLTable" ? node.resolvedKey : [...table, ...getStaticTOMLValue(node.key)];
      keys.push({ path, line: node.loc.start.line });
      if (node.type === "TOMLTable") fillTable(path, node.body);
      else assign(path, node.value);
    }
  };

  fillTable([], program.body[0].body);
  return { value: root, keys };
}

/** An integer too large for a number keeps all its digits. */
const scalarOf = (node: AST.TOMLValue) =>
  node.kind === "integer" && !Number.isSafeInteger(node.value) ? node.bigint : node.value;

/** Returns the line of the deepest key of `path` that the file has. */
function lineOf(keys: readonly KeyLine[], path: KeyPath): number {
  if (path.length === 0) return 1;
  const found = keys.find((key) => path.every((step, depth) => key.path[depth] === step));
  return found?.line ?? lineOf(keys, path.slice(0, -1));
}

/** A failed parse returns no tree. So the text is cut after the last key before the error, and parsed again. */
function keyNear(text: string, errorLine: number): KeyPath {
  const lines = text.split("\n", errorLine);
  const index = lines.findLastIndex((line) => STATEMENT_START.test(line));
  const [start = ""] = STATEMENT_START.exec(lines[index] ?? "") ?? [];
  try {
    return evaluate(parseTomlTree([...lines.slice(0, index), `${start}0`].join("\n"))).keys.at(-1)?.path ?? [];
  } catch {
    return [];
  }
}
