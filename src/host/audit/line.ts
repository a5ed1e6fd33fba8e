import type { Redact } from "../../base/redact.ts";
import { oneLine } from "../../base/text.ts";
import type { AuditEntry } from "../../supervisor/audit.ts";

const MAX_FIELD_LENGTH = 256;
const PLAIN = new RegExp(`^[!-~]{0,${MAX_FIELD_LENGTH}}$`);

/** Writes entries as JSON. It runs for every call, so it joins strings and formats each second's date only once. */
export class LineFormatter {
  readonly #redact: Redact;
  #second = Number.NaN;
  #secondText = "";

  constructor(redact: Redact) {
    this.#redact = redact;
  }

  format(entry: AuditEntry, date: number): string {
    const { caller, action, server, tool, outcome, reason, delivery, durationMs = 0, status, address, name } = entry;
    let line = `{"time":"${this.#time(date)}","caller":${quote(caller)},"action":${this.#masked(action)}`;
    line += `,"server":${this.#masked(server)},"tool":${this.#masked(tool)},"outcome":"${outcome}"`;
    line += `,"delivery":${delivery ? `"${delivery}"` : null},"durationMs":${Math.round(durationMs * 100) / 100}`;
    if (reason !== undefined) line += `,"reason":${quote(reason)}`;
    if (status !== undefined) line += `,"status":${status}`;
    if (address !== undefined) line += `,"address":${quote(address)}`;
    if (name !== undefined) line += `,"name":${this.#masked(name)}`;
    return `${line}}\n`;
  }

  #masked(text: string | undefined): string {
    // The text is masked before it is cut, which would leave half a secret.
    return quote(text && this.#redact(text));
  }

  #time(date: number): string {
    const ms = Math.floor(date % 1_000);
    const second = Math.floor(date / 1_000);
    if (second !== this.#second) {
      this.#second = second;
      this.#secondText = new Date(date).toISOString().slice(0, -"000Z".length);
    }
    return `${this.#secondText}${String(ms).padStart(3, "0")}Z`;
  }
}

/** The result is a copy. A slice would keep the whole message that it was cut from until the line is written. */
function quote(text: string | undefined): string {
  if (text === undefined) return "null";
  return JSON.stringify(PLAIN.test(text) ? text : oneLine(text, MAX_FIELD_LENGTH));
}
