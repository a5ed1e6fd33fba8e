import fc from "fast-check";
import { expect, test } from "vitest";
import { Grant } from "../../src/auth/grant.ts";
import { matchesGlob } from "../../src/base/glob.ts";

const textOf = (...units) => fc.string({ unit: fc.constantFrom(...units), maxLength: 7 });

/** The definition itself, which tries every way to match. */
function reference(name, glob) {
  if (glob === "") return name === "";
  if (glob[0] === "*") return reference(name, glob.slice(1)) || (name !== "" && reference(name.slice(1), glob));
  return name !== "" && (glob[0] === "?" || glob[0] === name[0]) && reference(name.slice(1), glob.slice(1));
}

test("a glob matches just what its definition says", () => {
  const [names, globs] = [textOf("a", "a", "b", "*"), textOf("a", "b", "*", "*", "?")];
  const agrees = (name, glob) => matchesGlob(name, glob) === reference(name, glob);
  fc.assert(fc.property(names, globs, agrees), { numRuns: 5_000 });
});

test("only * and ? are special", () => {
  expect(matchesGlob("a.[b]\\/\n", "a.[b]\\*")).toBe(true);
  expect(matchesGlob("axb", "a.b")).toBe(false);
});

test("many stars and a long name don't make a match run for hours", () => {
  const [name, glob] = ["_".repeat(500_000), `${"*_".repeat(12)}delete*`];
  expect(matchesGlob(name, glob)).toBe(false);
  expect(matchesGlob(`${name}delete`, glob)).toBe(true);
  expect(new Grant([{ allow: [{ server: "s", tool: glob }] }]).allowsTool("s", name.slice(0, 256))).toBe(false);
});
