import { stripVTControlCharacters } from "node:util";

const WIDE = /[\p{Emoji_Presentation}\p{Script=Han}\p{Script=Hangul}\u3000-\u30ff\uff01-\uff60]/u;
const GAP = 2;
const graphemes = new Intl.Segmenter();

/** Aligns cells, which may be coloured, in columns. */
export function table(rows: readonly (readonly string[])[]): string {
  const widths = (rows[0] ?? []).map((_, column) => Math.max(...rows.map((row) => widthOf(row[column] ?? ""))));
  const padded = (cell: string, column: number) => cell + " ".repeat((widths[column] ?? 0) - widthOf(cell) + GAP);
  return rows.map((row) => row.map(padded).join("").trimEnd()).join("\n");
}

function widthOf(cell: string): number {
  const characters = [...graphemes.segment(stripVTControlCharacters(cell))];
  return characters.reduce((width, { segment }) => width + (WIDE.test(segment) ? 2 : 1), 0);
}
