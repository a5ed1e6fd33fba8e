import { setTimeout as delay } from "node:timers/promises";
import { printable } from "../../base/text.ts";
import { painter } from "../../host/logs/colour.ts";
import { errorCode } from "../../store/home.ts";
import { EXIT } from "../exit.ts";

export const paint = painter(process.stdout);

const ERASE_LINE = "\r\x1b[K";

let hasLiveLine = false;
let isClosed = false;
let written: Promise<void> = Promise.resolve();

/** Draws a line of progress on stderr, over the previous one. Any other output erases it first. */
export function drawLiveLine(line: string): void {
  process.stderr.write(ERASE_LINE + line);
  hasLiveLine = true;
}

export function eraseLiveLine(): void {
  if (hasLiveLine) process.stderr.write(ERASE_LINE);
  hasLiveLine = false;
}

export function print(text: string): void {
  eraseLiveLine();
  if (isClosed) return;
  written = new Promise((resolve) => {
    process.stdout.write(`${text}\n`, (error) => {
      if (error) close(errorCode(error));
      resolve();
    });
  });
}

/** It is not an error if the reader closes the pipe, as `head` does. A full disk is an error. */
function close(code: string | undefined): void {
  if (!isClosed && code !== "EPIPE" && code !== "EOF") {
    warn(`The output could not be written (${code}).`);
    process.exitCode = EXIT.failed;
  }
  isClosed = true;
}

/** Waits until the output is written, and then for `pauseMs`. Returns false once the reader has closed the pipe. */
export async function readerWantsMore(pauseMs: number): Promise<boolean> {
  await written;
  if (!isClosed) await delay(pauseMs);
  return !isClosed;
}

/** Prints a message on stderr, so that it stays out of piped output. */
export function printNote(text: string): void {
  eraseLiveLine();
  process.stderr.write(`${printable(text)}\n`);
}

export const warn = (text: string): void => printNote(`upkeep: ${text}`);

export const printJson = (value: object): void => printJsonText(JSON.stringify(value));

/** Prints JSON on one line. It also escapes the control characters that JSON allows but a terminal would act on. */
export function printJsonText(json: string): void {
  const escaped = (character: string) => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`;
  print(json.replace(/[\u007f-\u009f\u202a-\u202e\u2066-\u2069]/g, escaped));
}
