const MAX_COMPARED_LENGTH = 128;

/** A name without its case and separators, which are no slips. */
export const folded = (name: string): string =>
  name
    .slice(0, MAX_COMPARED_LENGTH)
    .toLowerCase()
    .replace(/[\s_.-]/g, "");

/** The known names, each with the slips that lead from it to what was written, the nearest first. */
export function bySlips(written: string, known: readonly string[]): { name: string; slips: number }[] {
  return [...new Set(known)]
    .map((name) => ({ name, slips: slipsBetween(folded(written), folded(name)) }))
    .sort((a, b) => a.slips - b.slips);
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
