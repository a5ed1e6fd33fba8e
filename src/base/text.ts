// Node's `stripVTControlCharacters` is not used, because it can mistake everything from a colour code to a later BEL
// for one sequence.
/** Colours and cursor moves. */
const CSI = String.raw`(?:\x1b\[|\x9b)[0-?]*[ -/]*[@-~]`;
/** Titles and links. One that does not end on its own line loses only its introducer. */
const OSC = String.raw`(?:\x1b\]|\x9d)\P{Cc}{0,4096}(?:\x07|\x1b\\|\x9c)`;
const SHORT_ESCAPE = String.raw`\x1b[(-/]?[0-~]`;
const CONTROL = String.raw`(?![\t\n])[\p{Cc}\u202a-\u202e\u2066-\u2069]`;
const UNPRINTABLE = new RegExp([CSI, OSC, SHORT_ESCAPE, CONTROL].join("|"), "gu");

/** Removes whatever could move a terminal's cursor, retitle its window or reverse text. Keeps tabs and newlines. */
export function printable(text: string): string {
  return text.replace(UNPRINTABLE, "");
}

export function oneLine(text: string, maxLength = 400): string {
  const line = printable(text.slice(0, maxLength * 4))
    .replace(/\s+/g, " ")
    .trim();
  return line.length > maxLength ? `${line.slice(0, maxLength - 1)}…` : line;
}

/** Writes an amount in the largest unit that it reaches. `units` is ordered from large to small. */
function inUnits(amount: number, units: readonly (readonly [string, number])[], smallest: string): string {
  const [name, size] = units.find((unit) => amount >= unit[1]) ?? [smallest, 1];
  return `${size === 1 ? Math.round(amount) : Number((amount / size).toFixed(1))}${name}`;
}

const DURATIONS = Object.entries({ d: 86_400_000, h: 3_600_000, m: 60_000, s: 1_000 });
const SIZES = Object.entries({ GB: 2 ** 30, MB: 2 ** 20, KB: 2 ** 10 });

export const formatDuration = (ms: number): string => inUnits(ms, DURATIONS, "ms");
export const formatSize = (bytes: number): string => inUnits(bytes, SIZES, "B");

/** A count, and the words that agree with it. */
export const pluralize = (count: number, singular: string, plural = `${singular}s`): string =>
  `${count} ${count === 1 ? singular : plural}`;
