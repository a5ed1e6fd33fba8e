// Puts `upkeep wrap` in front of the server in a client's entry, and takes it out again using the entry alone.
import type { DialectId } from "../../config/dialects/detect.ts";
import type { ClientEntry } from "../../config/dialects/read.ts";
import { DEFAULT_SETTINGS, URL_START_TIMEOUT } from "../../config/settings.ts";
import { PERIOD } from "../../config/units.ts";
import { commandLineOf, withCommandLine } from "../command-line.ts";
import { type Fields, fieldsOf } from "../values.ts";
import { remoteEntryOf, remotePartsOf } from "./remote-entry.ts";

/** This flag tells the entries that `adopt` wrote from those that were written by hand, which `eject` leaves alone. */
const MARKER = "--adopted";

/** The longest default among clients is Claude Code's, at 10^8 ms. The client's own limit then always comes first. */
const LONGEST_CLIENT_LIMIT = 28 * 3_600_000;

/** The time that a client gives a server to start, where that is longer than upkeep's default. */
const CLIENT_START_LIMITS: Partial<Record<DialectId, number>> = { gemini: 600_000, vscode: LONGEST_CLIENT_LIMIT };

/** The flags that `adopt` writes. `eject` reports any other, since its effect ends. */
const OWN_FLAGS = /^--(?:adopted|name|transport|header|header-env|start-timeout|call-timeout|max-call-time)(?:=|$)/;

export interface Wrapped {
  /** The words before `wrap`. */
  readonly launcher: readonly string[];
  /** The words from `wrap` on. */
  readonly rest: readonly string[];
}

export const mayHaveWrapped = (text: string): boolean => text.includes(MARKER);

/** Returns undefined unless `adopt` wrote the entry. */
export function wrappedOf(raw: Fields): Wrapped | undefined {
  const words = commandLineOf(raw) ?? [];
  const start = words.indexOf("wrap");
  const rest = words.slice(start);
  return start > 0 && flagsOf(rest).some(isMarker) ? { launcher: words.slice(0, start), rest } : undefined;
}

/** Returns undefined if the entry is in a form that can't be wrapped. */
export function wrapEntry(dialect: DialectId, source: ClientEntry, launcher: readonly string[]): Fields | undefined {
  const raw = fieldsOf(source.raw);
  const common = ["--name", source.name, ...timeLimitFlags(dialect, source.entry)];
  if (source.entry.url === undefined) {
    const words = commandLineOf(raw);
    return words && withCommandLine(raw, [...launcher, "wrap", MARKER, ...common, "--", ...words]);
  }
  const remote = remotePartsOf(dialect, raw);
  if (!remote) return undefined;
  const transport = source.entry.transport === "sse" ? ["--transport", "sse"] : [];
  const flags = [`${MARKER}=${remote.origin}`, ...common, ...transport, ...remote.flags];
  return withCommandLine(remote.fields, [...launcher, "wrap", ...flags, remote.url]);
}

/** Returns the entry without upkeep, and the flags that were added by hand. It is undefined if the server is missing. */
export function unwrapEntry(dialect: DialectId, raw: Fields, { rest }: Wrapped) {
  const flags = flagsOf(rest);
  const dropped = flags.filter((word) => word.startsWith("--") && !OWN_FLAGS.test(word)).map(withoutValue);
  const words = rest.slice(flags.length + 1);
  if (words.length > 0) return { fields: withCommandLine(raw, words), dropped };
  const origin = flags.find(isMarker)?.slice(MARKER.length + 1);
  const url = flags.find((word, index) => index > 0 && !word.startsWith("-") && !takesValue(flags[index - 1]));
  if (!origin || !url) return undefined;
  const remote = remoteEntryOf(dialect, { origin, url, flags, fields: raw });
  return { fields: remote.fields, dropped: [...dropped, ...remote.dropped] };
}

const takesValue = (word = "") => /^--[\w-]+$/.test(word) && !["--pin", "--client-credentials"].includes(word);

const isMarker = (word: string) => word === MARKER || word.startsWith(`${MARKER}=`);

/** A value may be a secret. */
const withoutValue = (flag: string) => flag.replace(/=.*/s, "");

const flagsOf = (words: readonly string[]) => (words.includes("--") ? words.slice(0, words.indexOf("--")) : words);

function timeLimitFlags(dialect: DialectId, entry: Fields): string[] {
  const ownCallLimit = PERIOD.parse(entry.callTimeout) ?? 0;
  // Gemini CLI has one limit for the start and for calls.
  const ownStartLimit = PERIOD.parse(entry.startTimeout) ?? (dialect === "gemini" ? ownCallLimit : 0);
  const start = Math.max(ownStartLimit, CLIENT_START_LIMITS[dialect] ?? 0);
  const call = duration(Math.max(ownCallLimit, LONGEST_CLIENT_LIMIT));
  const defaultStart = entry.url === undefined ? DEFAULT_SETTINGS.startTimeout : URL_START_TIMEOUT;
  const startFlag = start > defaultStart ? ["--start-timeout", duration(start)] : [];
  return [...startFlag, "--call-timeout", call, "--max-call-time", call];
}

function duration(milliseconds: number): string {
  const minutes = Math.ceil(milliseconds / 60_000);
  return minutes % 60 === 0 ? `${minutes / 60}h` : `${minutes}m`;
}
