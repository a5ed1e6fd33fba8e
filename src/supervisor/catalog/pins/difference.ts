import { diffLines } from "diff";
import type { ToolChange } from "./review.ts";

export interface MarkedLine {
  readonly mark: "added" | "removed" | "kept";
  readonly text: string;
}

/** Past this many changed lines, the old text is shown whole and then the new. */
const MAX_EDITS = 2_000;

/** Every line of a tool's definition, old and new. */
export function differenceOf({ before, after }: ToolChange): MarkedLine[] {
  const old = before === undefined ? "" : `${before}\n`;
  const parts = diffLines(old, `${after}\n`, { maxEditLength: MAX_EDITS }) ?? [
    { value: old, added: false, removed: true },
    { value: `${after}\n`, added: true, removed: false },
  ];
  return parts.flatMap(({ value, added, removed }) => {
    const mark = added ? "added" : removed ? "removed" : "kept";
    const lines = value.split("\n").slice(0, -1);
    return lines.map((text): MarkedLine => ({ mark, text }));
  });
}
