import { expect, test } from "vitest";
import { PendingLines } from "../../src/history/audit/pending.ts";

test("a batch stays whole while later lines arrive, whatever its size and alphabet", () => {
  const pending = new PendingLines();
  const addBatch = (number, count) => {
    const lines = Array.from({ length: count }, (_, index) => `${number} ${index} ツール 🔧\n`);
    for (const line of lines) pending.add(line);
    return lines.join("");
  };
  let expected = addBatch(0, 1);
  for (const [number, count] of [5_000, 0, 3, 150_000, 5_000, 5_000, 1].entries()) {
    const taken = pending.take();
    const next = addBatch(number + 1, count);
    expect(taken.toString() === expected).toBe(true);
    pending.release();
    expected = next;
  }
});
