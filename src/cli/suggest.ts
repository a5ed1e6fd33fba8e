import { oneLine } from "../base/text.ts";
import { CommandError, EXIT } from "./exit.ts";

const MAX_SUGGESTIONS = 3;
const MAX_COMPARED_LENGTH = 128;

const folded = (name: string) =>
  name
    .slice(0, MAX_COMPARED_LENGTH)
    .toLowerCase()
    .replace(/[\s_.-]/g, "");

/** The names that may have been meant, the likeliest first. They are only offered: a guess must never run a tool. */
export function nearNames(written: string, known: readonly string[]): string[] {
  const wanted = folded(written);
  const allowed = Math.max(Math.floor(wanted.length / 3), 1);
  return [...new Set(known)]
    .map((name) => ({ name, slips: slipsBetween(wanted, folded(name)) }))
    .filter(({ name, slips }) => slips <= allowed || (wanted.length > 2 && folded(name).includes(wanted)))
    .sort((a, b) => a.slips - b.slips)
    .slice(0, MAX_SUGGESTIONS)
    .map(({ name }) => name);
}

export function didYouMean(written: string, known: readonly string[]): string | undefined {
  const near = nearNames(written, known).map((name) => `"${oneLine(name)}"`);
  return near.length > 0 ? `Did you mean ${near.join(" or ")}?` : undefined;
}

export function noSuchServer(name: string, known: readonly string[]): CommandError {
  const listed = known.length > 0 ? `There are: ${oneLine([...new Set(known)].join(", "))}` : undefined;
  const hint = didYouMean(name, known) ?? listed ?? "No servers are configured. `upkeep import` finds your clients'.";
  return new CommandError(EXIT.noServer, `No server is named "${oneLine(name)}"`, hint);
}

/** How many dropped, added, changed or swapped letters turn `a` into `b`. */
function slipsBetween(a: string, b: string): number {
  const rows: number[][] = [];
  const cell = (i: number, j: number) => rows[i]?.[j] ?? Infinity;
  for (let i = 0; i <= a.length; i++) {
    const row = [i];
    rows.push(row);
    for (let j = 1; j <= b.length; j++) {
      const changed = cell(i - 1, j - 1) + (a[i - 1] === b[j - 1] ? 0 : 1);
      const swapped = a[i - 1] === b[j - 2] && a[i - 2] === b[j - 1] ? cell(i - 2, j - 2) + 1 : Infinity;
      row.push(Math.min(cell(i - 1, j) + 1, cell(i, j - 1) + 1, changed, swapped));
    }
  }
  return cell(a.length, b.length);
}
