import { expect, test } from "vitest";
import { nearNames } from "../../src/cli/suggest.ts";
import { readPair, typedArguments } from "../../src/cli/tools/arguments.ts";
import { resultText } from "../../src/cli/tools/result.ts";
import { typeText } from "../../src/cli/tools/signature.ts";
import { truncate, widthOf } from "../../src/cli/view/width.ts";
import { EMPTY_OBJECT, encode, textOf } from "../../src/protocol/json.ts";

const schema = {
  type: "object",
  properties: {
    text: { type: "string" },
    id: { type: "integer" },
    dry_run: { type: "boolean" },
    mode: { $ref: "#/$defs/mode" },
    limit: { anyOf: [{ type: "number" }, { type: "null" }] },
    tags: { type: "array", items: { type: "string" } },
    tree: { $ref: "#/$defs/tree" },
    loop: { $ref: "#/properties/loop" },
  },
  $defs: { mode: { enum: ["1", "fast"] }, tree: { properties: { children: { items: { $ref: "#/$defs/tree" } } } } },
};
const tool = { name: "t", description: "", schema, annotations: {}, json: EMPTY_OBJECT };
const typed = (...words: string[]) => textOf(typedArguments(words.map(readPair), tool));

test.each([
  [["text=007"], '{"text":"007"}'],
  [["text=true", "dry_run=true"], '{"text":"true","dry_run":true}'],
  [['text="é"=1'], '{"text":"\\"é\\"=1"}'],
  [["text="], '{"text":""}'],
  [["text:=null"], '{"text":null}'],
  [["id=18446744073709551615"], '{"id":18446744073709551615}'],
  [["mode=1"], '{"mode":"1"}'],
  [["limit=null"], '{"limit":null}'],
  [["tags=1"], '{"tags":["1"]}'],
  [["tags=a", "tags=b"], '{"tags":["a","b"]}'],
  [['tags=["a"]'], '{"tags":["a"]}'],
  [['tree={"children":[]}', "loop=x"], '{"tree":{"children":[]},"loop":"x"}'],
])("%j is sent as %s", (words, json) => expect(typed(...words)).toBe(json));

test.each([
  [["id=1.5"], '"id" must be of type integer'],
  [["dry_run=yes"], '"dry_run" must be of type boolean'],
  [["mode=slow"], '"mode" must be of type "1" | "fast"'],
  [["tags=[a,b]"], '"tags" must be of type string[]'],
  [["id=1", "id=2"], "more than once"],
  [["dryRun=true"], 'takes no "dryRun"'],
  [["text=a", "hunter2"], "Argument 2 is not key=value"],
])("%j is refused", (words, message) => expect(() => typed(...words)).toThrow(message));

test("a missing argument is named", () => {
  expect(() => typedArguments([], { ...tool, schema: { ...schema, required: ["id"] } })).toThrow('t needs "id"');
});

test("types read as in TypeScript, and a recursive one ends", () => {
  expect(typeText({ items: schema.properties.limit }, schema)).toBe("(number | null)[]");
  expect(typeText(schema.properties.tree, schema)).toBe("{ children?: { children?: object[] }[] }");
});

test("a result keeps its text, loses what a terminal would obey, and names the rest", () => {
  const content = [
    { type: "text", text: "a\r\nb\x1b[2J\n" },
    { type: "image", mimeType: "image/png", data: "AAAA" },
  ];
  expect(resultText(encode({ content }))).toBe("a\r\nb\n[image: image/png, 3B, in --json]");
  expect(resultText(encode({ content: [], structuredContent: { a: 1 } }))).toBe('{"a":1}');
});

test("near names are typos, other spellings and parts", () => {
  const names = ["list_issues", "read_file", "read_text_file"];
  const near = ["listIssues", "raed_file", "text", "zap"].map((written) => nearNames(written, names));
  expect(near).toEqual([["list_issues"], ["read_file"], ["read_text_file"], []]);
});

test("widths count columns", () => {
  expect(["日本語", "e\u0301", "❤️", "👩‍💻", "ｶﾅ", "\x1b[31mab\x1b[0m"].map(widthOf)).toEqual([6, 1, 2, 2, 2, 2]);
  expect(truncate("\x1b[1m日本語です\x1b[22m", 6)).toBe("\x1b[1m日本…\x1b[22m");
});
