const MAX_COMPARED_LENGTH = 128;

/** Removes case and separators from a name, so that they do not count as typos. */
export const normalizeName = (name: string): string =>
  name
    .slice(0, MAX_COMPARED_LENGTH)
    .toLowerCase()
    .replace(/[\s_.-]/g, "");

/** Returns the known names with their edit distance from what was written, the nearest first. */
export function byEditDistance(written: string, known: readonly string[]): { name: string; distance: number }[] {
  return [...new Set(known)]
    .map((name) => ({ name, distance: editDistance(normalizeName(written), normalizeName(name)) }))
    .sort((a, b) => a.distance - b.distance);
}

/** Counts the deletions, insertions, substitutions and transpositions that turn `a` into `b`. */
function editDistance(a: string, b: string): number {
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
