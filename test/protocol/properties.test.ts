// JSON.parse is the oracle. For a longer search: FUZZ_RUNS=100000 npx vitest run test/protocol/properties.test.ts
import fc from "fast-check";
import { expect, test, vi } from "vitest";
import { Body } from "../../src/protocol/body.ts";
import { decode, type Json, keyOf, textOf } from "../../src/protocol/json.ts";
import { LineSplitter } from "../../src/protocol/lines.ts";
import {
  ErrorCode,
  type Message,
  readClientInput,
  writeNotification,
  writeRequest,
  writeResponse,
} from "../../src/protocol/message.ts";
import { JsonError, Scanner } from "../../src/protocol/scanner.ts";
import { readServerOutput, unreadableAnswerId } from "../../src/protocol/server-output.ts";
import { anyBody, anyKey, anyMessage, anyResponse, anyValue, arrayOf, mutated, space, toBytes } from "./arbitraries.ts";

const numRuns = Number(process.env.FUZZ_RUNS ?? 100);
fc.configureGlobal({ numRuns });
vi.setConfig({ testTimeout: 30_000 + 100 * numRuns });

const parse = (bytes: string) => JSON.parse(textOf(bytes));

function isJson(bytes: string): boolean {
  try {
    parse(bytes);
    return true;
  } catch {
    return false;
  }
}

/** The message as upkeep would pass it on, parsed. */
function relayed(message: Message): unknown {
  const json =
    message.kind === "response"
      ? writeResponse(message.id, message)
      : message.kind === "request"
        ? writeRequest(message.id, message.method, message.params)
        : writeNotification(message.method, message.params);
  expect(json).not.toMatch(/[\r\n]/);
  return decode(json);
}

/** The messages in some bytes, without the unknown envelope key that upkeep drops. */
const expected = (bytes: string) => [parse(bytes)].flat().map(({ extra: _, ...message }) => message);

const anyInput = fc.oneof(anyMessage, arrayOf(anyMessage, 1));

test("lines are split alike however they are chunked", () => {
  const line = fc.string({ unit: fc.constantFrom("a", "\r", "é", "0123456789".repeat(20)), maxLength: 20 });
  const sizes = fc.array(fc.oneof(fc.constant(1), fc.integer({ min: 1, max: 900 })), { minLength: 1 });
  fc.assert(
    fc.property(fc.array(line), sizes, fc.integer({ min: 1, max: 2_000 }), (texts, chunkSizes, maxSize) => {
      const seen: { line?: Buffer; head?: Buffer; tail?: Buffer }[] = [];
      const splitter = new LineSplitter(maxSize, {
        line: (whole) => seen.push({ line: whole }),
        overflow: (head) => seen.push({ head }),
        overflowEnd: (tail) => Object.assign(seen.at(-1) ?? {}, { tail }),
      });
      const stream = Buffer.from(texts.join("\n"));
      for (let at = 0, turn = 0; at < stream.length; turn++) {
        const size = chunkSizes[turn % chunkSizes.length] ?? 1;
        splitter.push(stream.subarray(at, at + size));
        at += size;
      }
      splitter.flush();

      const lines = (texts.at(-1) === "" ? texts.slice(0, -1) : texts).map((text) => Buffer.from(text));
      expect(seen).toHaveLength(lines.length);
      for (const [index, whole] of lines.entries()) {
        const { line: got, head, tail } = seen[index] ?? {};
        if (whole.length <= maxSize) {
          expect(got?.toString()).toBe(whole.toString());
        } else {
          expect(head?.length).toBeGreaterThanOrEqual(Math.min(maxSize, 512));
          expect(head?.equals(whole.subarray(0, head.length))).toBe(true);
          expect(tail?.equals(whole.subarray(-512))).toBe(true);
        }
      }
    }),
  );
});

test("the scanner accepts what JSON.parse accepts, and hands it on unchanged but for line breaks", () => {
  fc.assert(
    fc.property(mutated(anyValue).map(toBytes), (bytes) => {
      const scan = () => {
        const scanner = new Scanner(bytes);
        const value = scanner.value();
        scanner.expectEnd();
        return value;
      };
      if (isJson(bytes)) expect(scan()).toBe(bytes.replace(/[\r\n]/g, " ").trim());
      else expect(scan).toThrow(JsonError);
    }),
  );
});

