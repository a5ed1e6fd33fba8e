import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { ConfigText } from "../../src/adopt/text/config-text.ts";
import type { Syntax } from "../../src/config/syntax/document.ts";

const PATH = ["servers", "a"];
const ATTACH = { command: "C:\\node.exe", args: ["attach", "a"], keep: true };

const LAYOUTS: [string, Syntax, string][] = [
  ["minified JSON", "jsonc", '{"servers":{"a":{"keep":true,"url":"u","headers":{"k":"v"}}}}'],
  [
    "JSON with tabs and comments everywhere",
    "jsonc",
    '{\n\t"servers": {\n\t\t"a": {\n\t\t\t"keep": true, // c1, c\n\t\t\t"command": /* c2 */ "x",\n\t\t\t"args": [\n\t\t\t\t"-y" // c3\n\t\t\t] /* c4, */ ,\n\t\t\t// c5\n\t\t\t"env": {\n\t\t\t\t"K": "v" // c6\n\t\t\t} // c7\n\t\t}\n\t}\n}\n',
  ],
  ["JSON with keys given twice", "jsonc", '{"servers": {"a": {}, "a": {"url": "1", "keep": true, "url": "2",}}}'],
  [
    "TOML with subtables before and after",
    "toml",
    '[servers.a.env] # c1\nK = "v" # c2\n\n[servers.b]\nx = 1\n\n[servers.a]\ncommand = """\nx"""\nkeep = true\n\n[servers.a.headers]\n# c3\nk = "v"',
  ],
  [
    "TOML with dotted keys",
    "toml",
    '[servers]\na.url = "u" # c1\nb.x = 1\na.env.K = "1"\na.env.L = "2"\na.keep = true\n',
  ],
  ["TOML in braces", "toml", '[servers]\n"a" = { keep = true, url = "u", env = { K = "v" } } # c1\n'],
  [
    "YAML in blocks",
    "yaml",
    "servers:\n  a:\n    command: x # c1\n    args:\n    - one # c2\n    # c3\n    - |\n      # text\n    # c4\n    cwd:\n    keep: true\n    env:\n      K: v # c5\n  # c6\n  b: {}\n",
  ],
  ["YAML in braces", "yaml", "servers:\n  a: {url: u, keep: true, headers: {k: v}} # c1\n"],
];

describe.each(["\n", "\r\n"])("with %j line ends", (lineEnd) => {
  test.each(LAYOUTS)("%s keeps its comments, and is restored exactly", (_, syntax, layout) => {
    const text = layout.replaceAll("\n", lineEnd);
    const config = new ConfigText("file", syntax, text);
    const original = config.at(PATH) as Record<string, unknown>;
    const undo = config.set(PATH, ATTACH);
    expect(config.at(PATH)).toEqual(ATTACH);
    expect(config.text.match(/\bc\d/g)?.sort()).toEqual(text.match(/\bc\d/g)?.sort());
    expect(config.text.replaceAll(lineEnd, "")).not.toMatch(/[\r\n]/);
    config.restore(PATH, original, undo);
    expect(config.text).toBe(text);
  });
});

test("new keys are laid out as their neighbours are", () => {
  const config = new ConfigText("file", "jsonc", '{\n\t"servers": {\n\t\t"b": {} // last\n\t}\n}\n');
  config.set(["servers"], { b: {}, a: { args: ["x"] } });
  expect(config.text).toBe('{\n\t"servers": {\n\t\t"b": {}, // last\n\t\t"a": {\n\t\t\t"args": ["x"]\n\t\t}\n\t}\n}\n');
});

test.each([
  ["a line for each item", (args: string[]) => JSON.stringify({ servers: { a: { args } } }, null, 2)],
  [
    "tabs and CRLF",
    (args: string[]) => JSON.stringify({ servers: { a: { args } } }, null, "\t").replaceAll("\n", "\r\n"),
  ],
  ["one line", (args: string[]) => `{"servers": {"a": {\n  "args": ["${args.join('", "')}"]\n}}}`],
])("a JSON list with %s keeps that layout when its items change", (_, layout) => {
  const config = new ConfigText("file", "jsonc", layout(["x"]));
  for (const args of [["wrap", "--", "x"], ["x"]]) {
    config.set(PATH, { args });
    expect(config.text).toBe(layout(args));
  }
});

test("an edit that would change another entry through an alias is refused", () => {
  const text = "servers:\n  a: &shared\n    command: x\n  b: *shared\n";
  const config = new ConfigText("file", "yaml", text);
  expect(() => config.set(PATH, ATTACH)).toThrow(/servers\.a can't be edited/);
  expect(config.text).toBe(text);
});

test("any change to strict JSON gives strict JSON, and can be undone", () => {
  const fields = fc.dictionary(fc.constantFrom("a", "b", "c", "__proto__", "é\n"), fc.jsonValue({ maxDepth: 2 }));
  fc.assert(
    fc.property(fields, fields, fc.constantFrom("", "  ", "\t"), (before, after, indent) => {
      const text = JSON.stringify({ servers: { a: before } }, null, indent);
      const config = new ConfigText("file", "jsonc", text);
      const undo = config.set(PATH, after);
      expect(JSON.parse(config.text)).toEqual(JSON.parse(JSON.stringify({ servers: { a: after } })));
      config.restore(PATH, before, undo);
      expect(config.text).toBe(text);
    }),
    { numRuns: 300 },
  );
});
