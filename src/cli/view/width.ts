// Measures text as a terminal lays it out: a colour code takes no column, and a wide character takes two.
import cliTruncate from "cli-truncate";
import stringWidth from "string-width";

export const widthOf = (text: string): number => stringWidth(text);

export const padToWidth = (text: string, columns: number): string =>
  text + " ".repeat(Math.max(columns - widthOf(text), 0));

/** Cuts a line to fit and marks the cut with an ellipsis. A colour that is open at the cut is closed. */
export function truncate(line: string, columns: number): string {
  const cut = cliTruncate(line, columns);
  // cli-truncate 5, the last for Node 20, keeps a wide character that straddles the cut.
  return widthOf(cut) > columns ? cliTruncate(line, columns - 1) : cut;
}

/** Breaks lines at spaces. A word that is longer than a line, such as a path, stays whole so that it can be copied. */
export function wrapText(text: string, columns: number): string[] {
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

/** Returns the terminal's width. A pipe or a file has no limit. */
export function columnsOf({ isTTY, columns }: NodeJS.WriteStream): number {
  return isTTY ? Math.max(columns || 80, NARROWEST) : Infinity;
}
