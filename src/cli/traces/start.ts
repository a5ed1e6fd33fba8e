import type { Logger } from "../../base/logger.ts";
import type { TraceExport } from "./sdk.ts";

/** Exports spans if the environment names a collector. Otherwise nothing is loaded. */
export async function exportTraces(logger: Logger): Promise<TraceExport | undefined> {
  const { OTEL_EXPORTER_OTLP_ENDPOINT, OTEL_EXPORTER_OTLP_TRACES_ENDPOINT } = process.env;
  if (!OTEL_EXPORTER_OTLP_ENDPOINT && !OTEL_EXPORTER_OTLP_TRACES_ENDPOINT) return undefined;
  const settings = (await import("./settings.ts")).readExportSettings(process.env, logger);
  return settings && (await import("./sdk.ts")).registerSdk(settings, logger);
}
