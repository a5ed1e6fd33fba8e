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
