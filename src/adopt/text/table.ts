// Describes one object in any syntax for the editor: where its keys are written, and how to write a new one.
import type { KeyPath } from "../../config/error.ts";

export interface Span {
  readonly start: number;
  readonly end: number;
}

/** A member spans from the start of its key to the end of its value. */
export interface Member extends Span {
  readonly key: string;
  /** This is true for a TOML table with its own header. A plain key can't be written at that position. */
  readonly hasOwnHeader?: boolean;
  /** The items, if the value is a list. */
  readonly items?: readonly Span[];
}

export interface Table extends Span {
  /** If true, the members are in braces and separated by commas. Otherwise each member has its own lines. */
  readonly braced: boolean;
  /** The members are in text order. One key may have several, as with TOML's dotted keys. */
  readonly members: readonly Member[];
  /** All the comments in the text, not only those inside this table. */
  readonly comments: readonly Span[];
  /** Writes a member on one line. Given `indent`, it uses several lines if the syntax allows that. */
  write(key: string, value: unknown, indent?: string): string;
}

export type FindTable = (text: string, path: KeyPath) => Table | undefined;

/** Formats a value as JSON on one line, which is also valid YAML. With TOML's `pair`, the result is TOML. */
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
