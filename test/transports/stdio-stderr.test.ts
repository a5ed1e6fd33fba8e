import { expect, test } from "vitest";
import { redactor } from "../../src/base/redact.ts";
import { MAX_LINE_LENGTH, WINDOW } from "../../src/transports/stdio/excerpt.ts";
import { StderrLog, TAIL_LENGTH } from "../../src/transports/stdio/stderr.ts";

function read(text: string, chunkSize: number, secret = "hunter2") {
  const lines: string[] = [];
  const log = new StderrLog(redactor([secret]), (line) => lines.push(line));
  const bytes = Buffer.from(text);
  for (let at = 0; at < bytes.length; at += chunkSize) log.push(bytes.subarray(at, at + chunkSize));
  const tail = log.tail();
  log.flush();
  return { lines, tail };
}

test.for([1, 3, 100])("lines are whole, printable and redacted in chunks of %i", (chunkSize) => {
  const { lines, tail } = read("é hunter2\r\n\n\x1b[31mhun\x1b[0mter2 \x07\nopen hunter2", chunkSize);
  expect(lines).toEqual(["é [redacted]", "[redacted] ", "open [redacted]"]);
  expect(tail).toBe("é [redacted]\n\n[redacted] \nopen [redacted]");
});

test("an endless line is reported once by its start, and remembered by its end", () => {
  const { lines, tail } = read(`start${"x".repeat(10 * WINDOW)}end\nnext`, 50_000);
  expect(lines).toEqual([`${"start".padEnd(MAX_LINE_LENGTH - 1, "x")}…`, "next"]);
  expect(tail).toBe("end\nnext".padStart(TAIL_LENGTH, "x"));
});

// A line that is all secrets shrinks so much that both of its cuts come into view.
test.for([7, 333, 9_001])("no cut shows a part of a secret of %i characters", (length) => {
  const secret = `<${"Q".repeat(length - 2)}>`;
  const { lines, tail } = read(secret.repeat(Math.ceil((3 * WINDOW) / length)), 10_007, secret);
  expect(lines).toHaveLength(1);
  expect(lines[0] + tail).not.toMatch(/[<Q>]/);
});

test.for(["key hunte", "key hun\x1b[0mte"])("a half-written secret is masked: %j", (text) => {
  expect(read(text, 2)).toEqual({ lines: ["key [redacted]"], tail: "key [redacted]" });
});
