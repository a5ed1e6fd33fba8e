import { formatDuration, oneLine, pluralize } from "../../base/text.ts";
import type { Cause } from "../../lifecycle/cause.ts";
import type { Diagnosis } from "../local/examine.ts";
import { causeFields, fields } from "./explain.ts";
import { paint } from "./print.ts";
import { padToWidth } from "./width.ts";

const CAUSE_SUMMARIES: Partial<Record<Cause["kind"], string>> = {
  config: "its entry in the config needs fixing",
  "spawn-failed": "its program can't be started",
  exited: "it starts, and then exits",
  "stream-closed": "it closes the connection",
  unreachable: "its address can't be reached",
  tls: "no secure connection can be made",
  unauthorized: "it requires credentials",
  http: "it rejects the request",
  timeout: "it doesn't answer in time",
  protocol: "it doesn't answer as an MCP server should",
};

/** Formats one line for a healthy server. For a broken one, it adds the cause and the fix. */
export function diagnosisText(diagnosis: Diagnosis, nameWidth: number): string {
  const { verdict, cause, warnings } = diagnosis;
  const name = paint("bold", padToWidth(oneLine(diagnosis.name), nameWidth));
  if (verdict === "disabled") return `${paint("dim", "-")} ${name}  ${paint("dim", "switched off, so not tried")}`;
  if (verdict === "untried") return `${paint("dim", "-")} ${name}  ${paint("dim", oneLine(warnings.join(" ")))}`;
  if (verdict === "broken") {
    const summary = (cause && CAUSE_SUMMARIES[cause.kind]) ?? "it doesn't start";
    return `${paint("red", "✗")} ${name}  ${paint("red", summary)}${cause ? `\n${fields(causeFields(cause))}` : ""}`;
  }
  const mark = warnings.length > 0 ? paint("yellow", "!") : paint("green", "✓");
  const details = warnings.map((warning) => fields([["Warning", warning]]));
  return [`${mark} ${name}  ${health(diagnosis)}`, ...details].join("\n");
}

function health({ catalog, tokens, startMs = 0, transport, protocolVersion }: Diagnosis): string {
  const extras = [
    catalog?.prompts && pluralize(catalog.prompts, "prompt"),
    catalog?.resources && pluralize(catalog.resources, "resource"),
  ];
  const cost = tokens ? ` (about ${tokens.toLocaleString("en-US", { maximumSignificantDigits: 2 })} tokens)` : "";
  const counts = [pluralize(catalog?.tools ?? 0, "tool") + cost, ...extras].filter(Boolean).join(", ");
  return `${counts}  ${paint("dim", oneLine(`${transport} ${protocolVersion}, in ${formatDuration(startMs)}`))}`;
}
