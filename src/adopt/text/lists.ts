// Adds or removes items at the front of a list, and leaves the others as they are written.
import { isSame } from "../values.ts";
import { insertion, type Splice } from "./splice.ts";
import { inline, type Member, type Table } from "./table.ts";

/** Returns undefined unless the two values are lists that differ only at the front. */
export function spliceListFront(
  text: string,
  { comments }: Table,
  { items = [] }: Member,
  before: unknown,
  after: unknown,
): Splice | undefined {
  const [first] = items;
  if (!first || !Array.isArray(before) || !Array.isArray(after) || items.length !== before.length) return undefined;
  const added = after.length - before.length;
  if (added > 0 && isSame(after.slice(added), before)) {
    const gap = gapBefore(text, first.start);
    return insertion(
      first.start,
      after.slice(0, added).reduce((all, item) => all + inline(item) + gap, ""),
    );
  }
  const kept = items[-added];
  if (!kept || !isSame(before.slice(-added), after)) return undefined;
  const hasComment = comments.some(({ start }) => start > first.start && start < kept.start);
  return hasComment ? undefined : { start: first.start, end: kept.start, text: "" };
}

/** Returns what goes between two items, so that they are laid out like the one at `at`. */
function gapBefore(text: string, at: number): string {
  const lineStart = text.lastIndexOf("\n", at) + 1;
  const lead = text.slice(lineStart, at);
  const lineEnd = text[lineStart - 2] === "\r" ? "\r\n" : "\n";
  if (/^[ \t]*$/.test(lead)) return `,${lineEnd}${lead}`;
  // An item of a YAML block has a dash and no comma.
  return /^ *- +$/.test(lead) ? lineEnd + lead : ", ";
}
