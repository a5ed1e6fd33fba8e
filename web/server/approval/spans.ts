// Finds what has changed within the changed lines of a definition.
import { diffChars, diffWordsWithSpace } from "diff";
import { differenceOf, type MarkedLine } from "../../../src/supervisor/catalog/pins/difference.ts";
import type { ToolChange } from "../../../src/supervisor/catalog/pins/review.ts";

export interface Span {
  readonly text: string;
  readonly isChanged: boolean;
}

export interface SpannedLine {
  readonly mark: MarkedLine["mark"];
  /** Absent where the line is kept, or has nothing to be compared with. */
  readonly spans?: readonly Span[];
  readonly text: string;
}

/** A few edits are marked letter by letter. More would be hard to read that way, and are marked word by word. */
const MAX_LETTER_EDITS = 4;
/** Past this, the lines count as rewritten. */
const WORD_LIMITS = { maxEditLength: 400, timeout: 100 };

export function spannedLinesOf(change: ToolChange): SpannedLine[] {
  const runs: MarkedLine[][] = [];
  for (const line of differenceOf(change)) {
    const run = runs.at(-1);
    if (run && (run[0]?.mark === "kept") === (line.mark === "kept")) run.push(line);
    else runs.push([line]);
  }
  return runs.flatMap((run) => compared(run) ?? run);
}

function compared(run: readonly MarkedLine[]): SpannedLine[] | undefined {
  const textOf = (wanted: MarkedLine["mark"]) =>
    run.flatMap(({ mark, text }) => (mark === wanted ? [text] : [])).join("\n");
  const [before, after] = [textOf("removed"), textOf("added")];
  if (!before || !after) return undefined;
  const parts =
    diffChars(before, after, { maxEditLength: MAX_LETTER_EDITS }) ?? diffWordsWithSpace(before, after, WORD_LIMITS);
  if (!parts) return undefined;

  return (["removed", "added"] as const).flatMap((mark) => {
    const lines: Span[][] = [[]];
    for (const part of parts.filter((each) => each[mark] || !(each.added || each.removed))) {
      for (const [index, text] of part.value.split("\n").entries()) {
        if (index > 0) lines.push([]);
        if (text) lines.at(-1)?.push({ text, isChanged: part[mark] });
      }
    }
    return lines.map((spans) => ({ mark, spans, text: spans.map(({ text }) => text).join("") }));
  });
}
