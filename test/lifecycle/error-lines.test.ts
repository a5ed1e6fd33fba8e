import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { errorLine, stderrExcerpt } from "../../src/lifecycle/error-lines.ts";
import { describeFailure } from "../../src/lifecycle/messages.ts";
import { StderrLog, TAIL_LENGTH } from "../../src/transports/stdio/stderr.ts";

/** Each is the stderr of a real program. */
const trace = (name) => readFileSync(new URL(`../fixtures/traces/${name}.txt`, import.meta.url), "utf8");

function exitWith(text, chunkSize = 1_000) {
  const log = new StderrLog(
    (line) => line.replaceAll("hunter2", "[redacted]"),
    () => {},
  );
  const bytes = Buffer.from(text);
  for (let at = 0; at < bytes.length; at += chunkSize) log.push(bytes.subarray(at, at + chunkSize));
  return { kind: "exited", message: "It exited", hint: "Look.", signal: null, stderr: log.tail() };
}

test.for([
  ["node-import", "Error [ERR_MODULE_NOT_FOUND]: Cannot find package 'gone' imported from /srv/app/a.mjs"],
  ["node-require", "Error: Cannot find module 'gone'"],
  ["node-cause", "Error: could not reach the database"],
  ["node-deep", "RangeError: the pool is exhausted"],
  ["python-chain", "RuntimeError: set API_KEY first"],
  ["python-group", "ModuleNotFoundError: No module named 'gone'"],
  ["java", "java.lang.IllegalStateException: could not read the config"],
  ["go", "panic: runtime error: invalid memory address or nil pointer dereference"],
])("the error in the trace %s is named, and its frames are left out", ([name, error]) => {
  for (const chunkSize of [7, 100_000]) {
    const cause = exitWith(`${"listening\n".repeat(500)}${trace(name)}`, chunkSize);
    const text = describeFailure({ server: "db", delivery: "not-sent", cause });
    expect(cause.stderr.length).toBeLessThanOrEqual(TAIL_LENGTH);
    expect(errorLine(cause)).toBe(error);
    expect(stderrExcerpt(cause, 2)).toContain(error);
    expect(text).toContain(error);
    expect(text).not.toMatch(/^\s+at |File "|goroutine \d|\.go:\d|main\.main|Node\.js v/m);
  }
});

test.for([
  ["a large object", `Error: bad key hunter2\n    at f (a.js:1:1) {\n${"  field: 1,\n".repeat(900)}}\n`],
  ["a long message", `Error: bad key hunter2 ${"x".repeat(9_000)}\n`],
  ["an endless message", `Error: bad key hunter2 ${"x".repeat(300_000)}\n`],
])("an error is named, and masked, before %s", ([, text]) => {
  expect(errorLine(exitWith(text))).toMatch(/^Error: bad key \[redacted\]/);
});

test("an error that only wraps another gives way to it", () => {
  const wrapped = trace("java").replace(/IllegalStateException.*/, "ExceptionInInitializerError");
  expect(errorLine(exitWith(wrapped))).toMatch(/NumberFormatException: For input string/);
});

test("an error that the server outlived is not blamed for its end", () => {
  for (const lines of [30, 3_000]) {
    const cause = exitWith(`${trace("node-import")}${"served a call\n".repeat(lines)}no disk space`);
    expect(errorLine(cause)).toBeUndefined();
    expect(stderrExcerpt(cause, 2)).toBe("served a call\nno disk space");
  }
  expect(errorLine({ ...exitWith(trace("node-import")), signal: "SIGKILL" })).toBeUndefined();
});
