import { escapeHidden } from "../../supervisor/catalog/pins/definition.ts";
import { differenceOf } from "../../supervisor/catalog/pins/difference.ts";
import type { ToolChange } from "../../supervisor/catalog/pins/review.ts";
import { paint } from "./print.ts";
import { columnsOf } from "./width.ts";

const MARKED = {
  added: (row: string) => paint("green", `+ ${row}`),
  removed: (row: string) => paint("red", `- ${row}`),
  kept: (row: string) => `  ${row}`,
};

/** Formats a tool's whole definition with its changes marked. Nothing is truncated. */
export function changeText(change: ToolChange): string {
  const { tool, before } = change;
  const lines = differenceOf(change).flatMap(({ mark, text }) => rowsOf(escapeHidden(text)).map(MARKED[mark]));
  return [paint("bold", `${before === undefined ? "New" : "Changed"} tool: ${escapeHidden(tool)}`), ...lines].join(
    "\n",
  );
}

/**
 * Wraps a line before the terminal does, so that every row starts with its mark and can't be mistaken for unchanged
 * text.
 */
function rowsOf(line: string): string[] {
  if (!process.stdout.isTTY) return [line];
  const row = new RegExp(`.{1,${Math.max(Math.min(columnsOf(process.stdout), 1_000) - 2, 20)}}`, "gu");
  return line.match(row) ?? [];
}
