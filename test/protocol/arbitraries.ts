// JSON as text, in every spelling that JSON.stringify would never choose.
import fc from "fast-check";
import { bytesOf } from "../../src/protocol/json.ts";

export const toBytes = (text: string): string => bytesOf(Buffer.from(text));

export const space = fc.constantFrom("", "", "", " ", "\t", "\r", "\n", " \r\n ");
const padded = (text: fc.Arbitrary<string>) => fc.tuple(space, text, space).map((parts) => parts.join(""));

const escaped = (character: string) =>
  character
    .split("")
    .map((unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`)
    .join("");

/** A string literal for `value`, with some of its characters needlessly escaped. */
export function spelled(value: string): fc.Arbitrary<string> {
  const characters = [...value];
  return fc.array(fc.nat(characters.length * 2), { maxLength: 3 }).map((picked) => {
    const parts = characters.map((one, at) => (picked.includes(at) ? escaped(one) : JSON.stringify(one).slice(1, -1)));
    return `"${parts.join("")}"`;
  });
}

const character = fc.constantFrom(...'ab "\\/\n\0{}[],:é€😀\u2028\x7f', "\ud800");
export const anyText = fc.oneof(
  fc.string({ unit: character, maxLength: 6 }),
  // Around the length at which the scanner changes its method.
  fc.tuple(fc.integer({ min: 44, max: 52 }), character).map(([length, last]) => "x".repeat(length) + last),
);

const scalar = fc.oneof(
  fc.constantFrom("true", "false", "null", "-0", "1.50", "1E+2", "2e-400", "18446744073709551615", '"\\/\\u00E9"'),
  fc.integer().map(String),
  anyText.chain(spelled),
);

/** An object with these members, in any order. */
export function objectOf(members: Record<string, fc.Arbitrary<string>>): fc.Arbitrary<string> {
  const texts = Object.entries(members).map(([key, value]) =>
    fc.tuple(padded(spelled(key)), padded(value)).map((pair) => pair.join(":")),
  );
  return fc
    .tuple(...texts)
    .chain((all) => fc.shuffledSubarray(all, { minLength: all.length }))
    .chain((all) => space.map((end) => `{${all.join(",")}${end}}`));
}

export const anyKey = fc.oneof(fc.constantFrom("id", "name", "result", "jsonrpc", "__proto__"), anyText);

const objectWith = (value: fc.Arbitrary<string>, known: Record<string, fc.Arbitrary<string>> = {}) =>
  fc
    .array(anyKey, { maxLength: 3 })
    .chain((keys) => objectOf({ ...Object.fromEntries(keys.map((key) => [key, value])), ...known }));

export const arrayOf = (item: fc.Arbitrary<string>, minLength = 0) =>
  fc
    .tuple(fc.array(padded(item), { minLength, maxLength: 3 }), space)
    .map(([items, end]) => `[${items.join(",")}${end}]`);

const nested = (depth: number): fc.Arbitrary<string> => {
  if (depth === 0) return scalar;
  const inner = nested(depth - 1);
  return fc.oneof(scalar, arrayOf(inner), objectWith(inner));
};

export const anyValue = nested(3);
export const anyBody = fc.oneof(objectWith(anyValue), objectWith(anyValue, { _meta: objectWith(anyValue) }));

const jsonrpc = spelled("2.0");
const method = anyText.chain(spelled);
const id = fc.oneof(fc.integer().map(String), anyText.chain(spelled));

export const anyResponse = fc.oneof(
  objectOf({ jsonrpc, id, result: anyBody }),
  objectOf({ jsonrpc, id, error: anyBody }),
);

export const anyMessage = fc.oneof(
  objectOf({ jsonrpc, id, method, params: anyBody }),
  objectOf({ jsonrpc, method, params: anyBody, extra: anyValue }),
  objectOf({ jsonrpc, id, method }),
  anyResponse,
);

/** After up to three small edits, most of which break it. */
export function mutated(text: fc.Arbitrary<string>): fc.Arbitrary<string> {
  const insertion = fc.constantFrom("", ...'"\\{}[],:0-+.eEu \n\t\0\x1f\v\xa0\ufeff', "true", "NaN");
  const edit = fc.tuple(fc.nat(), fc.nat(2), insertion);
  return fc.tuple(text, fc.array(edit, { maxLength: 3 })).map(([original, edits]) =>
    edits.reduce((current, [seed, removed, inserted]) => {
      const at = seed % (current.length + 1);
      return current.slice(0, at) + inserted + current.slice(at + removed);
    }, original),
  );
}
