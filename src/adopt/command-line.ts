// Reads and replaces the command line of a client's entry, whichever way its format lays that out.
import { isObject } from "../config/schema.ts";
import type { Fields } from "./values.ts";

const isWords = (value: unknown): value is string[] =>
  Array.isArray(value) && value.every((word) => typeof word === "string");

/** Goose calls the program `cmd`, and Zed's older format calls it `path`. */
const programKey = (fields: Fields) => ["command", "cmd", "path"].find((key) => typeof fields[key] === "string");

/** Zed's older format and Cline's newer one nest the command line in an object. */
const nestingKey = (raw: Fields) => ["command", "transport"].find((key) => isObject(raw[key]));

/** Returns the program and its arguments as they are written, or undefined if the entry has none. */
export function commandLineOf(raw: Fields): string[] | undefined {
  if (isWords(raw.command)) return raw.command;
  const nested = raw[nestingKey(raw) ?? ""];
  if (isObject(nested)) return commandLineOf(nested);
  const key = programKey(raw);
  const words = [key && raw[key], ...[raw.args ?? []].flat()];
  return isWords(words) ? words : undefined;
}

/** Returns true if the entry names a program and has no `args` key. */
export function lacksArgs(raw: Fields): boolean {
  const nested = raw[nestingKey(raw) ?? ""];
  return isObject(nested) ? lacksArgs(nested) : !Array.isArray(raw.command) && raw.args === undefined;
}

/** With `omitEmptyArgs`, a program without arguments gets no `args` key. */
export function withCommandLine(raw: Fields, words: readonly string[], { omitEmptyArgs = false } = {}): Fields {
  if (Array.isArray(raw.command)) return { ...raw, command: words };
  const key = nestingKey(raw) ?? "";
  const nested = raw[key];
  if (isObject(nested)) return { ...raw, [key]: withCommandLine(nested, words, { omitEmptyArgs }) };
  const [program, ...args] = words;
  return {
    ...raw,
    [programKey(raw) ?? "command"]: program,
    args: omitEmptyArgs && args.length === 0 ? undefined : args,
  };
}
