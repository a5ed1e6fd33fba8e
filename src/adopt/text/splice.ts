import type { Span } from "./table.ts";

/** Replaces a span with `text`. */
export interface Splice extends Span {
  readonly text: string;
}

export interface Spliced {
  readonly text: string;
  /** The splices that turn `text` back into what it was, in order. */
  readonly inverse: readonly Splice[];
}

/** Where two splices overlap, the later one begins at the end of the earlier. */
export function applySplices(source: string, splices: readonly Splice[]): Spliced {
  const inverse: Splice[] = [];
  let text = "";
  let read = 0;
  for (const splice of splices.toSorted((a, b) => a.start - b.start || a.end - b.end)) {
    const start = Math.max(splice.start, read);
    const end = Math.max(splice.end, start);
    text += source.slice(read, start);
    inverse.push({ start: text.length, end: text.length + splice.text.length, text: source.slice(start, end) });
    text += splice.text;
    read = end;
  }
  return { text: text + source.slice(read), inverse };
}

export const insertion = (at: number, text: string): Splice => ({ start: at, end: at, text });

export const shifted = (splice: Splice, by: number): Splice => ({
  ...splice,
  start: splice.start + by,
  end: splice.end + by,
});
