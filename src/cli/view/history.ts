import { laterCause } from "../../admin/presentation.ts";
import { formatDuration, oneLine, pluralize } from "../../base/text.ts";
import type { CallRecord, Cause, Incident, ServerHistory } from "../../history/shapes.ts";
import { stderrExcerpt } from "../../lifecycle/error-lines.ts";
import { age, causeFields, fields } from "./explain.ts";
import { paint } from "./print.ts";
import { table } from "./table.ts";

const INCIDENTS_SHOWN = 5;
const CALLS_SHOWN = 10;
const FAILED_CALLS_SHOWN = 5;
const BRIEF_LINES = 2;

/** Formats a server's history. For a cause that `isShown` reports as printed already, it gives only the message. */
export function historyView({ incidents, calls }: ServerHistory, isShown: (cause: Cause) => boolean): string[] {
  const shown = incidents.slice(0, INCIDENTS_SHOWN).map((each, at) => incidentView(each, at === 0, isShown));
  const rows = calls.slice(0, CALLS_SHOWN).map(callRow);
  const head = ["  AGO", "CALL", "CLIENT", "TOOK", "OUTCOME"].map((cell) => paint("dim", cell));
  return [
    ...(shown.length > 0 ? [`${heading("Incidents", shown.length, incidents.length)}\n${shown.join("\n\n")}`] : []),
    ...(rows.length > 0 ? [`${heading("Recent calls", rows.length, calls.length)}\n${table([head, ...rows])}`] : []),
  ];
}

function heading(title: string, count: number, kept: number): string {
  return paint("bold", title) + (kept > count ? ` (the last ${count} of ${kept}; --json has all)` : "");
}

function incidentView(incident: Incident, isLatest: boolean, isShown: (cause: Cause) => boolean): string {
  const { startedAt, cause, faults } = incident;
  const later = laterCause(incident);
  const stderrOf = (each: Cause) => (isShown(each) ? undefined : stderrExcerpt(each, BRIEF_LINES));
  const brief = [
    ["Cause", cause.message],
    ["Stderr", stderrOf(cause)],
  ] as const;
  return fields([
    ["Began", `${startedAt} (${age(startedAt)} ago)`],
    ["Outcome", outcomeOf(incident)],
    ...(isLatest && !isShown(cause) ? causeFields(cause) : brief),
    ["Faults", faults > 1 ? `${faults}${later ? `; the last: ${later.message}` : ""}` : undefined],
    ["Last stderr", later && stderrOf(later)],
    ["Calls", affectedCalls(incident)],
    ["Failed", failedCallsText(incident)],
  ]);
}

function outcomeOf({ outcome, durationMs, attempts }: Incident): string {
  const span = formatDuration(durationMs) + (attempts > 0 ? ` and ${pluralize(attempts, "attempt")}` : "");
  if (outcome === "interrupted") return `unknown: upkeep was killed while it was open, after at least ${span}`;
  return `${outcome === "open" ? "still open" : outcome} after ${span}`;
}

function affectedCalls({ callsFailed, callsSavedByWaiting, callsSavedByReplay }: Incident): string {
  const counts = {
    failed: callsFailed,
    "saved by waiting": callsSavedByWaiting,
    "saved by replay": callsSavedByReplay,
  };
  return Object.entries(counts)
    .flatMap(([what, count]) => (count > 0 ? `${count} ${what}` : []))
    .join(", ");
}

function failedCallsText({ failedCalls = [], callsFailed }: Incident): string {
  const lines = failedCalls
    .slice(0, FAILED_CALLS_SHOWN)
    .map((call) => `${call.at} ${nameOf(call)}${call.client ? `, from ${oneLine(call.client, 24)}` : ""}`);
  const more = lines.length > 0 ? callsFailed - lines.length : 0;
  return [...lines, ...(more > 0 ? [`and ${more} more; --json has the first ${failedCalls.length}`] : [])].join("\n");
}

const nameOf = ({ method, name }: CallRecord) =>
  oneLine(method === "tools/call" && name ? name : `${method} ${name ?? ""}`, 40);

function callRow(call: CallRecord): string[] {
  const { at, client, durationMs, outcome, kind, savedBy } = call;
  const how = `${outcome}${kind ? ` (${kind})` : ""}${savedBy ? `, saved by ${savedBy}` : ""}`;
  const took = durationMs < 1 ? "<1ms" : formatDuration(durationMs);
  return [`  ${age(at)}`, nameOf(call), oneLine(`${client ?? "-"}`, 24), took, oneLine(how)];
}
