import { expect, test } from "vitest";
import { redactor } from "../../src/base/redact.ts";

test.for(['a b/"c', "a%20b%2F%22c", "a+b%2F%22c", 'a b/\\"c'])("a secret is masked when spelt %s", (spelling) => {
  expect(redactor(['a b/"c'])(`<${spelling}>`)).toBe("<[redacted]>");
});

test("secrets that overlap leave no part of either", () => {
  expect(redactor(["first-shared", "shared-second"])("<first-shared-second>")).toBe("<[redacted]>");
});

test("a secret of any length is masked", () => {
  const secret = "0123456789".repeat(10_000);
  expect(redactor([secret])(`<${secret}>`)).toBe("<[redacted]>");
});

test("the start of a secret is masked only at the end of unfinished text", () => {
  const redact = redactor(["hunter2"]);
  expect(redact("hunt, hunte", "unfinished")).toBe("hunt, [redacted]");
  expect(redact("hunt, hunts", "unfinished")).toBe("hunt, hunts");
  expect(redact("hunt, hunte")).toBe("hunt, hunte");
});
