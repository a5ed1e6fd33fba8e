import { parse, TomlError } from "smol-toml";
import { ConfigError, formatPath, type KeyPath } from "../error.ts";
import { type Document, lineFinder, placeOf } from "./document.ts";

const KEY_PART = String.raw`[\w-]+|"(?:[^"\\\n]|\\.)*"|'[^'\n]*'`;
const KEY = String.raw`(?:${KEY_PART})(?:[ \t]*\.[ \t]*(?:${KEY_PART}))*`;
const HEADER = String.raw`^[ \t]*\[{1,2}[ \t]*(${KEY})[ \t]*\]{1,2}[ \t]*(?=#|$)`;
const ASSIGNMENT = String.raw`^[ \t]*(${KEY})[ \t]*=`;
/** Matched only to be stepped over, since it may hold what looks like a key. */
const TEXT_OR_COMMENT = String.raw`"""(?:[^\\]|\\[^])*?"""|'''[^]*?'''|"(?:[^"\\\n]|\\.)*"|'[^'\n]*'|#.*`;
const TOKEN = new RegExp(`${HEADER}|${ASSIGNMENT}|${TEXT_OR_COMMENT}`, "gm");

const HINTS: readonly (readonly [RegExp, string])[] = [
  [/escape/, "Put a Windows path in single quotes, or write each \\ as \\\\."],
  [/redefine|already defined/, "Rename or remove one of the two."],
  [/string/, "Close the text with a quote on the same line."],
];
const USUAL_HINT = 'Write key = "value", with text in straight quotes and commas between the items of a list.';

interface KeyPlace {
  readonly path: readonly string[];
  readonly line: number;
}

export function parseToml(file: string, text: string): Document {
  let places: KeyPlace[] | undefined;
  const locate = (path: KeyPath) => {
    places ??= keyPlaces(text);
    return placeOf(file, lineOf(places, path), path);
  };
  try {
    return { value: parse(text, { integersAsBigInt: "asNeeded" }), locate, warnings: [] };
  } catch (error) {
    if (!(error instanceof TomlError)) throw error;
    // The lines after the first quote the file.
    const [problem = ""] = error.message.replace("Invalid TOML document: ", "").split("\n", 1);
    const near = formatPath(keyPlaces(text).findLast(({ line }) => line <= error.line)?.path ?? []);
    const hint = HINTS.find(([pattern]) => pattern.test(problem))?.[1] ?? USUAL_HINT;
    throw new ConfigError(`${file}:${error.line}: this is not TOML (${problem})${near && ` near ${near}`}`, hint);
  }
}

/** The parser keeps no positions, so this finds the table headers and the keys that begin a line. */
function keyPlaces(text: string): KeyPlace[] {
  const lineAt = lineFinder(text);
  const places: KeyPlace[] = [];
  let table: string[] = [];
  for (const { 1: header, 2: key, index } of text.matchAll(TOKEN)) {
    if (header) table = partsOf(header);
    if (header || key) places.push({ path: [...table, ...partsOf(key ?? "")], line: lineAt(index) });
  }
  return places;
}

function partsOf(key: string): string[] {
  return (key.match(new RegExp(KEY_PART, "g")) ?? []).map((part) => part.replace(/^["']|["']$/g, ""));
}

function lineOf(places: readonly KeyPlace[], path: KeyPath): number {
  if (path.length === 0) return 1;
  const found = places.find((place) => path.every((key, depth) => place.path[depth] === key));
  return found?.line ?? lineOf(places, path.slice(0, -1));
}
