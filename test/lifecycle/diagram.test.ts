import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { PAGE, withDiagram } from "../../scripts/diagram.mjs";

test("the state diagram in the docs is up to date (if not: npm run diagram)", () => {
  const page = readFileSync(PAGE, "utf8");
  expect(page).toContain("starting --> ready");
  expect(page).toBe(withDiagram(page));
});
