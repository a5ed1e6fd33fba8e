// Undoes an edit in a text that may have been edited again since.
import { diffArrays } from "diff";
import { z } from "zod/v3";
import { applySplices, type Splice, type Spliced, shifted } from "./splice.ts";
import type { Span } from "./table.ts";

/** The diff gives up after this many changed words, since the entry has then been rewritten rather than edited. */
const MAX_CHANGED_WORDS = 2_000;

export interface Undo {
  /** The text of the edited table right after the edit, with any text around it that the edit changed. */
  readonly excerpt: string;
  /** The number of characters in the excerpt before the table, and after it. */
  readonly lead: number;
  readonly trail: number;
  /** The splices that undo the edit. Their offsets are relative to the excerpt. */
  readonly splices: readonly Splice[];
}

const spliceSchema = z.object({ start: z.number(), end: z.number(), text: z.string() });

export const undoSchema: z.ZodType<Undo> = z.object({
  excerpt: z.string(),
  lead: z.number(),
  trail: z.number(),
  splices: z.array(spliceSchema).readonly(),
});

export function undoOf({ text, inverse }: Spliced, table: Span): Undo {
  const start = Math.min(table.start, ...inverse.map((splice) => splice.start));
  const end = Math.max(table.end, ...inverse.map((splice) => splice.end));
  const splices = inverse.map((splice) => shifted(splice, -start));
  return { excerpt: text.slice(start, end), lead: table.start - start, trail: end - table.end, splices };
}

/** Returns undefined if the text that the edit wrote has changed since. The caller must check how the result parses. */
export function applyUndo(text: string, table: Span, { excerpt, lead, trail, splices }: Undo): string | undefined {
  const start = Math.max(table.start - lead, 0);
  const runs = unchangedRuns(excerpt, text.slice(start, table.end + trail));
  const moved = splices.flatMap((splice) => {
    const run = runs.find((span) => span.start <= splice.start && splice.end <= span.end);
    return run ? [shifted(splice, start + run.movedBy)] : [];
  });
  return moved.length === splices.length ? applySplices(text, moved).text : undefined;
}

/** Returns the spans of `before` that are still present in `after`. */
function unchangedRuns(before: string, after: string): (Span & { movedBy: number })[] {
  if (after.startsWith(before)) return [{ start: 0, end: before.length, movedBy: 0 }];
  const runs = [];
  let start = 0;
  let movedBy = 0;
  const parts = diffArrays(wordsOf(before), wordsOf(after), { maxEditLength: MAX_CHANGED_WORDS }) ?? [];
  for (const { value, added, removed } of parts) {
    const { length } = value.join("");
    if (added) movedBy += length;
    else if (removed) movedBy -= length;
    else runs.push({ start, end: start + length, movedBy });
    if (!added) start += length;
  }
  return runs;
}

/** A quoted string counts as one word, so that the diff does not match parts of different strings. */
const wordsOf = (text: string): string[] => text.match(/"[^"\r\n]*"|\w+|[ \t]+|./gs) ?? [];
