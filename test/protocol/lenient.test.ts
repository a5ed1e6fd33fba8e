// What other languages write, and what upkeep hands on. The TypeScript SDK's schemas are the strictest.

import { expect, test } from "vitest";
import { decode } from "../../src/protocol/json.ts";
import { readClientInput, repairAnswer } from "../../src/protocol/message.ts";
import { readServerOutput } from "../../src/protocol/server-output.ts";

const sdk = await import("@modelcontextprotocol/sdk/types.js");

const read = (bytes) => readServerOutput(bytes).messages[0];
const answerTo = (method, members, isModern = false) =>
  repairAnswer(method, read(`{"jsonrpc":"2.0","id":1,${members}}`), isModern);

test.each([
  ['{"id":1,"result":{}}', "response"],
  ['{"jsonrpc":2.0,"id":1,"result":[]}', "response"],
  ['{"jsonrpc":"1.0","id":1,"method":null,"params":null,"result":null,"error":null}', "response"],
  ['{"jsonrpc":"2.0","id":1,"method":"","result":{},"error":{"code":0,"message":""}}', "response"],
  ['{"id":1,"method":"ping","params":[ ]}', "request"],
  ['{"id":1,"method":"roots\\/list"}', "request"],
  ['{"jsonrpc":"2.0","id":null,"method":"notifications/initialized","params":null}', "notification"],
])("%s is a %s, from either side", (bytes, kind) => {
  for (const message of [read(bytes), readClientInput(bytes).messages[0]]) {
    expect(message.kind).toBe(kind);
    expect((message.result ?? message.params).json).toBe("{}");
  }
});

test.each([
  '{"id":1,"result":{},"level":"debug"}',
  '{"id":1,"result":"logged in"}',
  '{"id":1,"method":"GET"}',
  '{"error":{"code":401,"message":"no"}}',
  'debug: {"id":1,"result":{}}',
])("%s is no message", (bytes) => {
  expect(readServerOutput(bytes)).toEqual({ messages: [], noise: bytes });
});

test.each([
  ["ping", "EmptyResult", '{"_meta":[]}', "{}"],
  ["tools/call", "CallToolResult", "null", '{"content":[]}'],
  ["tools/list", "ListToolsResult", "[]", '{"tools":[]}'],
  [
    "tools/call",
    "CallToolResult",
    '{"content":null,"structuredContent":[],"isError":null,"_meta":null}',
    '{"content":[],"structuredContent":{}}',
  ],
  [
    "tools/call",
    "CallToolResult",
    '{"content":[{"type":"text","text":"null","annotations":null,"_meta":[]}],"structuredContent":null}',
    '{"content":[{"type":"text","text":"null","_meta":{}}]}',
  ],
  ["resources/read", "ReadResourceResult", '{"contents":null}', '{"contents":[]}'],
  [
    "resources/read",
    "ReadResourceResult",
    '{"contents":[{"uri":"a:b","text":null,"blob":"","mimeType":null}]}',
    '{"contents":[{"uri":"a:b","blob":""}]}',
  ],
  ["prompts/get", "GetPromptResult", '{"description":null,"messages":null}', '{"messages":[]}'],
  [
    "completion/complete",
    "CompleteResult",
    '{"completion":{"values":null,"total":null}}',
    '{"completion":{"values":[]}}',
  ],
  ["roots/list", "ListRootsResult", '{"roots":null}', '{"roots":[]}'],
  ["elicitation/create", "ElicitResult", '{"action":"accept","content":[]}', '{"action":"accept","content":{}}'],
  ["elicitation/create", "ElicitResult", '{"action":"decline","content":null}', '{"action":"decline"}'],
  [
    "initialize",
    "InitializeResult",
    '{"protocolVersion":"1","capabilities":{"tools":[],"prompts":null,"resources":{"subscribe":null},"extensions":{"a":{"b":[]}}},"serverInfo":{"name":"s","version":null,"title":null}}',
    '{"protocolVersion":"1","capabilities":{"tools":{},"resources":{},"extensions":{"a":{"b":[]}}},"serverInfo":{"name":"s","version":""}}',
  ],
])("the result of %s becomes a valid %s: %s", (method, schema, given, expected) => {
  const { json } = answerTo(method, `"result":${given}`).result;
  expect(json).toBe(expected);
  expect(sdk[`${schema}Schema`].safeParse(decode(json)).error).toBeUndefined();
});

test.each([
  ["tools/call", '{"name":"a","arguments":[],"_meta":{"progressToken":null}}', '{"name":"a","arguments":{}}'],
  ["prompts/get", '{"name":"a","arguments":null,"_meta":[]}', '{"name":"a","arguments":{}}'],
  ["initialize", '{"capabilities":null,"clientInfo":[]}', '{"capabilities":{}}'],
  [
    "initialize",
    '{"capabilities":{"roots":[],"sampling":null,"elicitation":{"form":[]}}}',
    '{"capabilities":{"roots":{},"elicitation":{"form":{}}}}',
  ],
  [
    "tools/list",
    '{"cursor":null,"_meta":{"io.modelcontextprotocol/clientCapabilities":[]}}',
    '{"_meta":{"io.modelcontextprotocol/clientCapabilities":{}}}',
  ],
  [
    "elicitation/create",
    '{"requestedSchema":{"properties":[],"required":[]}}',
    '{"requestedSchema":{"properties":{},"required":[]}}',
  ],
  ["sampling/createMessage", '{"messages":null,"metadata":[],"tools":null}', '{"messages":[],"metadata":{}}'],
  [
    "tools/call",
    '{"inputResponses":{"a":{"action":"accept","content":null},"b":{"roots":null}}}',
    '{"inputResponses":{"a":{"action":"accept","content":{}},"b":{"roots":[]}}}',
  ],
])("the params of %s are repaired: %s", (method, given, expected) => {
  expect(read(`{"jsonrpc":"2.0","id":1,"method":"${method}","params":${given}}`).params.json).toBe(expected);
});

test("the requests in a modern result are repaired", () => {
  const asking = (properties) =>
    `{"inputRequests":{"a":{"method":"elicitation/create","params":{"requestedSchema":{"properties":${properties}}}}}}`;
  expect(answerTo("tools/call", `"result":${asking("[]")}`, true).result.json).toBe(asking("{}"));
});

test.each([
  ["tools/call", '{ "content": [ ], "structuredContent": { "a": null, "b": [], "n": 9007199254740993 } }', false],
  ["tools/call", '{ "content": [], "structuredContent": [], "_meta": { "x": null } }', true],
  ["tools/call", '{ "task": { "taskId": "t", "ttl": null } }', false],
  ["elicitation/create", '{ "action": "accept", "content": { "colours": [] } }', false],
  ["acme/own", '{ "content": null, "constructor": [] }', false],
])("a well-formed result of %s keeps its bytes: %s", (method, result, isModern) => {
  expect(answerTo(method, `"result":${result}`, isModern).result.json).toBe(result);
});

test.each([
  ['"boom"', { code: -32603, message: "boom" }],
  ['{"code":"-32601","message":"no"}', { code: -32601, message: "no" }],
  ['{"code":5.0,"data":1}', { code: 5, data: 1, message: '{"code":5.0,"data":1}' }],
  ["{}", { code: -32603, message: "{}" }],
])("the error %s gets a code and a message", (error, expected) => {
  expect(decode(answerTo("ping", `"result":null,"error":${error}`).error)).toEqual(expected);
});