test("an edit of a body changes what it names, and no byte of any other value", () => {
  const change = fc.option(anyValue.map(toBytes), { nil: undefined });
  // Changes are keyed by upkeep's own names, and an object literal can't hold this one.
  const key = anyKey.filter((name) => name !== "__proto__");
  fc.assert(
    fc.property(anyBody.map(toBytes), key, change, fc.boolean(), (bytes, name, value, inMeta) => {
      const body = Body.parse(bytes as Json);
      const changes = { [keyOf(name)]: value === undefined ? undefined : new Scanner(value).value() };
      const edited = inMeta ? body.withMeta(changes) : body.with(changes);

      const model = { _meta: {}, ...parse(bytes) };
      const target = inMeta ? model._meta : model;
      if (value === undefined) delete target[name];
      else target[name] = parse(value);
      expect({ _meta: {}, ...parse(edited.json) }).toEqual(model);

      const others = (entries: ReadonlyMap<string, Json>) => [...entries].filter(([other]) => other !== keyOf(name));
      const reread = Body.parse(edited.json);
      expect([others(reread.fields), others(reread.meta)]).toEqual([others(body.fields), others(body.meta)]);
      expect(parse(body.json)).toEqual(parse(bytes));
    }),
  );
});

test("a client's messages are relayed as JSON.parse reads them", () => {
  fc.assert(
    fc.property(anyInput.map(toBytes), (bytes) => {
      const input = readClientInput(bytes);
      expect(input.refusal ?? input.messages.map(relayed)).toEqual(expected(bytes));
    }),
  );
});

test("a client gets a parse error exactly when JSON.parse fails", () => {
  fc.assert(
    fc.property(mutated(anyInput).map(toBytes), (bytes) => {
      const { refusal } = readClientInput(bytes);
      expect(refusal !== undefined && parse(refusal).error.code === ErrorCode.parse).toBe(!isJson(bytes));
    }),
  );
});

test("a server's messages are found when run together, with or without a byte-order mark", () => {
  const start = fc.constantFrom("", "\ufeff");
  fc.assert(
    fc.property(start, fc.array(anyInput, { minLength: 1, maxLength: 3 }), space, (mark, inputs, gap) => {
      const { messages, noise } = readServerOutput(toBytes(mark + inputs.join(gap) + gap));
      expect(messages.map(relayed)).toEqual(inputs.map(toBytes).flatMap(expected));
      expect(noise).toBe("");
    }),
  );
});

test("an answer is found after text that has no line break", () => {
  const text = fc.stringMatching(/^[a-z][ -z]{0,20}$/);
  // As a library would write it: an escaped first key is not looked for.
  const answer = anyResponse.filter((json) => /^\{\s*"\w+"/.test(json)).map(toBytes);
  fc.assert(
    fc.property(text, answer, (prefix, bytes) => {
      const { messages, noise } = readServerOutput(prefix + bytes);
      expect(messages.map(relayed)).toEqual(expected(bytes));
      expect(noise).toBe(prefix);
    }),
  );
});

test("whatever a server writes, only well-formed JSON is relayed, and nothing vanishes", () => {
  const garbage = fc.uint8Array().map((bytes) => Buffer.from(bytes).toString());
  fc.assert(
    fc.property(fc.oneof(mutated(anyInput), garbage).map(toBytes), (bytes) => {
      const { messages, noise } = readServerOutput(bytes);
      for (const message of messages) expect(relayed(message)).toHaveProperty("jsonrpc", "2.0");
      if (messages.length === 0) expect(noise.trim()).toBe(bytes.replace(/^\xef\xbb\xbf/, "").trim());
    }),
  );
});

test("an unreadable answer is never put down to an id in its payload", () => {
  const order = fc.shuffledSubarray(["jsonrpc", "id", "result"], { minLength: 3 });
  fc.assert(
    fc.property(order, fc.nat(), anyBody, (keys, id, body) => {
      const result = `{"jsonrpc":"2.0","id":${id + 1},"result":${body},"id":${id + 2}}`;
      const values: Record<string, string> = { jsonrpc: '"2.0"', id: String(id), result };
      const bytes = toBytes(`{${keys.map((key) => `"${key}":${values[key]}`).join(",")}}`);
      expect(unreadableAnswerId(bytes.slice(0, 512), bytes.slice(-512))).toBe(id);
    }),
  );
});
