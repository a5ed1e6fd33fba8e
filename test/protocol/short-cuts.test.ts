import fc from "fast-check";
import { expect, test } from "vitest";
import { KNOWN_KEYS } from "../../src/protocol/known-keys.ts";
import { Scanner } from "../../src/protocol/scanner.ts";
import { mutated } from "./arbitraries.ts";

const keysOf = (text) => new Scanner(text).collect().keys();

test.each(KNOWN_KEYS)("the key %s is read as itself, and so is each key that differs from it in one place", (key) => {
  const near = [...key].map((_, at) => `${key.slice(0, at)}x${key.slice(at + 1)}`);
  for (const each of [key, `${key}x`, ...near])
    expect([...keysOf(`{"${each}":1}`), ...keysOf(`{"${each}" :1}`)]).toEqual([each, each]);
});

function emptyValuesIn(value) {
  if (value === null || (Array.isArray(value) && value.length === 0)) return 1;
  return typeof value === "object" ? Object.values(value).reduce((sum, each) => sum + emptyValuesIn(each), 0) : 0;
}

function scanned(text) {
  const scanner = new Scanner(text);
  const json = scanner.value();
  scanner.expectEnd();
  return { json, emptyValues: scanner.emptyValues };
}

function succeeds(read) {
  try {
    read();
    return true;
  } catch {
    return false;
  }
}

test("small, compact values are checked as strictly as any other, and their empty values are counted", () => {
  const word = fc.constantFrom("", "a", "b", "x".repeat(128), "x".repeat(129));
  const { value } = fc.letrec((tie) => ({
    value: fc.oneof(
      { maxDepth: 3 },
      fc.oneof(word, fc.constantFrom(0, -7, 1.5, 1e19, 1e20, true, false, null)),
      fc.array(tie("value"), { maxLength: 3 }),
      fc.dictionary(word, tie("value"), { maxKeys: 3 }),
      fc.array(fc.nat(9), { minLength: 15, maxLength: 18 }),
    ),
  }));
  const compact = value.map((each) => JSON.stringify(each));
  fc.assert(
    fc.property(compact, (json) => {
      expect(scanned(json)).toEqual({ json, emptyValues: emptyValuesIn(JSON.parse(json)) });
    }),
    { numRuns: 2_000 },
  );
  fc.assert(
    fc.property(mutated(compact), (text) => succeeds(() => scanned(text)) === succeeds(() => JSON.parse(text))),
    { numRuns: 5_000 },
  );
});

test.each(['{"a":1,}', "[1,]", "[,1]", '{"a":1"b":2}', "[1 2]", "[[1][2]]", "[01]", "[1.]", '{"a":1]', '{,"a":1}'])(
  "%s is refused",
  (text) => expect(() => scanned(text)).toThrow("unexpected character"),
);
