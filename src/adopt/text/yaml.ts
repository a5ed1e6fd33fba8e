import { CST, isMap, isNode, isScalar, isSeq, Lexer, type Pair, parseDocument } from "yaml";
import { isObject } from "../../config/schema.ts";
import { bareKey, definedEntries, type FindTable, inline, type Member, type Span } from "./table.ts";

export const findYamlTable: FindTable = (text, path) => {
  const node = parseDocument(text, { uniqueKeys: false }).getIn(path, true);
  if (!isMap(node) || !node.range) return undefined;
  return {
    start: node.range[0],
    end: node.range[1],
    braced: node.flow === true,
    members: node.items.flatMap((pair) => memberOf(text, pair)),
    comments: commentsOf(text),
    write: (key, value, indent) => write(key, value, node.flow ? undefined : indent),
  };
};

function write(key: string, value: unknown, indent?: string): string {
  const members = isObject(value) ? definedEntries(value) : [];
  if (indent === undefined || members.length === 0) return `${bareKey(key)}: ${inline(value)}`;
  const lines = members.map(([name, item]) => write(name, item, indent));
  return `${bareKey(key)}:\n${lines.join("\n").replace(/^/gm, indent)}`;
}

function memberOf(text: string, pair: Pair): Member[] {
  if (!isScalar(pair.key) || !pair.key.range) return [];
  const [start] = pair.key.range;
  const items = isSeq(pair.value) ? pair.value.items.flatMap(spansOf) : undefined;
  return [{ key: String(pair.key.value), start, end: start + text.slice(start, endOf(pair)).trimEnd().length, items }];
}

const spansOf = (node: unknown): Span[] =>
  isNode(node) && node.range ? [{ start: node.range[0], end: node.range[1] }] : [];

/** The range of a block includes the comments after it, so the end is taken from its last item. */
function endOf({ key, value }: Pick<Pair, "key" | "value">): number {
  if (isMap(value) && !value.flow) return Math.max(...value.items.map(endOf));
  if (isSeq(value) && !value.flow) return endOf({ key, value: value.items.at(-1) });
  const node = value ?? key;
  return (isNode(node) && node.range?.[1]) || 0;
}

function commentsOf(text: string): Span[] {
  const markers = [CST.DOCUMENT, CST.FLOW_END, CST.SCALAR];
  const comments: Span[] = [];
  let start = 0;
  let previous = "";
  for (const token of new Lexer().lex(text)) {
    const end = markers.includes(token) ? start : start + token.length;
    if (token.startsWith("#") && previous !== CST.SCALAR) comments.push({ start, end });
    [start, previous] = [end, token];
  }
  return comments;
}
