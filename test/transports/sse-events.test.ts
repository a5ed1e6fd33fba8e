import fc from "fast-check";
import { expect, test } from "vitest";
import { textOf } from "../../src/protocol/json.ts";
import { type Cursor, EventStream } from "../../src/transports/http/event-stream.ts";

function read(chunks: readonly (Buffer | string)[], maxSize = 1_024) {
  const cursor: Cursor = {};
  const seen: string[] = [];
  const stream = new EventStream(maxSize, cursor, {
    event: (type, data) => seen.push(`${type}:${textOf(data)}`),
    oversized: (head, tail) => seen.push(tail === undefined ? `over ${head[0]}` : `end ${tail.at(-1)}`),
  });
  for (const chunk of chunks) stream.push(Buffer.from(chunk));
  return { cursor, seen };
}

test("events read the same with any line ending, however the bytes are split", () => {
  const lines = [
    "\ufeffevent: endpoint",
    "data:/é",
    "",
    ": comment",
    "retry: 5",
    "data: a😀",
    "data: b",
    "",
    "id: 7",
    "",
  ];
  fc.assert(
    fc.property(fc.constantFrom("\n", "\r\n", "\r"), fc.array(fc.nat(100), { maxLength: 60 }), (ending, cuts) => {
      const bytes = Buffer.from(lines.join(ending) + ending);
      const starts = [0, ...cuts.sort((a, b) => a - b)];
      expect(read(starts.map((start, index) => bytes.subarray(start, starts[index + 1])))).toEqual({
        seen: ["endpoint:/é", "message:a😀\nb"],
        cursor: { lastEventId: "7", retryMs: 5 },
      });
    }),
  );
});

test("invalid UTF-8 is repaired", () => {
  expect(read(["data: a", Buffer.of(0xff), "\n\n"]).seen).toEqual(["message:a\ufffd"]);
});

test("an id counts only once its event is whole, and only if a header can carry it", () => {
  expect(read(["id: 1\n\nid: 2\ndata: x\n"]).cursor.lastEventId).toBe("1");
  expect(read(["id: 1\n\nid: a\x01b\n\n"]).cursor.lastEventId).toBeUndefined();
});

test.each([
  ["one line", `data: a${"x".repeat(99)}z\n`],
  ["many lines", `data: a\n${"data: x\n".repeat(99)}data: z\n`],
])("an oversized event of %s is dropped, and the stream goes on", (_, data) => {
  expect(read([data, "id: 3\n\n", `data: ${"y".repeat(16)}\n\n`], 16)).toEqual({
    seen: ["over a", "end z", `message:${"y".repeat(16)}`],
    cursor: { lastEventId: "3" },
  });
});
