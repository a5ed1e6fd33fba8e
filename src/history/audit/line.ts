import { setCapped } from "../../base/capped.ts";
import type { Redact } from "../../base/redact.ts";
import { oneLine } from "../../base/text.ts";
import type { AuditEntry } from "../../supervisor/audit.ts";

const MAX_FIELD_LENGTH = 256;
const PLAIN = new RegExp(`^[!-~]{0,${MAX_FIELD_LENGTH}}$`);
const MAX_REMEMBERED = 1_000;

/** Writes entries as JSON. It runs for every call, so it formats each name, and each second's date, only once. */
export class LineFormatter {
  readonly #quoted = remembering(quote);
  readonly #masked: (text: string | undefined) => string;
  #second = Number.NaN;
  #secondText = "";

  constructor(redact: Redact) {
    // The text is masked before it is cut, which would leave half a secret.
    this.#masked = remembering((text) => quote(redact(text)));
  }

  format(entry: AuditEntry, date: number): string {
    const { caller, action, server, tool, outcome, reason, delivery, durationMs = 0, status, address, name } = entry;
    let line = `{"time":"${this.#time(date)}","caller":${this.#quoted(caller)},"action":${this.#masked(action)}`;
    line += `,"server":${this.#masked(server)},"tool":${this.#masked(tool)},"outcome":"${outcome}"`;
    line += `,"delivery":${delivery ? `"${delivery}"` : null},"durationMs":${Math.round(durationMs * 100) / 100}`;
    if (reason !== undefined) line += `,"reason":${this.#quoted(reason)}`;
    if (status !== undefined) line += `,"status":${status}`;
    if (address !== undefined) line += `,"address":${this.#quoted(address)}`;
    if (entry.count !== undefined) line += `,"count":${entry.count}`;
    if (name !== undefined) line += `,"name":${this.#masked(name)}`;
    return `${line}}\n`;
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

function remembering(format: (text: string) => string): (text: string | undefined) => string {
  const known = new Map<string, string>();
  return (text) => {
    if (text === undefined) return "null";
    let json = known.get(text);
    if (json !== undefined) return json;
    json = format(text);
    if (text.length <= MAX_FIELD_LENGTH) setCapped(known, structuredClone(text), json, MAX_REMEMBERED);
    return json;
  };
}

/** The result is a copy, as are the keys above. A slice would keep the whole message that it was cut from. */
const quote = (text: string) => JSON.stringify(PLAIN.test(text) ? text : oneLine(text, MAX_FIELD_LENGTH));
