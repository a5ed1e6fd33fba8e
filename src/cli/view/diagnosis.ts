import { formatDuration, oneLine } from "../../base/text.ts";
import type { Cause } from "../../lifecycle/cause.ts";
import type { Diagnosis } from "../local/examine.ts";
import { causeFields, fields } from "./explain.ts";
import { counted, paint } from "./print.ts";
import { padded } from "./width.ts";

const TROUBLES: Partial<Record<Cause["kind"], string>> = {
  config: "its entry in the config needs mending",
  "spawn-failed": "its program can't be started",
  exited: "it starts, and then exits",
  "stream-closed": "it hangs up",
  unreachable: "its address can't be reached",
  tls: "no secure connection can be made",
  unauthorized: "it wants credentials",
  http: "it turns the request away",
  timeout: "it doesn't answer in time",
  protocol: "it doesn't answer as an MCP server should",
};

/** Formats one line for a healthy server. For a broken one, it adds the cause and the fix. */
export function diagnosisText(diagnosis: Diagnosis, nameWidth: number): string {
  const { verdict, cause, warnings } = diagnosis;
  const name = paint("bold", padded(oneLine(diagnosis.name), nameWidth));
  if (verdict === "disabled") return `${paint("dim", "-")} ${name}  ${paint("dim", "switched off, so not tried")}`;
  if (verdict === "untried") return `${paint("dim", "-")} ${name}  ${paint("dim", oneLine(warnings.join(" ")))}`;
  if (verdict === "broken") {
    const trouble = (cause && TROUBLES[cause.kind]) ?? "it doesn't start";
    return `${paint("red", "✗")} ${name}  ${paint("red", trouble)}${cause ? `\n${fields(causeFields(cause))}` : ""}`;
  }
  const mark = warnings.length > 0 ? paint("yellow", "!") : paint("green", "✓");
  const details = warnings.map((warning) => fields([["Warning", warning]]));
  return [`${mark} ${name}  ${health(diagnosis)}`, ...details].join("\n");
}

function health({ catalog, startMs = 0, transport, protocolVersion }: Diagnosis): string {
  const extras = [
    catalog?.prompts && counted(catalog.prompts, "prompt"),
    catalog?.resources && counted(catalog.resources, "resource"),
  ];
  const offers = [counted(catalog?.tools ?? 0, "tool"), ...extras].filter(Boolean).join(", ");
  return `${offers}  ${paint("dim", oneLine(`${transport} ${protocolVersion}, in ${formatDuration(startMs)}`))}`;
}
