import { padToWidth, widthOf } from "./width.ts";

const GAP = 2;

/** Aligns cells, which may be coloured, in columns. */
export function table(rows: readonly (readonly string[])[]): string {
  const widths = (rows[0] ?? []).map((_, column) => Math.max(...rows.map((row) => widthOf(row[column] ?? ""))));
  const aligned = (cell: string, column: number) => padToWidth(cell, (widths[column] ?? 0) + GAP);
  return rows.map((row) => row.map(aligned).join("").trimEnd()).join("\n");
}
