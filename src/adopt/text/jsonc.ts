import { type Node, parseTree, visit } from "jsonc-parser";
import { isObject } from "../../config/schema.ts";
import { definedEntries, type FindTable, inline, jsonPair, type Span } from "./table.ts";

const spanOf = ({ offset, length }: Node): Span => ({ start: offset, end: offset + length });
const keyOf = (property: Node) => String(property.children?.[0]?.value);

export const findJsoncTable: FindTable = (text, path) => {
  const node = path.reduce(child, parseTree(text, [], { allowTrailingComma: true }));
  if (node?.type !== "object") return undefined;
  const comments: Span[] = [];
  visit(text, { onComment: (start, length) => void comments.push({ start, end: start + length }) });
  const members = (node.children ?? []).map((property) => {
    const value = property.children?.[1];
    const items = value?.type === "array" ? value.children?.map(spanOf) : undefined;
    return { key: keyOf(property), ...spanOf(property), items };
  });
  return {
    ...spanOf(node),
    braced: true,
    members,
    comments,
    write: (key, value, indent) => write(key, value, indent, hasLinePerItem(text, child(node, key))),
  };
};

/** This is how `JSON.stringify` lays out a list, and so how most clients do. */
function hasLinePerItem(text: string, node: Node | undefined): boolean {
  const items = node?.type === "array" ? (node.children ?? []) : [];
  const beginsLine = ({ offset }: Node, i: number) => /[\r\n]/.test(text.slice((items[i - 1] ?? node)?.offset, offset));
  return items.length > 0 && items.every(beginsLine);
}

/** If a key occurs twice, the last one wins. */
function child(node: Node | undefined, key: string | number): Node | undefined {
  if (node?.type === "array") return node.children?.[Number(key)];
  return node?.children?.findLast((property) => keyOf(property) === key)?.children?.[1];
}

function write(key: string, value: unknown, indent?: string, linePerItem = false): string {
  if (indent !== undefined && linePerItem && Array.isArray(value) && value.length > 0)
    return jsonPair(key, `[\n${value.map((item) => indent + inline(item)).join(",\n")}\n]`);
  if (indent === undefined || !isObject(value) || definedEntries(value).length === 0)
    return jsonPair(key, inline(value));
  const members = definedEntries(value).map(([name, item]) => write(name, item, indent));
  return jsonPair(key, `{\n${members.join(",\n").replace(/^/gm, indent)}\n}`);
}
