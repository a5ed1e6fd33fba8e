import { setCapped } from "../../base/capped.ts";
import type { Redact } from "../../base/redact.ts";
import { oneLine } from "../../base/text.ts";
import type { AuditEntry } from "../../supervisor/audit.ts";

const MAX_FIELD_LENGTH = 256;
const PLAIN = new RegExp(`^[!-~]{0,${MAX_FIELD_LENGTH}}$`);
const MAX_REMEMBERED = 1_000;
const MILLISECONDS = Array.from({ length: 1_000 }, (_, ms) => `${String(ms).padStart(3, "0")}Z"`);
/** V8 is slow to print a number that is not whole. */
const FRACTIONS = Array.from({ length: 100 }, (_, hundredths) => String(hundredths / 100).slice(1));

type Member = (text: string | undefined) => string;

/** Writes entries as JSON. It runs for every call, so it formats each repeated member only once. */
export class LineFormatter {
  readonly #members: Readonly<
    Record<"caller" | "action" | "server" | "tool" | "outcome" | "delivery" | "reason" | "address" | "name", Member>
  >;
  #second = Number.NaN;
  /** The line up to the milliseconds of its time. */
  #opening = "";

  constructor(redact: Redact) {
    this.#members = {
      caller: member("caller"),
      action: member("action", redact),
      server: member("server", redact),
      tool: member("tool", redact),
      outcome: member("outcome"),
      delivery: member("delivery"),
      reason: member("reason"),
      address: member("address"),
      name: member("name", redact),
    };
  }

  format(entry: AuditEntry, date: number): string {
    const { caller, action, server, tool, outcome, delivery, reason, address, name } = this.#members;
    let line = this.#timeAt(Math.floor(date)) + caller(entry.caller) + action(entry.action);
    line += server(entry.server) + tool(entry.tool) + outcome(entry.outcome) + delivery(entry.delivery);
    const hundredths = Math.round((entry.durationMs ?? 0) * 100);
    line += `,"durationMs":${Math.floor(hundredths / 100)}${FRACTIONS[hundredths % 100]}`;
    if (entry.reason !== undefined) line += reason(entry.reason);
    if (entry.status !== undefined) line += `,"status":${entry.status}`;
    if (entry.address !== undefined) line += address(entry.address);
    if (entry.count !== undefined) line += `,"count":${entry.count}`;
    if (entry.name !== undefined) line += name(entry.name);
    return `${line}}\n`;
  }

  #timeAt(date: number): string {
    const second = Math.floor(date / 1_000);
    if (second !== this.#second) this.#opening = `{"time":"${new Date(date).toISOString().slice(0, -"000Z".length)}`;
    this.#second = second;
    return this.#opening + MILLISECONDS[date - second * 1_000];
  }
}

/** The text is masked before it is cut, which would leave half a secret. */
function member(key: string, redact: Redact = String): Member {
  const known = new Map<string, string>();
  return (text) => {
    if (text === undefined) return `,"${key}":null`;
    let json = known.get(text);
    if (json !== undefined) return json;
    // Unlike `+`, `join` makes one string, which is quicker to copy into each line.
    json = [`,"${key}":`, quote(redact(text))].join("");
    if (text.length <= MAX_FIELD_LENGTH) setCapped(known, structuredClone(text), json, MAX_REMEMBERED);
    return json;
  };
}

/** The result is a copy, as are the keys above. A slice would keep the whole message that it was cut from. */
const quote = (text: string) => JSON.stringify(PLAIN.test(text) ? text : oneLine(text, MAX_FIELD_LENGTH));
