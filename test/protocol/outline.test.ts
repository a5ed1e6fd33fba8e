// The plain scanner is the oracle. For a longer search: FUZZ_RUNS=100000 npx vitest run test/protocol/outline.test.ts
import fc from "fast-check";
import { expect, test, vi } from "vitest";
import { MAX_DEPTH } from "../../src/protocol/grammar.ts";
import { BYTES, decode, encode } from "../../src/protocol/json.ts";
import { LineSplitter } from "../../src/protocol/lines.ts";
import { readClientInput, readError, repairAnswer } from "../../src/protocol/message.ts";
import { OUTLINE_FROM_SIZE, Outline } from "../../src/protocol/outline.ts";
import { hasMoreValues, withinLimit } from "../../src/protocol/scanner.ts";
import { readServerOutput } from "../../src/protocol/server-output.ts";
import { BodyBuffer } from "../../src/transports/http/body-buffer.ts";
import { EventStream } from "../../src/transports/http/event-stream.ts";
import { anyMessage, arrayOf, mutated, toBytes } from "./arbitraries.ts";

const numRuns = Number(process.env.FUZZ_RUNS ?? 200);
vi.setConfig({ testTimeout: 30_000 + 100 * numRuns });

function* chunksOf(buffer, size) {
  for (let at = 0; at < buffer.length; at += size) yield buffer.subarray(at, at + size);
}

function outlined(bytes, chunkSize) {
  const buffer = Buffer.from(bytes, BYTES);
  const outline = new Outline([...chunksOf(buffer, chunkSize)], 1).end(buffer);
  return [buffer.toString(BYTES), outline];
}

const shown = ({ params, result, error, ...rest }) => {
  const body = params ?? result;
  return { ...rest, body: body?.json, empty: body?.keysWithEmptyValues, error: error && decode(error) };
};

test("an outline changes nothing that is read, however the text is chunked or damaged", () => {
  const sound = fc.oneof(anyMessage, arrayOf(anyMessage, 1));
  const texts = fc.oneof(sound.map(toBytes), mutated(sound).map(toBytes));
  fc.assert(
    fc.property(
      texts,
      fc.constantFrom("", "", "[info] ", 'said "{ '),
      fc.integer({ min: 1, max: 40 }),
      (text, log, size) => {
        const [bytes, outline] = outlined(log + text, size);
        expect(readClientInput(bytes, outline).messages?.map(shown)).toEqual(
          readClientInput(log + text).messages?.map(shown),
        );
        expect(readServerOutput(bytes, outline).messages.map(shown)).toEqual(
          readServerOutput(bytes).messages.map(shown),
        );
      },
    ),
    { numRuns },
  );
});

test.each([
  `${"[".repeat(MAX_DEPTH - 1)}${"]".repeat(MAX_DEPTH - 1)}`,
  `${"[".repeat(MAX_DEPTH - 1)}1${"]".repeat(MAX_DEPTH - 1)}`,
  `[${"1".repeat(3_000)}.5e3]`,
  `[${"1".repeat(3_000)}.]`,
])("the limits are the scanner's: %#", (value) => {
  const text = `{"jsonrpc":"2.0","id":1,"method":"m","params":{"a":${value}}}`;
  for (const size of [7, 1_500])
    expect(readClientInput(...outlined(text, size)).refusal).toBe(readClientInput(text).refusal);
});

const LARGE = `[${"1,".repeat(OUTLINE_FROM_SIZE / 2)}null]`;

test("a large line, event or body comes with the extent of its payload", () => {
  const text = `{"id":1,"result":{"a":${LARGE}}}`;
  const outlines = [];
  const lines = new LineSplitter(Infinity, { line: (_, outline) => outlines.push(outline) });
  const events = new EventStream(Infinity, {}, { event: (_, __, outline) => outlines.push(outline) });
  const body = new BodyBuffer(Infinity);
  for (const [reader, whole] of [
    [lines, `${text}\n`],
    [events, `data: ${text}\n\n`],
    [body, text],
  ])
    for (const chunk of chunksOf(Buffer.from(whole), 65_536)) reader.push(chunk);
  const spans = [...outlines, body.outline()].map((outline) => outline.spanAt(LARGE.length + 2));
  expect(spans).toEqual(Array(3).fill({ length: LARGE.length, emptyValues: 1 }));
});

test("large arguments are taken apart by their outline, also after an edit", () => {
  const text = `{"jsonrpc":"2.0","id":1,"method":"m","params":{"arguments":{"a":${LARGE},"b":1}}}`;
  const [bytes, outline] = outlined(text, 65_536);
  const params = readClientInput(bytes, outline).messages[0].params.with({ name: encode("n") });
  const spanAt = vi.spyOn(outline, "spanAt");
  expect([params.arguments().get("b"), spanAt.mock.calls.length]).toEqual(["1", 2]);
  expect([...params.with({ arguments: encode({ c: 2 }) }).arguments()]).toEqual([["c", "2"]]);
});

test("a large error keeps its data, which is not parsed", () => {
  const text = `{"jsonrpc":"2.0","id":1,"error":{"data":${LARGE},"message":"no","code":7}}`;
  const { error } = repairAnswer("tools/call", readServerOutput(...outlined(text, 65_536)).messages[0]);
  expect(error === `{"message":"no","code":7,"data":${LARGE}}`).toBe(true);
  expect(readError(error)).toEqual({ code: 7, message: "no", data: undefined });
});

test("what upkeep would parse for itself counts as absent once it has too many values", () => {
  expect([withinLimit(LARGE), withinLimit("[1]")]).toEqual([undefined, "[1]"]);
});

test("values are counted outside strings only", () => {
  expect(
    [Array(200).fill(1), Array(200).fill(""), { a: ',[{"'.repeat(200) }].map((each) =>
      hasMoreValues(encode(each), 100),
    ),
  ).toEqual([true, true, false]);
});
