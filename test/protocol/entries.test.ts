import { AjvJsonSchemaValidator as Ajv2 } from "@modelcontextprotocol/client/validators/ajv";
import { AjvJsonSchemaValidator as Ajv1 } from "@modelcontextprotocol/sdk/validation/ajv";
import fc from "fast-check";
import { expect, test, vi } from "vitest";
import { readEntry } from "../../src/protocol/entries/entry.ts";
import { SchemaIds } from "../../src/protocol/entries/schema-ids.ts";
import { decode, encode } from "../../src/protocol/json.ts";
import { pinnedForm } from "../../src/supervisor/catalog/pins/definition.ts";

const OBJECT = { type: "object" };
const read = (members, kind = "tools") => readEntry(kind, encode({ name: "t", ...members }), false);
const withOutput = (schema) => read({ inputSchema: OBJECT, outputSchema: { ...OBJECT, ...schema } });

test.each([
  [{}, {}],
  [{ inputSchema: null, outputSchema: [], title: null, icons: null }, {}],
  [
    { inputSchema: [], annotations: [], _meta: [], execution: [], icons: {} },
    { annotations: {}, _meta: {}, execution: {}, icons: [] },
  ],
  [{ annotations: { title: null, readOnlyHint: true } }, { annotations: { readOnlyHint: true } }],
  [{ inputSchema: { type: null, properties: null, required: null } }, {}],
  [{ inputSchema: { properties: [], required: {} } }, { inputSchema: { ...OBJECT, properties: {}, required: [] } }],
  [{ inputSchema: { required: { 0: "a", 2: "b" } } }, { inputSchema: { ...OBJECT, required: ["a", "b"] } }],
  [
    {
      outputSchema: { properties: { a: [], enum: { anyOf: [{ properties: [], items: [], enum: null }] } }, $defs: [] },
    },
    { outputSchema: { properties: { a: {}, enum: { anyOf: [{ properties: {}, items: {} }] } }, $defs: {} } },
  ],
])("empty values in %j are read as empty, without a report", (given, expected) => {
  const { json, problem } = read(given);
  expect(decode(json)).toEqual({ name: "t", inputSchema: OBJECT, ...expected });
  expect(problem).toBeUndefined();
});

test("a repair changes no other bytes, no data and no pin", () => {
  const data = `{"default":{"properties":[]},"const":null,"enum":[{"items":[]},null],"examples":[[]],"maximum":18446744073709551615}`;
  const tool = (empty) =>
    `{"name":"t","inputSchema":{"type":"object","properties":{"b":${data},"1":{"properties":${empty}},"__proto__":${empty}}}}`;
  const entry = readEntry("tools", tool("[]"), false);
  expect(entry.json).toBe(tool("{}"));
  expect(pinnedForm(entry.original)).toBe(tool("[]"));
  const spaced = tool("{ }").replaceAll(":", " : ");
  expect(readEntry("tools", spaced, false).json).toBe(spaced);
  expect(pinnedForm('{"name":"t","title":null,"inputSchema":{}}')).toBe('{"name":"t","inputSchema":{"type":"object"}}');
});

test.each([
  {
    $schema: "http://json-schema.org/draft-07/schema#",
    properties: { a: { items: [{}, true] }, id: { format: "date" } },
  },
  {
    properties: { a: { $ref: "#/$defs/a~1b%20c" }, b: { $ref: "#" } },
    $defs: { "a/b c": {}, unused: { $ref: "#/no" } },
  },
  { $defs: { node: { properties: { next: { $ref: "#/$defs/node" } } } }, $ref: "#/$defs/node" },
  {
    $id: "https://a.test/x",
    properties: { a: { $id: "y" }, b: { $ref: "y" }, c: { $ref: "#z" }, d: { $anchor: "z" } },
  },
  {
    $id: "urn:a:b",
    properties: { a: { type: "string", nullable: true, pattern: "^\\p{L}" }, b: { $ref: "#/properties/a" } },
  },
])("an outputSchema that compiles is kept: %j", (schema) => {
  const { json, original, problem } = withOutput(schema);
  for (const Ajv of [Ajv1, Ajv2]) new Ajv().getValidator(decode(json).outputSchema);
  expect([json, problem]).toEqual([original, undefined]);
});

test("every outputSchema that is handed on compiles in both SDKs, beside the others of its listing", () => {
  vi.spyOn(console, "warn").mockImplementation(() => {});
  const from = fc.constantFrom;
  const { schema } = fc.letrec((tie) => {
    const inner = fc.oneof({ maxDepth: 3, depthIdentifier: "schema" }, from({}, true, [], null, "text"), tie("schema"));
    const map = fc.dictionary(from("a", "b", "("), inner, { maxKeys: 2, noNullPrototype: true });
    const member = fc.oneof(
      fc.tuple(from("properties", "$defs", "patternProperties", "dependencies", "dependentSchemas"), map),
      fc.tuple(from("items", "not", "if", "then", "additionalProperties", "x-other"), inner),
      fc.tuple(from("anyOf", "allOf", "items", "prefixItems"), fc.array(inner, { maxLength: 2 })),
      fc.tuple(from("$ref", "$dynamicRef"), from("#", "#/$defs/a", "#/properties/b", "#/x-other", "#a", "a", "#/%")),
      fc.tuple(
        from("$id", "$anchor", "$dynamicAnchor"),
        from("a", "b", "#a", "", "https://a.test/a", "urn:a", "urn:a:b"),
      ),
      fc.tuple(from("type"), from("string", "any", ["null", "string"], [], 1)),
      fc.tuple(from("$schema"), from("http://json-schema.org/draft-07/schema#", "http://json-schema.org/schema", 1)),
      fc.tuple(
        from("pattern", "enum", "required", "nullable", "minimum", "format", "formatMinimum", "id", "uniqueItems"),
        from("date", "\\-", [], ["a"], true, false, 1, {}),
      ),
    );
    return { schema: fc.array(member, { maxLength: 3 }).map(Object.fromEntries) };
  });
  fc.assert(
    fc.property(fc.array(schema, { minLength: 6, maxLength: 6 }), (schemas) => {
      const ids = new SchemaIds();
      const kept = schemas.flatMap((each) => decode(ids.claim(withOutput(each)).json).outputSchema ?? []);
      for (const validator of [new Ajv1(), new Ajv2()]) for (const each of kept) validator.getValidator(each);
    }),
    { numRuns: 50, seed: 1 },
  );
});
