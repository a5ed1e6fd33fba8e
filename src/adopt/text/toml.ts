import { type AST, getStaticTOMLValue } from "toml-eslint-parser";
import type { KeyPath } from "../../config/error.ts";
import { parseTomlTree } from "../../config/syntax/toml.ts";
import type { Fields } from "../values.ts";
import { bareKey, definedEntries, type FindTable, inline, type Member, type Span, type Table } from "./table.ts";

type Shape = Omit<Table, "comments">;

const spanOf = ({ range: [start, end] }: { range: readonly [number, number] }): Span => ({ start, end });
const pair = (key: string, value: string) => `${bareKey(key)} = ${value}`;
const startsWith = (path: KeyPath, prefix: KeyPath) => prefix.every((key, index) => path[index] === key);

export const findTomlTable: FindTable = (text, path) => {
  const { body, comments } = parseTomlTree(text);
  const shape = find(body[0], [], path);
  return shape && { ...shape, comments: comments.map(spanOf) };
};

/** Appends a table with a header of its own. */
export function withTomlSection(text: string, path: KeyPath, fields: Fields): string {
  const lineEnd = /\r?\n/.exec(text)?.[0] ?? "\n";
  const header = `[${path.map((key) => bareKey(String(key))).join(".")}]`;
  const lines = [header, ...definedEntries(fields).map(([key, value]) => pair(key, inline(value, pair))), ""];
  const gap = text === "" ? "" : lineEnd.repeat(text.endsWith("\n") ? 1 : 2);
  return text + gap + lines.join(lineEnd);
}

/** A table may be written under a header, with dotted keys or in braces, and its subtables anywhere in the file. */
function find(scope: AST.TOMLTopLevelTable | AST.TOMLInlineTable, base: KeyPath, path: KeyPath): Shape | undefined {
  const members: Member[] = [];
  const headers: Span[] = [];
  let dotted: KeyPath = [];
  for (const node of scope.body) {
    const section = node.type === "TOMLTable" ? node.resolvedKey : base;
    if (node.type === "TOMLTable" && startsWith(section, path)) {
      if (section.length > path.length) {
        members.push({ key: String(section[path.length]), hasOwnHeader: true, ...spanOf(node) });
        continue;
      }
      headers.push(spanOf(node));
    }
    for (const member of node.type === "TOMLTable" ? node.body : [node]) {
      const full = [...section, ...getStaticTOMLValue(member.key)];
      if (startsWith(path, full) && member.value.type === "TOMLInlineTable") return find(member.value, full, path);
      if (!startsWith(full, path) || full.length === path.length) continue;
      const { value } = member;
      const items =
        value.type === "TOMLArray" && full.length === path.length + 1 ? value.elements.map(spanOf) : undefined;
      members.push({ key: String(full[path.length]), ...spanOf(member), items });
      dotted = path.slice(section.length);
    }
  }
  if (members.length === 0) return undefined;
  const braced = scope.type === "TOMLInlineTable";
  const spans = braced ? [spanOf(scope)] : [...headers, ...members];
  const prefix = dotted.map((key) => `${bareKey(String(key))}.`).join("");
  return {
    start: Math.min(...spans.map(({ start }) => start)),
    end: Math.max(...spans.map(({ end }) => end)),
    braced,
    members,
    write: (key, value) => prefix + pair(key, inline(value, pair)),
  };
}
