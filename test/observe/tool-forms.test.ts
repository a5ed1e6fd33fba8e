import { expect, test } from "vitest";
import { spannedLinesOf } from "../../web/server/approval/spans.ts";
import { formsOf } from "../../web/server/tools/fields.ts";

const TEXT = { type: "string" };
const needing = (name: string, schema: object = TEXT) => ({ properties: { [name]: schema }, required: [name] });
const many = (count: number, make: (index: number) => unknown) => Array.from({ length: count }, (_, at) => make(at));

const outline = (schema: object) =>
  formsOf({ type: "object", ...schema }).map(({ fields }) =>
    fields.map(({ name, kind, isRequired }) => `${name}${isRequired ? "" : "?"}: ${kind}`).join(", "),
  );

test.each([
  ["allOf", { allOf: [needing("a"), needing("b", { type: "integer" })] }, ["a: text, b: number"]],
  ["$ref beside properties", { ...needing("a"), $ref: "#/$defs/b", $defs: { b: needing("b") } }, ["a: text, b: text"]],
  [
    "oneOf",
    { properties: { c: TEXT }, oneOf: [needing("a"), needing("b")] },
    ["a: text, c?: text", "b: text, c?: text"],
  ],
  [
    "anyOf that only requires",
    { properties: { a: TEXT, b: TEXT }, anyOf: [{ required: ["a"] }, { required: ["b"] }, { type: "null" }] },
    ["a: text, b?: text", "b: text, a?: text"],
  ],
  [
    "oneOf within allOf",
    { allOf: [needing("a"), { oneOf: [needing("b"), needing("c")] }] },
    ["a: text, b: text", "a: text, c: text"],
  ],
  ["allOf in a property", needing("a", { allOf: [TEXT, { minLength: 1 }] }), ["a: text"]],
  ["a property in two parts", { allOf: [needing("a"), needing("a", { maxLength: 9 })] }, ["a: text"]],
  ["a name that is only required", { required: ["a"], additionalProperties: TEXT }, ["a: text"]],
  ["a cycle", { ...needing("a"), allOf: [{ $ref: "#" }, { $ref: "#" }] }, ["a: text"]],
  ["more choices than a list holds", needing("a", { enum: many(600, String) }), ["a: text"]],
])("the form for a schema with %s", (_, schema, expected) => {
  expect(outline(schema)).toEqual(expected);
});

test("a form says when the tool takes more than it has fields for", () => {
  const takesMore = (schema: object) => formsOf({ type: "object", ...schema })[0].takesMore;
  const wide = { properties: Object.fromEntries(many(101, (at) => [`p${at}`, TEXT])) };
  const open = [{}, { $ref: "https://example.com/x" }, { ...needing("a"), patternProperties: { x: TEXT } }, wide];
  expect(open.map(takesMore)).toEqual([true, true, true, true]);
  expect([{ properties: {} }, { additionalProperties: false }].map(takesMore)).toEqual([false, false]);
});

test("forms are named by what tells them apart, and their number is bounded", () => {
  const titles = (oneOf: unknown[]) => formsOf({ title: "Input", oneOf }).map(({ title }) => title);
  expect(titles([{ title: "By id" }, { title: "By name" }])).toEqual(["By id", "By name"]);
  expect(titles([needing("id"), needing("name")])).toEqual(["id", "name"]);
  expect(titles([needing("id"), needing("id")])).toEqual(["Option 1", "Option 2"]);
  const choice = (at: number) => ({ oneOf: [needing(`a${at}`), needing(`b${at}`)] });
  expect(formsOf({ allOf: many(60, choice) })).toHaveLength(100);
});

test.each([
  ["a letter", "send it to bank.com", "send it to bonk.com", ["a", "o"]],
  ["an added space", "rm -rf /tmp", "rm -rf / tmp", [" "]],
  ["a character beyond 16 bits", "ok 😀", "ok 😁", ["😀", "😁"]],
  [
    "words on two lines",
    "reads files\nof yours",
    "uploads files\nof anybody",
    ["reads", "yours", "uploads", "anybody"],
  ],
])("a change of %s is marked, and no text is lost", (_, before, after, expected) => {
  const lines = spannedLinesOf({ tool: "t", before, after });
  const spans = lines.flatMap((line) => line.spans);
  expect(spans.filter(({ isChanged }) => isChanged).map(({ text }) => text)).toEqual(expected);
  expect(lines.map(({ text }) => text).join("\n")).toBe(`${before}\n${after}`);
});
