// Reads the values for `token create --set`. They never come as arguments, which `ps` and a shell's history would show.

import { createInterface } from "node:readline/promises";
import { Writable } from "node:stream";
import type { Values } from "../auth/sealed-values.ts";
import { pluralize } from "../base/text.ts";
import { MAX_VALUE_LENGTH, valueProblem } from "../config/variables/caller.ts";
import { CommandError, EXIT } from "./exit.ts";

const NOT_MADE = "No token was made.";

export async function readValues(names: readonly string[]): Promise<Values> {
  if (names.length === 0) return {};
  const lines = process.stdin.isTTY ? await askFor(names) : await readLines(names.length);
  if (lines.length !== names.length) {
    const message = `stdin has ${pluralize(lines.length, "line")}, but --set names ${pluralize(names.length, "value")}`;
    throw new CommandError(EXIT.usage, message, `Give one line for each of: ${names.join(", ")}. ${NOT_MADE}`);
  }
  return Object.fromEntries(
    names.map((name, index) => {
      const value = lines[index] ?? "";
      const problem = valueProblem(value);
      if (problem) throw new CommandError(EXIT.usage, `The value for ${name} ${problem}`, NOT_MADE);
      return [name, value];
    }),
  );
}

async function readLines(count: number): Promise<string[]> {
  // A character takes at most four bytes.
  const limit = count * MAX_VALUE_LENGTH * 4;
  let bytes = Buffer.alloc(0);
  for await (const chunk of process.stdin) {
    bytes = Buffer.concat([bytes, chunk]);
    if (bytes.length > limit)
      throw new CommandError(EXIT.usage, `A value on stdin is longer than ${MAX_VALUE_LENGTH} characters`, NOT_MADE);
  }
  const lines = decode(bytes).split(/\r\n?|\n/);
  while (lines.at(-1) === "") lines.pop();
  // Files that were joined may each have a BOM.
  return lines.map((line) => line.replace(/^\ufeff/, ""));
}

/** Windows PowerShell saves files as UTF-16. */
function decode(bytes: Buffer): string {
  try {
    return new TextDecoder(bytes[0] === 0xff && bytes[1] === 0xfe ? "utf-16le" : "utf-8", { fatal: true }).decode(
      bytes,
    );
  } catch {
    throw new CommandError(EXIT.usage, "stdin is not UTF-8 text", NOT_MADE);
  }
}

async function askFor(names: readonly string[]): Promise<string[]> {
  // readline turns the terminal's echo off, and its own echo goes nowhere.
  const output = new Writable({ write: (_chunk, _encoding, done) => done() });
  const terminal = createInterface({ input: process.stdin, output, terminal: true, historySize: 0 });
  // The iterator keeps lines that are pasted together. Ctrl-C and Ctrl-D end it.
  const typed = terminal[Symbol.asyncIterator]();
  const lines: string[] = [];
  try {
    for (const name of names) {
      process.stderr.write(`Value for ${name} (not shown): `);
      const { done, value } = await typed.next();
      process.stderr.write("\n");
      if (done) throw new CommandError(EXIT.failed, "Cancelled", NOT_MADE);
      lines.push(value);
    }
    return lines;
  } finally {
    terminal.close();
  }
}
