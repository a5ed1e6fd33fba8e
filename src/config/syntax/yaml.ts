import {
  type ErrorCode,
  isMap,
  isNode,
  isPair,
  isScalar,
  isSeq,
  parseDocument,
  type Document as Tree,
  visit,
} from "yaml";
import { ConfigError, ConfigSyntaxError, type KeyPath } from "../error.ts";
import { type Advice, type Document, duplicateKeyWarning, formatLocation, lineFinder } from "./document.ts";

const QUOTE_IT = "Line up the keys of each level with spaces, and quote a value that holds : # * { or [.";
const SYNTAX: Partial<Record<ErrorCode, Advice>> = {
  TAB_AS_INDENT: ["a tab is used to indent", "Indent with spaces."],
  BAD_INDENT: ["the indentation is uneven, or a bracket is never closed", QUOTE_IT],
  BAD_DQ_ESCAPE: ["a backslash is not escaped", "Put a Windows path in single quotes, or write each \\ as \\\\."],
  MISSING_CHAR: ["a quote, comma, colon or space is missing", QUOTE_IT],
  MULTIPLE_DOCS: ["a second document begins", "Remove the --- line."],
};

export function parseYaml(file: string, text: string): Document {
  const tree = parseDocument(text, { merge: true, uniqueKeys: false, prettyErrors: false, logLevel: "error" });
  const lineAt = lineFinder(text);
  const refuse = (offset: number, [problem, hint]: Advice) =>
    new ConfigSyntaxError(`${file}:${lineAt(offset)}: ${problem}`, pathBefore(tree, offset), hint);
  const [first] = tree.errors;
  if (first) throw refuse(first.pos[0], SYNTAX[first.code] ?? ["this is not YAML", QUOTE_IT]);
  if (tree.contents === null) throw new ConfigError(`${file} is empty`, 'The smallest config is "mcpServers: {}".');

  const warnings: string[] = [];
  visit(tree, {
    Alias(_, alias, ancestors) {
      const target = alias.resolve(tree);
      if (target && !ancestors.includes(target)) return;
      throw refuse(startOf(alias), ["a * refers to no finished anchor", "Quote a value that begins with *."]);
    },
    Scalar(_, scalar) {
      // A version such as 1.10, an id such as 007 and a long number must reach the server as they are written.
      const { value, source } = scalar;
      if (typeof value === "number" && !(Number.isSafeInteger(value) && String(value) === source))
        scalar.value = source;
    },
    Map(_, { items }, ancestors) {
      const last = new Map(items.map(({ key }) => [String(key), key]));
      for (const { key } of items) {
        const kept = last.get(String(key));
        if (kept === key || isMergeKey(key)) continue;
        const location = formatLocation(file, lineAt(startOf(key)), [...pathOf(ancestors), String(key)]);
        warnings.push(duplicateKeyWarning(location, lineAt(startOf(kept))));
      }
    },
  });
  const locate = (path: KeyPath) => formatLocation(file, lineAt(offsetOf(tree.contents, path) ?? 0), path);
  try {
    return { value: tree.toJS(), locate, warnings };
  } catch {
    throw new ConfigError(`${file} has aliases that can't be expanded`, "Write out the values of its * and << keys.");
  }
}

const startOf = (node: unknown) => (isNode(node) ? (node.range?.[0] ?? 0) : 0);
const isMergeKey = (key: unknown) => isScalar(key) && key.source === "<<";
const pathOf = (ancestors: readonly unknown[]) => ancestors.filter(isPair).map(({ key }) => String(key));

/** Returns the offset of the deepest key of the path that the file has. */
function offsetOf(node: unknown, [step, ...rest]: KeyPath): number | undefined {
  const pair = isMap(node) ? node.items.findLast(({ key }) => String(key) === step) : undefined;
  if (pair) return offsetOf(pair.value, rest) ?? startOf(pair.key);
  const item = isSeq(node) && typeof step === "number" ? node.items[step] : undefined;
  return item ? (offsetOf(item, rest) ?? startOf(item)) : undefined;
}

/**
 * Returns the last key before `offset`. It must consist of plain words, because in a broken file a secret value may
 * have been parsed as a key.
 */
function pathBefore(tree: Tree, offset: number): KeyPath {
  let path: KeyPath = [];
  visit(tree, {
    Pair(_, { key }, ancestors) {
      const keys = [...pathOf(ancestors), String(key)];
      if (startOf(key) < offset && keys.every((word) => /^[\w.-]+$/.test(word))) path = keys;
    },
  });
  return path;
}
