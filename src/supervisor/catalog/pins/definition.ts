// The canonical form of a tool's definition. It avoids JSON.parse, which would hide a change in a 64-bit number or in
// the first of two members with the same key.
import { encode, type Json, joinMembers, textOf } from "../../../protocol/json.ts";
import { membersOf } from "../../../protocol/scanner.ts";

/** These fields are not pinned: no model reads them, and some servers change them with every listing. */
const UNPINNED = ['"_meta"', '"icons"'];
/** Stored pins have no member of these names that is null. */
const NULLABLE = "title description mimeType size annotations outputSchema execution arguments".split(" ");
const MAX_INDENT = 40;

/** Returns the definition with its keys sorted, its strings escaped in one way, and no whitespace. */
export function definitionOf(tool: Json): string {
  const tokens = tokensOf(textOf(tool));
  const next = () => tokens.next().value ?? "";
  const until = <T>(end: string, read: (token: string) => T) => {
    const items: T[] = [];
    for (let token = next(); token !== end && token !== ""; token = next()) if (token !== ",") items.push(read(token));
    return items;
  };
  const object = (skipped: readonly string[]): string => {
    const members = until("}", (key) => {
      next();
      return [value(key), value(next())] as const;
    });
    const kept = members.filter(([key]) => !skipped.includes(key)).sort(([a], [b]) => Number(a > b) - Number(a < b));
    return `{${kept.map((member) => member.join(":")).join(",")}}`;
  };
  const value = (token: string): string => {
    if (token === "{") return object([]);
    if (token === "[") return `[${until("]", value).join(",")}]`;
    return token.startsWith('"') && token.includes("\\") ? JSON.stringify(JSON.parse(token)) : token;
  };
  next();
  return object(UNPINNED);
}

/**
 * Pins cover a tool as its server wrote it, so that they outlast a change in how upkeep repairs entries. But a null
 * counts as an absent member, and an input schema without a type as one of type "object".
 */
export function pinnedForm(tool: Json): Json {
  const members = membersOf(tool);
  const nulls = NULLABLE.filter((member) => members.get(member) === "null");
  for (const member of nulls) members.delete(member);
  const schema = members.get("inputSchema");
  const keywords = membersOf(schema);
  const untyped = (keywords.size > 0 || /^\{\s*\}$/.test(schema ?? "")) && !keywords.has("type");
  if (untyped) members.set("inputSchema", joinMembers([["type", encode("object")], ...keywords]));
  return untyped || nulls.length > 0 ? joinMembers(members) : tool;
}

/** Formats a definition with one value a line and hidden characters escaped. The result is equivalent JSON. */
export function prettyPrint(definition: string): string {
  let text = "";
  let depth = 0;
  let previous = "";
  for (const token of tokensOf(definition)) {
    const [opened, closes] = [previous === "{" || previous === "[", token === "}" || token === "]"];
    depth += Number(opened) - Number(closes);
    if (previous === "," || opened !== closes) text += `\n${"  ".repeat(Math.min(Math.max(depth, 0), MAX_INDENT))}`;
    text += token === ":" ? ": " : token;
    previous = token;
  }
  return text.split("\n").map(escapeHidden).join("\n");
}

/** Matches control, format and tag characters, variation selectors, fillers, odd spaces and stacked marks. */
const HIDDEN = /(?! )[\p{C}\p{Z}\p{Default_Ignorable_Code_Point}\u2800]|(?<=\p{M}{3})\p{M}/gu;

/** Replaces invisible characters and terminal controls with JSON escapes. */
export function escapeHidden(text: string): string {
  const escaped = (unit: string) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`;
  return text.replace(HIDDEN, (character) => character.split("").map(escaped).join(""));
}

function* tokensOf(json: string): Generator<string, undefined> {
  const start = /[{}[\]:,"]|[^\s{}[\]:,"]+/g;
  for (let found = start.exec(json); found; found = start.exec(json)) {
    // A regular expression for a whole string overflows the stack on a long one.
    if (found[0] === '"') {
      let end = start.lastIndex;
      while (end < json.length && json[end] !== '"') end += json[end] === "\\" ? 2 : 1;
      start.lastIndex = end + 1;
    }
    yield json.slice(found.index, start.lastIndex);
  }
}
