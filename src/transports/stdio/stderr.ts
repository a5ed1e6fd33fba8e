import { StringDecoder } from "node:string_decoder";
import type { Redact } from "../../base/redact.ts";
import { ErrorLines } from "../../lifecycle/error-lines.ts";
import { masked, maskedEnd, maskedStart, shortened, WINDOW } from "./excerpt.ts";

export const TAIL_LENGTH = 4_096;
const GAP = "…\n";

/** Turns a process's stderr into redacted lines, and remembers the end of it and its latest errors. */
export class StderrLog {
  readonly #redact: Redact;
  readonly #onLine: (line: string) => void;
  readonly #decoder = new StringDecoder();
  /** The end of the finished lines, masked. */
  #tail = "";
  /** The length of all the finished lines, of which `#tail` is the end. */
  #length = 0;
  #errors = new ErrorLines();
  /** The line under way. It is masked only once whole, since a secret may arrive in pieces. */
  #open = "";
  /** Whether the line under way was too long to hold: its start has been reported, and `#open` is only its end. */
  #overlong = false;

  constructor(redact: Redact, onLine: (line: string) => void) {
    this.#redact = redact;
    this.#onLine = onLine;
  }

  push(chunk: Buffer): void {
    const text = this.#decoder.write(chunk);
    const linesEnd = text.lastIndexOf("\n") + 1;
    if (linesEnd > 0) this.#finishLines(text.slice(0, linesEnd));
    this.#open += text.slice(linesEnd);
    if (this.#open.length > 2 * WINDOW) this.#cutOpenLine();
  }

  /** Reports a last line that has no line break. */
  flush(): void {
    if (this.#open === "") return;
    const shown = this.#maskedOpenLine();
    if (!this.#overlong && shown !== "") this.#report(shortened(shown), this.#length);
    this.#remember(`${shown}\n`);
    this.#open = "";
    this.#overlong = false;
  }

  /** The end of stderr. Where a long trace has pushed out the lines that name the error, they come first. */
  tail(): string {
    const text = (this.#tail + this.#maskedOpenLine()).trimEnd();
    const end = this.#length - this.#tail.length + text.length;
    const errorsBefore = (position: number) =>
      this.#errors.found.flatMap((error) => (error.position < position ? `${error.text}\n` : [])).join("");
    if (errorsBefore(end - TAIL_LENGTH) === "") return text.slice(-TAIL_LENGTH);
    const rest = text.slice(errorsBefore(end).length + GAP.length - TAIL_LENGTH).replace(/^.*\n/, "");
    return errorsBefore(end - rest.length) + GAP + rest;
  }

  clearTail(): void {
    this.#tail = "";
    this.#errors = new ErrorLines();
  }

  #maskedOpenLine(): string {
    return (this.#overlong ? maskedEnd : masked)(this.#open, this.#redact, "unfinished");
  }

  /** `text` ends the line under way, and may hold more lines. They are masked in one go, which keeps a flood cheap. */
  #finishLines(text: string): void {
    let lines = this.#open + text;
    this.#open = "";
    if (this.#overlong) {
      this.#overlong = false;
      const end = lines.indexOf("\n");
      this.#remember(`${maskedEnd(lines.slice(0, end), this.#redact)}\n`);
      lines = lines.slice(end + 1);
    }
    const shown = masked(lines, this.#redact);
    let position = this.#length;
    this.#remember(shown);
    for (const line of shown.split("\n")) {
      if (line !== "") this.#report(shortened(line), position);
      position += line.length + 1;
    }
  }

  #cutOpenLine(): void {
    const start = this.#overlong ? undefined : this.#open.slice(0, WINDOW);
    this.#overlong = true;
    this.#open = this.#open.slice(-WINDOW);
    if (start !== undefined) this.#report(maskedStart(start, this.#redact), this.#length);
  }

  #report(line: string, position: number): void {
    this.#errors.add(line, position);
    this.#onLine(line);
  }

  #remember(shown: string): void {
    this.#length += shown.length;
    this.#tail = (this.#tail + shown.slice(-TAIL_LENGTH)).slice(-TAIL_LENGTH);
  }
}
