// Text as a terminal lays it out: a colour takes no column, and a wide character takes two.
const WIDE =
  /\p{Emoji_Presentation}|\p{Script=Han}|\ufe0f|[\u1100-\u115f\u2e80-\ua4cf\uac00-\ud7a3\ufe30-\ufe6f\uff01-\uff60\uffe0-\uffe6]/u;
const INVISIBLE = /^[\p{Cf}\p{Mn}]+$/u;
const COLOUR = new RegExp(String.raw`(${"\x1b"}\[\d+m)`);
const PLAIN = /^[ -~]*$/;
const graphemes = new Intl.Segmenter();

function* piecesOf(text: string): Generator<readonly [piece: string, width: number]> {
  for (const part of text.split(COLOUR)) {
    if (COLOUR.test(part)) yield [part, 0];
    else
      for (const { segment } of graphemes.segment(part))
        yield [segment, INVISIBLE.test(segment) ? 0 : WIDE.test(segment) ? 2 : 1];
  }
}

export function widthOf(text: string): number {
  return PLAIN.test(text) ? text.length : [...piecesOf(text)].reduce((sum, [, width]) => sum + width, 0);
}

export const padded = (text: string, columns: number): string =>
  text + " ".repeat(Math.max(columns - widthOf(text), 0));

/** Cuts a line to fit, and keeps its colour codes, so that each colour still ends. */
export function fitted(line: string, columns: number): string {
  if (widthOf(line) <= columns) return line;
  let kept = "";
  let used = 0;
  for (const [piece, width] of piecesOf(line)) {
    if (used + width < columns || COLOUR.test(piece)) kept += piece;
    else if (used < columns) kept += "…";
    used += width;
  }
  return kept;
}

/** Breaks lines at spaces. A word that is longer than a line, such as a path, stays whole so that it can be copied. */
export function wrapped(text: string, columns: number): string[] {
  return text.split("\n").flatMap((line) => {
    const [first = "", ...words] = line.split(" ");
    const lines = [first];
    let used = widthOf(first);
    for (const word of words) {
      const width = widthOf(word);
      const fits = used + 1 + width <= columns;
      lines.push(fits ? `${lines.pop()} ${word}` : word);
      used = fits ? used + 1 + width : width;
    }
    return lines;
  });
}

const NARROWEST = 40;

/** Only a terminal has an edge. */
export function columnsOf({ isTTY, columns }: NodeJS.WriteStream): number {
  return isTTY ? Math.max(columns || 80, NARROWEST) : Infinity;
}
