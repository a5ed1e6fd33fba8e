import { diffLines } from "diff";
import { revealed } from "../../supervisor/pins/definition.ts";
import type { ToolChange } from "../../supervisor/pins/review.ts";
import { paint } from "./print.ts";
import { columnsOf } from "./width.ts";

/** Past this many changed lines, the old text is shown whole and then the new. */
const MAX_EDITS = 2_000;

/** A tool's whole definition, with what has changed marked. Nothing is cut short. */
export function changeText({ tool, before, after }: ToolChange): string {
  const old = before === undefined ? "" : `${before}\n`;
  const parts = diffLines(old, `${after}\n`, { maxEditLength: MAX_EDITS }) ?? [
    { value: old, added: false, removed: true },
    { value: `${after}\n`, added: true, removed: false },
  ];
  const lines = parts.flatMap(({ value, added, removed }) =>
    rowsOf(value).map((row) => (added ? paint("green", `+ ${row}`) : removed ? paint("red", `- ${row}`) : `  ${row}`)),
  );
  return [paint("bold", `${before === undefined ? "New" : "Changed"} tool: ${revealed(tool)}`), ...lines].join("\n");
}

/** Wrapped here, so that every row on a terminal begins with our mark and none can pass for an unchanged one. */
function rowsOf(text: string): string[] {
  const lines = text.split("\n").slice(0, -1).map(revealed);
  if (!process.stdout.isTTY) return lines;
  const row = new RegExp(`.{1,${Math.max(Math.min(columnsOf(process.stdout), 1_000) - 2, 20)}}`, "gu");
  return lines.flatMap((line) => line.match(row) ?? []);
}
