import { styleText } from "node:util";

export type Colour = "bold" | "dim" | "red" | "green" | "yellow";
export type Paint = (colour: Colour, text: string) => string;

/**
 * Node decides whether the stream gets colour, from `isTTY`, FORCE_COLOR, NO_COLOR, NODE_DISABLE_COLORS and TERM.
 * Node 20 skips that check when it is given a list of styles, so each call takes one.
 */
export function painter(stream: NodeJS.WritableStream): Paint {
  return (colour, text) => styleText(colour, text, { stream });
}
