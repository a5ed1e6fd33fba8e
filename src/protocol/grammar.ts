// The parts of JSON's grammar that the scanner and the outline share.

/** Bounds the scanner's own recursion, and spares servers whose parsers recurse. */
export const MAX_DEPTH = 1_000;

const PLAIN = String.raw`[^"\\\x00-\x1f]`;
/** Matching four bytes in each iteration is nearly twice as fast. */
const PLAIN_RUN = `(?:${PLAIN.repeat(4)})*${PLAIN}*`;
const ESCAPE = String.raw`\\(?:["\\/bfnrt]|u[0-9a-fA-F]{4})`;
/** Each escape takes room on the engine's stack, so one match has a limited number. */
export const STRING_PART = new RegExp(`${PLAIN_RUN}(?:${ESCAPE}${PLAIN_RUN}){0,256}`, "y");
export const SCALAR = /-?(?:0|[1-9]\d*)(?:\.\d+)?(?:[eE][+-]?\d+)?|true|false|null/y;

const SHORT_STRING = `"${PLAIN}{0,128}"`;
const SIMPLE_SCALAR = String.raw`${SHORT_STRING}|-?(?:0|[1-9]\d{0,19})(?![\d.eE])|true|false`;

function scalarOrContainerOf(item: string): string {
  const object = String.raw`\{(?:${SHORT_STRING}:(?:${item})(?:,(?=")|(?=\}))){0,16}\}`;
  const array = String.raw`\[(?:(?:${item})(?:,(?!\])|(?=\]))){1,16}\]`;
  return `${SIMPLE_SCALAR}|${object}|${array}`;
}

/**
 * A small value, at most two levels deep, with no white space, escape, fraction, null or empty array. Most values in a
 * call are such, and one match reads them several times as fast as a loop over their tokens.
 */
export const SIMPLE_VALUE = new RegExp(scalarOrContainerOf(scalarOrContainerOf(SIMPLE_SCALAR)), "y");
