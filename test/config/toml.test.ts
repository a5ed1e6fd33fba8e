import { expect, test } from "vitest";
import { parseToml } from "../../src/config/syntax/toml.ts";

test("tables, arrays of tables, dotted keys and long integers are read", () => {
  const text = "id = 9223372036854775807\na.b = [1, [], { c = {} }]\n[[d]]\n[[d]]\ne = true\n[d.f]\n[empty]";
  const { value, locate } = parseToml("c.toml", text);
  expect(value).toEqual({
    id: 9223372036854775807n,
    a: { b: [1, [], { c: {} }] },
    d: [{}, { e: true, f: {} }],
    empty: {},
  });
  expect(locate(["d", 1, "e"])).toBe("c.toml:5: d[1].e");
});

test("__proto__ is a key like any other", () => {
  const { value } = parseToml("c.toml", "[__proto__]\npolluted = 1\n[constructor.prototype]\npolluted = 2");
  expect(JSON.stringify(value)).toBe('{"__proto__":{"polluted":1},"constructor":{"prototype":{"polluted":2}}}');
  expect({}).not.toHaveProperty("polluted");
});

test("an error in a list of several lines names the list", () => {
  expect(() => parseToml("c.toml", '[a]\nargs = [\n  "x"\n  "y"\n]')).toThrow(/c\.toml:4: .* near a\.args$/);
});
