// Every syntax is parsed into a `Document`. No parser's error may quote the text, since it may hold secrets.
import { formatPath, type KeyPath, type Locate } from "../error.ts";

export type Syntax = "jsonc" | "toml" | "yaml";

export interface Document {
  /** In the parsed objects, `__proto__` is an ordinary key. */
  readonly value: unknown;
  readonly locate: Locate;
  readonly warnings: readonly string[];
}

export type Advice = readonly [problem: string, hint: string];

export function formatLocation(file: string, line: number, path: KeyPath): string {
  return `${file}:${line}: ${formatPath(path) || "the config"}`;
}

export function duplicateKeyWarning(location: string, line: number): string {
  return `${location} is ignored: line ${line} gives it again. Rename or remove one.`;
}

export function lineFinder(text: string): (offset: number) => number {
  const starts = [0, ...Array.from(text.matchAll(/\r\n?|\n/g), (end) => end.index + end[0].length)];
  return (offset) => starts.findLastIndex((start) => start <= offset) + 1;
}
