import type { Totals } from "./shapes.ts";

export const NO_TOTALS: Totals = { calls: 0, errors: 0, saved: 0, incidents: 0 };

export function sumOf(all: readonly Totals[]): Totals {
  const sum = (key: keyof Totals) => all.reduce((total, each) => total + each[key], 0);
  return { calls: sum("calls"), errors: sum("errors"), saved: sum("saved"), incidents: sum("incidents") };
}
