// The OpenTelemetry variables that choose an SDK's parts. The parts read the other variables themselves.
import type { Logger } from "../../base/logger.ts";
import { oneLine } from "../../base/text.ts";
import type { Environment } from "../../config/variables/environment.ts";

export interface ExportSettings {
  readonly protocol: "http/protobuf" | "http/json";
  /** The collector's origin, for messages. The rest of its URL may hold a key. */
  readonly origin: string;
  /** Whether spans continue a client's `traceparent`, and pass theirs on. */
  readonly propagates: boolean;
}

/** Baggage needs no propagator, since it reaches the server untouched. */
const PROPAGATORS = ["tracecontext", "baggage", "none"];

/** Returns undefined if nothing is to be exported. It never throws, because telemetry must not keep a server down. */
export function readExportSettings(env: Environment, logger: Logger): ExportSettings | undefined {
  const read = (name: string) => env[name]?.trim() || undefined;
  const listIn = (name: string, fallback: string) => (read(name) ?? fallback).toLowerCase().split(/\s*,\s*/);
  const nameOf = (key: string) =>
    `OTEL_EXPORTER_OTLP_${read(`OTEL_EXPORTER_OTLP_TRACES_${key}`) ? "TRACES_" : ""}${key}`;
  const giveUp = (why: string, hint: string) => void logger.warn(`No traces are exported: ${why}`, { hint });
  const warnOfOthers = (name: string, given: readonly string[], known: readonly string[]) => {
    for (const other of given.filter((each) => !known.includes(each)))
      logger.warn(`${name} has "${oneLine(other, 40)}", which upkeep lacks`, { hint: `It has ${known.join(", ")}.` });
  };

  const endpoint = read(nameOf("ENDPOINT"));
  if (!endpoint || read("OTEL_SDK_DISABLED")?.toLowerCase() === "true") return undefined;
  const exporters = listIn("OTEL_TRACES_EXPORTER", "otlp");
  warnOfOthers("OTEL_TRACES_EXPORTER", exporters, ["otlp", "none"]);
  if (!exporters.includes("otlp")) return undefined;

  const protocol = read(nameOf("PROTOCOL"))?.toLowerCase() ?? "http/protobuf";
  if (protocol !== "http/protobuf" && protocol !== "http/json") {
    const hint = "Use http/protobuf or http/json, with the collector's HTTP port, which is usually 4318.";
    return giveUp(`${nameOf("PROTOCOL")} is "${oneLine(protocol, 40)}", which upkeep does not speak`, hint);
  }
  // The exporter would fall back to its default address, and send the headers there.
  if (!/^https?:\/\//i.test(endpoint) || !URL.canParse(endpoint))
    return giveUp(`${nameOf("ENDPOINT")} is not an http or https URL`, "Write it as http://127.0.0.1:4318.");

  const propagators = listIn("OTEL_PROPAGATORS", "tracecontext");
  warnOfOthers("OTEL_PROPAGATORS", propagators, PROPAGATORS);
  return { protocol, origin: new URL(endpoint).origin, propagates: propagators.includes("tracecontext") };
}
