import {
  findNodeAtLocation,
  getLocation,
  getNodeValue,
  type Node,
  type ParseError,
  parseTree,
  printParseErrorCode,
} from "jsonc-parser";
import { ConfigError, ConfigSyntaxError, type KeyPath } from "../error.ts";
import { type Advice, type Document, duplicateKeyWarning, formatLocation, lineFinder } from "./document.ts";

const QUOTE_IT = 'Put keys and text in straight double quotes ("), and remove anything else.';
const SYNTAX: Partial<Record<ReturnType<typeof printParseErrorCode>, Advice>> = {
  PropertyNameExpected: ["a key is missing", QUOTE_IT],
  ValueExpected: ["a value is missing", "Add one, or remove the comma or key before this point."],
  ColonExpected: ["a colon is missing", "Put one after the key."],
  CommaExpected: ["a comma is missing", "Put one after the value before this point."],
  CloseBraceExpected: ["a } is missing", "Close the object; the file may have been cut short."],
  CloseBracketExpected: ["a ] is missing", "Close the list; the file may have been cut short."],
  EndOfFileExpected: ["there is text after the end", "Put everything in one { … }, and look for a } too many."],
  UnexpectedEndOfComment: ["a comment never ends", "Close it with */."],
  UnexpectedEndOfString: ["a string never ends", "Close it with a double quote on the same line."],
  InvalidEscapeCharacter: ["a backslash is not escaped", "Write each \\ as \\\\, or use / in paths."],
  InvalidUnicode: ["a \\u has no four hex digits", "Write each \\ as \\\\, or use / in paths."],
  InvalidCharacter: ["a string holds a control character", "Write a tab as \\t."],
};

/** Parses JSON with comments and trailing commas. */
export function parseJsonc(file: string, text: string): Document {
  const errors: ParseError[] = [];
  const root = parseTree(text, errors, { allowTrailingComma: true, allowEmptyContent: true });
  const lineAt = lineFinder(text);
  const [first] = errors;
  if (first) {
    const [problem, hint] = SYNTAX[printParseErrorCode(first.error)] ?? ["this is not JSON", QUOTE_IT];
    const path = getLocation(text, first.offset).path.filter((key) => key !== "");
    // Text without a colon after it may be a value, such as "TOKEN=…".
    const near = errors.some(({ error }) => printParseErrorCode(error) === "ColonExpected") ? [] : path;
    throw new ConfigSyntaxError(`${file}:${lineAt(first.offset)}: ${problem}`, near, hint);
  }
  if (!root) throw new ConfigError(`${file} is empty`, 'The smallest config is { "mcpServers": {} }.');

  const locationOf = (node: Node, path: KeyPath) => formatLocation(file, lineAt(node.offset), path);
  const warnings: string[] = [];
  dropDuplicates(root, [], (dropped, kept, path) =>
    warnings.push(duplicateKeyWarning(locationOf(dropped, path), lineAt(kept.offset))),
  );
  return { value: getNodeValue(root), locate: (path) => locationOf(nearestNode(root, path), path), warnings };
}

/** If a key occurs twice, the last one wins, as it does in the clients that read the same file. */
function dropDuplicates(node: Node, path: KeyPath, report: (dropped: Node, kept: Node, path: KeyPath) => void): void {
  const { type, children = [] } = node;
  if (type !== "object") return;
  const keyOf = (property: Node) => String(property.children?.[0]?.value);
  const last = new Map(children.map((property) => [keyOf(property), property]));
  for (const property of children.splice(0)) {
    const key = keyOf(property);
    const kept = last.get(key) ?? property;
    if (kept === property) {
      children.push(property);
      dropDuplicates(property.children?.[1] ?? property, [...path, key], report);
    } else report(property, kept, [...path, key]);
  }
}

function nearestNode(root: Node, path: KeyPath): Node {
  const node = findNodeAtLocation(root, [...path]) ?? nearestNode(root, path.slice(0, -1));
  return node.parent?.type === "property" ? node.parent : node;
}
