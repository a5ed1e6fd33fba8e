import { describe, expect, test } from "vitest";
import { Body } from "../../src/protocol/body.ts";
import { MAX_DEPTH } from "../../src/protocol/grammar.ts";
import { bytesOf, decode, encode, type Json, textOf } from "../../src/protocol/json.ts";
import { ErrorCode, MAX_BATCH, readClientInput } from "../../src/protocol/message.ts";
import { MAX_MEMBERS } from "../../src/protocol/scanner.ts";
import { readServerOutput, unreadableAnswerId } from "../../src/protocol/server-output.ts";

const call = (params: string) => `{"jsonrpc":"2.0","id":7,"method":"tools/call","params":${params}}`;
const REPLY = '{"jsonrpc":"2.0","id":1,"result":{}}';

test("invalid UTF-8 is replaced, and the rest is kept", () => {
  expect(textOf(bytesOf(Buffer.from([0xc3, 0xa9, 0xff, 0x41])))).toBe("é\ufffdA");
});

test("a splice keeps large numbers, key order and unknown fields", () => {
  const body = Body.parse(
    '{"z":18446744073709551615,"n\\u0061me":"a__b","1":{"b":1.0, "a":2},"_meta":{"x":1}}' as Json,
  );
  expect(body.with({ name: encode("b") }).withMeta({ progressToken: encode(3) }).json).toBe(
    '{"z":18446744073709551615,"name":"b","1":{"b":1.0, "a":2},"_meta":{"x":1,"progressToken":3}}',
  );
});

test.for([
  ["plain", "x".repeat(40_000_000)],
  ["all escapes", "\\n\\u00e9".repeat(2_000_000)],
])("a long string that is %s is read to its end, and a flaw there is found", ([, text]) => {
  const refusalOf = (end: string) => readClientInput(call(`{"a":"${text}${end}}`)).refusal;
  expect(refusalOf('"')).toBeUndefined();
  for (const end of ['\t"', '\\x"', '\\u00e"', '\\"']) expect(decode(refusalOf(end)).error.code).toBe(ErrorCode.parse);
});

describe("a client's input", () => {
  const manyKeys = Array.from({ length: MAX_MEMBERS / 100 }, (_, index) => `"${index}":0`).join();
  test.for([
    ["nothing", "", ErrorCode.parse, /ends too soon/],
    ["trailing text", `${call("{}")}x`, ErrorCode.parse, /unexpected character/],
    ["deep nesting", call(`{"a":${"[".repeat(100 * MAX_DEPTH)}`), ErrorCode.parse, /levels deep/],
    ["a huge batch", `[${Array(MAX_BATCH + 1).fill(REPLY)}]`, ErrorCode.parse, /items/],
    ["too many keys over a batch", `[${Array(100).fill(call(`{${manyKeys}}`))}]`, ErrorCode.parse, /keys/],
    ["an empty batch", "[]", ErrorCode.invalidRequest, /at least one/],
    [
      "a disguised second name",
      call('{"name":"a","n\\u0061me":"b"}'),
      ErrorCode.invalidRequest,
      /"name" appears twice/,
    ],
    ["params in a list", call("[1]"), ErrorCode.invalidRequest, /"params"/],
    ["a null id", '{"jsonrpc":"2.0","id":null,"method":"ping"}', ErrorCode.invalidRequest, /"id"/],
    ["no version, and a foreign key", '{"id":1,"method":"ping","level":30}', ErrorCode.invalidRequest, /"jsonrpc"/],
  ] as const)("is refused for %s", ([, bytes, code, message]) => {
    expect(decode(readClientInput(bytes).refusal)).toMatchObject({
      error: { code, message: expect.stringMatching(message) },
    });
  });

  test("may repeat a key inside its arguments, which upkeep never reads", () => {
    expect(readClientInput(call('{"arguments":{"a":1,"a":2}}')).refusal).toBeUndefined();
  });
});

describe("a server's output", () => {
  test.for([
    ["a banner", "Listening on stdio", 0, "Listening on stdio"],
    ["a JSON log line", '{"level":30,"id":1}', 0, '{"level":30,"id":1}'],
    ["a logged request", `got ${call("{}")}`, 0, `got ${call("{}")}`],
    ["a quoted answer", `sent ${REPLY} in 2ms`, 0, `sent ${REPLY} in 2ms`],
    ["a log prefix in brackets", `[info] ${REPLY}`, 1, "[info] "],
    ["text after an answer", `${REPLY}done`, 1, "done"],
    ["a null error beside a result", '{"jsonrpc":"2.0","id":1,"result":{},"error":null}', 1, ""],
  ] as const)("with %s", ([, bytes, count, noise]) => {
    expect(readServerOutput(bytes)).toMatchObject({ messages: { length: count }, noise });
  });

  test("an unreadable request from the server is nobody's answer", () => {
    expect(unreadableAnswerId('{"jsonrpc":"2.0","id":1,"method":"a","params":{"result"', "}}")).toBeUndefined();
  });

  test("yields a bounded number of messages from one line", () => {
    const batch = `[${Array(MAX_BATCH).fill(REPLY)}]`;
    expect(readServerOutput(REPLY.repeat(5_000)).messages.length).toBeLessThan(2_000);
    expect(readServerOutput(batch.repeat(100)).messages.length).toBeLessThan(MAX_MEMBERS / 2);
  });
});

// At this size, a quadratic reader would take hours.
test.for(["{}", "{ ", '{"id":', "[", "\\", "1", " "])("a megabyte of %j is read to its end", (unit) => {
  const run = unit.repeat(2 ** 20 / unit.length);
  for (const bytes of [run, `{"id":${run}`, `x{"id":"${run}`]) {
    expect(readServerOutput(bytes).messages).toEqual([]);
    expect(readClientInput(bytes).refusal).toBeDefined();
  }
});

test("millions of line breaks between tokens cost memory in proportion to their bytes", () => {
  const size = 2 ** 22;
  const peakKb = process.resourceUsage().maxRSS;
  const [message] = readServerOutput(call(`{"a":[${"\r".repeat(size)}]}`)).messages;
  expect(message?.kind === "request" && message.params.json === `{"a":[${" ".repeat(size)}]}`).toBe(true);
  expect((process.resourceUsage().maxRSS - peakKb) * 1_024).toBeLessThan(25 * size);
});
