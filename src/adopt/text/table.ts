// What the editor needs to know of a syntax: where the keys of one object are written, and how to write another.
import type { KeyPath } from "../../config/error.ts";

export interface Span {
  readonly start: number;
  readonly end: number;
}

/** From the start of a key to the end of its value. */
export interface Member extends Span {
  readonly key: string;
  /** It is a TOML table under a header of its own, so a plain key can't take its place. */
  readonly detached?: boolean;
}

export interface Table extends Span {
  /** In braces, with commas. Otherwise each member has its own lines. */
  readonly braced: boolean;
  /** In the order of the text. A key may have several, as TOML's dotted keys do. */
  readonly members: readonly Member[];
  /** Those of the whole text. */
  readonly comments: readonly Span[];
  /** Writes a member on one line; or on several, indented by `step`, where the syntax allows it. */
  write(key: string, value: unknown, step?: string): string;
}

export type FindTable = (text: string, path: KeyPath) => Table | undefined;

/** JSON on one line, spaced as people write it. With TOML's `pair` it is TOML, and as it stands it is YAML too. */
export function inline(value: unknown, pair = jsonPair): string {
  if (Array.isArray(value)) return `[${value.map((item) => inline(item, pair)).join(", ")}]`;
  if (typeof value !== "object" || value === null) return JSON.stringify(value);
  const members = definedEntries(value).map(([key, item]) => pair(key, inline(item, pair)));
  return members.length === 0 ? "{}" : `{ ${members.join(", ")} }`;
}

export const jsonPair = (key: string, value: string): string => `${JSON.stringify(key)}: ${value}`;

export const bareKey = (key: string): string => (/^[\w-]+$/.test(key) ? key : JSON.stringify(key));

export const definedEntries = (value: object): [string, unknown][] =>
  Object.entries(value).filter(([, item]) => item !== undefined);
