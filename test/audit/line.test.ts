import { expect, test } from "vitest";
import { LineFormatter } from "../../src/history/audit/line.ts";

test("a line's time and duration are exact, within a second and across seconds", () => {
  const formatter = new LineFormatter(String);
  const start = Date.UTC(2030, 11, 31, 23, 59, 59);
  for (const offset of [0, 7, 999.9, 1_000, 1_042, 500, -1])
    for (const durationMs of [0, 0.004, 0.05, 0.1, 0.996, 7, 212.437, 3_600_000.5]) {
      const line = JSON.parse(formatter.format({ action: "tools/call", outcome: "ok", durationMs }, start + offset));
      expect(line.time).toBe(new Date(start + offset).toISOString());
      expect(line.durationMs).toBe(Number(durationMs.toFixed(2)));
    }
});
