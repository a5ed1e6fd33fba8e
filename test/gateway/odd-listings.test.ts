import { expect, test } from "vitest";
import { CLIENTS, connect } from "./clients.ts";
import { puppet, start, tool } from "./harness.ts";

const output = (schema, more) => ({ outputSchema: { type: "object", properties: { a: schema }, ...more } });
const ODD_TOOLS = Object.entries({
  dangling: output({ $ref: "#/$defs/none" }),
  remote: output({ $ref: "https://schemas.test/a" }),
  loop: output({ $ref: "#/properties/a" }),
  anchor: output({ $ref: "#first", prefixItems: [{ $anchor: "first" }] }),
  pattern: output({ pattern: "(?P<a>x)" }),
  type: output({ type: "any" }),
  dialect: output({}, { $schema: "http://json-schema.org/draft-04/schema#" }),
  property: { inputSchema: { type: ["object", "null"], properties: { a: true, b: "string" }, required: ["a", 1] } },
  icons: { icons: [{ src: "data:,", sizes: "48x48", theme: "blue" }, {}] },
  hints: { annotations: { readOnlyHint: "yes" }, execution: { taskSupport: true }, description: 7 },
  cut: { description: "\ud83d" },
}).map(([name, members]) => tool(name, members));

test.each(CLIENTS)("odd entries cost a %s client nothing, and each is reported", async (kind) => {
  const odd = puppet({
    tools: [...ODD_TOOLS, { name: "php", inputSchema: { type: "object", properties: [] } }],
    prompts: [{ name: "p", arguments: [{ name: "a", required: "yes", description: null }, "b"] }],
    resources: [{ uri: "readme.md", size: 1.5, annotations: { priority: 2, lastModified: "2025-02-30T00:00:00Z" } }],
    resourceTemplates: [{ uriTemplate: "a://{b}", name: "t", annotations: { audience: ["robot"] }, _meta: [] }],
  });
  const upkeep = await start({ odd });
  for (const [endpoint, prefix] of [
    [upkeep.http(), "odd__"],
    [upkeep.http("odd"), ""],
  ]) {
    const { sdk, toolNames, call } = await connect(kind, endpoint);
    expect(await toolNames()).toHaveLength(ODD_TOOLS.length + 1);
    expect((await call(`${prefix}dangling`)).tool).toBe("dangling");
    expect((await sdk.listPrompts()).prompts[0].arguments).toEqual([{ name: "a" }]);
    expect((await sdk.listResourceTemplates()).resourceTemplates).toHaveLength(1);
    const [{ uri }] = (await sdk.listResources()).resources;
    expect(uri).toBe(prefix ? "mcp://upkeep--odd/readme.md" : "readme.md");
    expect((await sdk.readResource({ uri })).contents[0].text).toBe("puppet readme.md");
  }
  const reported = upkeep.status("odd").catalog.problems.map((problem) => problem.split('"')[1]);
  expect(reported.sort()).toEqual([...ODD_TOOLS.map(({ name }) => name), "p", "readme.md", "a://{b}"].sort());
});

test("tools that share an $id, in one server or two, are each checked against their own schema", async () => {
  const typed = (name, type) => tool(name, output({ type }, { $id: "Result" }));
  const upkeep = await start({
    a: puppet({ tools: [typed("string", "string"), typed("same", "string"), typed("number", "number")] }),
    b: puppet({ tools: [tool("inner", output({ $id: "Result", type: "boolean" }))] }),
  });
  const { toolNames, callTool } = await connect("v1", upkeep.http());
  expect(await toolNames()).toHaveLength(4);
  const returning = (name, a) => callTool({ name, arguments: { result: { content: [], structuredContent: { a } } } });
  await Promise.all([returning("a__string", "x"), returning("a__number", 1), returning("b__inner", true)]);
  await expect(returning("b__inner", "x")).rejects.toThrow("must be boolean");
  expect(upkeep.status("a").catalog.problems).toEqual([expect.stringMatching(/"number".*same \$id/)]);
  expect(upkeep.status("b").catalog.problems).toEqual([expect.stringMatching(/merged.*"inner".*same \$id/)]);
});
