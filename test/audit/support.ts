import { readFileSync } from "node:fs";
import { expect } from "vitest";

export const linesIn = (file) =>
  readFileSync(file, "utf8")
    .split("\n")
    .slice(0, -1)
    .map((line) => JSON.parse(line));

/** Returns a function that waits for the file's next lines, and expects exactly those. */
export function followAudit(file) {
  let seen = 0;
  return async (...expected) => {
    await expect.poll(() => linesIn(file).slice(seen)).toMatchObject(expected);
    seen += expected.length;
  };
}
