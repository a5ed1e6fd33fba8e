// What is worth showing of a cause, in the terminal and on the dashboard alike.
import type { Cause, Incident } from "../history/shapes.ts";

const STACK_FRAME = /^\s+at .*:\d+\)?(?: \{)?$/;
const COMPARED_LINES = 20;

/** The last lines of its stderr, without the stack frames that would crowd out the error itself. */
export function tellingStderr(cause: Cause, lines: number): string {
  const all = ("stderr" in cause ? (cause.stderr ?? "") : "").trimEnd().split("\n");
  const telling = all.filter((line) => line.trim() !== "" && !STACK_FRAME.test(line));
  return telling.slice(-lines).join("\n");
}

/** Its last cause, unless that only repeats the first. Two exits with one code may differ in nothing but stderr. */
export function laterCause({ cause, lastCause }: Incident): Cause | undefined {
  const words = (each: Cause) => `${each.message}\n${tellingStderr(each, COMPARED_LINES)}`;
  return lastCause && words(lastCause) !== words(cause) ? lastCause : undefined;
}
