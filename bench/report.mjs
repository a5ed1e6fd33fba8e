// A section yields reports: `{ title, columns: { key: heading }, rows: { subject: { key: number } }, targets, notes }`.
import { figure, table } from "./support/table.mjs";

const target = (name, value, relation, limit, met) => ({ name, value, relation, limit, met });

export const atMost = (name, value, limit) => target(name, value, "≤", limit, value <= limit);
export const atLeast = (name, value, limit) => target(name, value, "≥", limit, value >= limit);
export const below = (name, value, limit) => target(name, value, "<", limit, value < limit);

/** `[judge(upkeep's figure ÷ the lowest of the peers')]`, or nothing if no peer ran. */
export function againstBestPeer({ upkeep, relay, ...peers }, key, judge) {
  const figures = Object.values(peers).map((row) => row[key]);
  return figures.length === 0 ? [] : [judge(upkeep[key] / Math.min(...figures))];
}

export function format({ title, columns, rows, targets, notes = [] }) {
  const cells = (row) => Object.keys(columns).map((key) => figure(row[key]));
  const figures = Object.entries(rows).map(([name, row]) => [name, ...cells(row)]);
  const verdicts = targets.map(({ name, value, relation, limit, met }) => [
    `  ${name}`,
    figure(value),
    `${relation} ${limit}`,
    met ? "met" : "MISSED",
  ]);
  return [`\n${title}`, table([["", ...Object.values(columns)], ...figures]), table(verdicts), ...notes].join("\n");
}
