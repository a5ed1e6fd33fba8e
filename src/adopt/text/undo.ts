// Takes an edit back from a text that may have been edited again since.
import { diffArrays } from "diff";
import { applySplices, type Splice, type Spliced, shifted } from "./splice.ts";
import type { Span } from "./table.ts";

/** Past this many changed words, the place has been rewritten rather than edited. */
const MAX_CHANGED_WORDS = 2_000;

export interface Undo {
  /** The edited table, and whatever else the edit touched, as the edit left it. */
  readonly excerpt: string;
  /** How much of the excerpt lies before the table, and how much after it. */
  readonly lead: number;
  readonly trail: number;
  /** Within the excerpt. */
  readonly splices: readonly Splice[];
}

export function undoOf({ text, inverse }: Spliced, table: Span): Undo {
  const start = Math.min(table.start, ...inverse.map((splice) => splice.start));
  const end = Math.max(table.end, ...inverse.map((splice) => splice.end));
  const splices = inverse.map((splice) => shifted(splice, -start));
  return { excerpt: text.slice(start, end), lead: table.start - start, trail: end - table.end, splices };
}

/** Returns undefined if what the edit wrote has been changed itself. The caller checks what the result means. */
export function applyUndo(text: string, table: Span, { excerpt, lead, trail, splices }: Undo): string | undefined {
  const start = Math.max(table.start - lead, 0);
  const runs = unchangedRuns(excerpt, text.slice(start, table.end + trail));
  const moved = splices.flatMap((splice) => {
    const run = runs.find((span) => span.start <= splice.start && splice.end <= span.end);
    return run ? [shifted(splice, start + run.movedBy)] : [];
  });
  return moved.length === splices.length ? applySplices(text, moved).text : undefined;
}

/** The spans of `before` that are still there in `after`. */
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

/** A quoted text is one word, so that the diff does not match its pieces with another's. */
const wordsOf = (text: string): string[] => text.match(/"[^"\r\n]*"|\w+|[ \t]+|./gs) ?? [];
