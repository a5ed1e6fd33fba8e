// Showing a part of what a server wrote without showing a part of a secret. A secret that a cut runs through can no
// longer be recognised, so far more is kept than is shown, and a margin beside the cut is dropped after redacting.
import type { Redact } from "../../base/redact.ts";
import { printable } from "../../base/text.ts";

/** How much to keep of either end of a line that is too long to keep whole. */
export const WINDOW = 64 * 1024;
/** The longest one-line secret that is safe at a cut. */
const MARGIN = 16 * 1024;
export const MAX_LINE_LENGTH = 4_096;

/** Redacts text and removes control characters. */
export function masked(text: string, redact: Redact, state?: "unfinished"): string {
  const redacted = redact(text, state);
  const shown = printable(redacted);
  // Dropping a colour code can join the halves of a secret.
  return shown.length === redacted.length ? shown : redact(shown, state);
}

/** Returns what may be shown of a long line, given its first `WINDOW` characters. */
export function maskedStart(window: string, redact: Redact): string {
  const start = masked(window, redact).slice(0, -MARGIN);
  return `${start.slice(0, MAX_LINE_LENGTH - 1)}…`;
}

/** Returns what may be shown of a long line, given its last `WINDOW` characters. */
export function maskedEnd(window: string, redact: Redact, state?: "unfinished"): string {
  return `…${masked(window, redact, state).slice(MARGIN)}`;
}

/** Cuts a line to the maximum length. The line must already be masked. */
export function shortened(line: string): string {
  return line.length > MAX_LINE_LENGTH ? `${line.slice(0, MAX_LINE_LENGTH - 1)}…` : line;
}
