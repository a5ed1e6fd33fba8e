import { formatDuration, oneLine, printable } from "../../base/text.ts";
import type { Colour } from "../../host/colour.ts";
import type { Cause } from "../../lifecycle/cause.ts";
import type { ServerStatus } from "../../supervisor/status.ts";
import type { Found } from "../remote/find.ts";
import { paint } from "./print.ts";

const LABEL_WIDTH = 14;
const STATE_COLOURS = new Map<string, Colour>([
  ["ready", "green"],
  ["idle", "dim"],
  ["stopped", "dim"],
  ["parked", "red"],
  ["unauthorized", "red"],
]);

export const paintState = (state: string): string => paint(STATE_COLOURS.get(state) ?? "yellow", oneLine(state));
export const age = (time: string): string => formatDuration(Math.max(Date.now() - Date.parse(time), 0));

export function nextAttempt({ retryAt }: ServerStatus): string | undefined {
  if (retryAt === undefined) return undefined;
  const delayMs = Date.parse(retryAt) - Date.now();
  return delayMs > 0 ? `in ${formatDuration(delayMs)}` : "now";
}

export function headline({ status, upkeep }: Found): string {
  const pid = status.pid === undefined ? "" : ` as pid ${status.pid}`;
  const is = status.state === "backoff" ? "is in" : "is";
  return `${paint("bold", oneLine(status.name))} ${is} ${paintState(status.state)}${pid} (${oneLine(upkeep.label)})`;
}

/** A server's state, its last fault and what happens next, for a person. */
export function explain(found: Found): string {
  const { status } = found;
  const { cause, catalog } = status;
  const next = nextAttempt(status);
  const fields: [string, string | undefined][] = [
    ["Since", `${status.since} (${age(status.since)} ago)`],
    [status.state === "ready" ? "Last fault" : "Cause", cause ? describe(cause) : "none recorded"],
    ["Before that", cause?.previous && describe(cause.previous)],
    ["Hint", cause?.hint],
    ["Stderr", cause && "stderr" in cause ? cause.stderr?.trimEnd() : undefined],
    ["Failures", status.failures > 0 ? `${status.failures} in a row` : undefined],
    ["Next attempt", next && `${next} (${status.retryAt})`],
    ["Catalog", catalog.problems.join("\n")],
  ];
  return [headline(found), ...fields.flatMap(([label, text]) => (text ? [field(label, text)] : []))].join("\n");
}

function describe({ message, kind, phase, at }: Cause): string {
  return `${message}\n(${kind}, in phase ${phase}, ${age(at)} ago)`;
}

function field(label: string, text: string): string {
  return `  ${paint("dim", label.padEnd(LABEL_WIDTH))}${printable(text).replaceAll("\n", `\n  ${" ".repeat(LABEL_WIDTH)}`)}`;
}
