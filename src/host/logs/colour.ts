const CODES = { bold: 1, dim: 2, red: 31, green: 32, yellow: 33 };

export type Colour = keyof typeof CODES;
export type Paint = (colour: Colour, text: string) => string;

/** Colours text on a terminal, and leaves it alone anywhere else. */
export function painter(stream: { readonly isTTY?: boolean }): Paint {
  const isWanted = stream.isTTY && !process.env.NO_COLOR && process.env.TERM !== "dumb";
  return isWanted ? (colour, text) => `\x1b[${CODES[colour]}m${text}\x1b[0m` : (_, text) => text;
}
