// Finds the lines of a server's stderr that are worth showing. Node, Go and Java print an error first and then a trace
// of any length, so the last lines alone seldom name it. This chooses only what is shown, and never a cause's kind.
import type { Cause } from "./cause.ts";

const anyOf = (...patterns: RegExp[]) => new RegExp(patterns.map(({ source }) => source).join("|"));

const INNER_ERROR = /^Caused by: |^ +\[cause\]: /;
const ERROR = anyOf(
  // Node, Python and Java name the error's class. Python draws a margin beside a group of exceptions.
  /^(?: +\| )?(?:[\w$.]*(?:Error|Exception|ExceptionGroup)(?: \[\w+\])?(?::|$)|DOMException )/,
  /^Exception in thread "|^Unhandled exception\. /,
  // Go, and Node when it runs out of memory.
  /^(?:panic|fatal error|FATAL ERROR|SIG[A-Z]+): /,
  INNER_ERROR,
);

const FRAME = anyOf(
  // Node and Java.
  /^\s+at .*(?:[\d)]|<anonymous>)(?: \{|,| ~?\[.*\])?$|^\s+\.\.\. \d+ (?:more|common frames|lines matching)/,
  /^ *\d+: 0x[\da-f]+ |^Node\.js v\d|^[\s^~}\]]*$/,
  // Go.
  /^goroutine \d+ .*:$|^created by \S|^\t\S.*:\d+(?: \+0x| fp=|$)|^\.\.\..* elided\.\.\.$|^[a-z\d]{2,6} +0x[\da-f]+$/,
  /^(?:panic|[\w/-]+\.\S+)\((?:[{}\s,?_.]|0x[\da-f]+)*\)$/,
  // Python.
  /^[ |+]*(?:Exception Group )?Traceback \(most recent call last\):$|^ +\+[-+]+(?: \d+ -+)?$/,
);

/** A Python frame goes on with its source lines, which are indented further. */
const PYTHON_FRAME = /^([ |]+)File ".*", line \d+.*(?:\n\1 .*)*/gm;

const MAX_LINE_LENGTH = 300;
const ERRORS_KEPT = 4;
/** A server that has logged this many ordinary lines since an error has outlived it. */
const LINES_TO_OUTLIVE = 20;
/** How many lines after an error may still be its message. */
const MESSAGE_LINES = 2;

const clipped = (line: string) => (line.length > MAX_LINE_LENGTH ? `${line.slice(0, MAX_LINE_LENGTH - 1)}…` : line);

/** Follows stderr line by line, and keeps the lines that name its latest errors. */
export class ErrorLines {
  /** Oldest first. `position` is whatever was given with the line. */
  found: readonly { readonly text: string; readonly position: number }[] = [];
  #ordinaryLines = 0;

  add(line: string, position: number): void {
    const text = clipped(line);
    if (ERROR.test(text)) {
      this.found = [...this.found, { text, position }].slice(-ERRORS_KEPT);
      this.#ordinaryLines = 0;
    } else if (this.found.length > 0 && /^\S/.test(text) && !FRAME.test(text)) {
      if (++this.#ordinaryLines >= LINES_TO_OUTLIVE) this.found = [];
    }
  }
}

function readStderr(cause: Cause) {
  const stderr = "stderr" in cause ? (cause.stderr ?? "") : "";
  const lines = stderr
    .replace(PYTHON_FRAME, "")
    .split("\n")
    .filter((line) => !FRAME.test(line))
    .map(clipped);
  const errors = new ErrorLines();
  for (const [index, line] of lines.entries()) errors.add(line, index);
  return { lines, errors: errors.found };
}

/** At most `count` lines of a cause's stderr, in order and without stack frames: its errors, and then its last lines. */
export function stderrExcerpt(cause: Cause, count: number): string {
  const { lines, errors } = readStderr(cause);
  const newestFirst = [...lines.keys()].reverse();
  const [latest, ...earlier] = errors.map(({ position }) => position).reverse();
  const message = latest === undefined ? [] : [...lines.keys()].slice(latest + 1, latest + 1 + MESSAGE_LINES);
  // An indented last line is a part of some object that was printed with the error.
  const last = newestFirst.find((index) => /^\S/.test(lines[index] ?? ""));
  const byWorth = new Set([latest, last, ...earlier, ...message, ...newestFirst].filter((each) => each !== undefined));
  const chosen = new Set([...byWorth].slice(0, count));
  return lines.filter((_, index) => chosen.has(index)).join("\n");
}

/** The one line that names the error with which a process ended, if it printed one. */
export function errorLine(cause: Cause): string | undefined {
  if (cause.kind !== "exited" || cause.signal === "SIGKILL") return undefined;
  const errors = readStderr(cause).errors.map(({ text }) => text);
  const outer = errors.findLast((text) => !INNER_ERROR.test(text));
  // Some errors only wrap another, and have no message of their own.
  return (outer?.includes(": ") ? outer : errors.at(-1))?.replace(/^[ |]+|^Exception in thread ".*?" /, "");
}
