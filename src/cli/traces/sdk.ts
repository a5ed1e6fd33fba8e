// The official SDK, as the command registers it. The build bundles the parts that are used.
import { DiagLogLevel, diag, propagation, trace } from "@opentelemetry/api";
import { W3CTraceContextPropagator } from "@opentelemetry/core";
import { OTLPTraceExporter as JsonExporter } from "@opentelemetry/exporter-trace-otlp-http";
import { OTLPTraceExporter as ProtobufExporter } from "@opentelemetry/exporter-trace-otlp-proto";
import { defaultResource, detectResources, envDetector, resourceFromAttributes } from "@opentelemetry/resources";
import { BasicTracerProvider, BatchSpanProcessor, type SpanExporter } from "@opentelemetry/sdk-trace-base";
import { systemClock, within } from "../../base/clock.ts";
import type { Logger } from "../../base/logger.ts";
import { oneLine } from "../../base/text.ts";
import { VERSION } from "../../base/version.ts";
import { errorCode } from "../../store/home.ts";
import { hasTracingSdk } from "../../supervisor/calls/tracing.ts";
import type { ExportSettings } from "./settings.ts";

/** Clients signal a stdio server 2 s after they have closed its input. */
const FLUSH_TIMEOUT_MS = 1_500;
const MAX_WARNINGS = 20;

export interface TraceExport {
  /** Sends the spans that wait, within a deadline. If that passes, the process exits once its output is written. */
  close(): Promise<void>;
}

/** An SDK that has been preloaded is left in charge. */
export function registerSdk({ protocol, origin, propagates }: ExportSettings, logger: Logger): TraceExport | undefined {
  if (hasTracingSdk()) return undefined;
  logSdkWarnings(logger);
  const exporter = protocol === "http/json" ? new JsonExporter() : new ProtobufExporter();
  const provider = new BasicTracerProvider({
    resource: defaultResource()
      .merge(resourceFromAttributes({ "service.name": "upkeep", "service.version": VERSION }))
      .merge(detectResources({ detectors: [envDetector] })),
    spanProcessors: [new BatchSpanProcessor(loggingOutages(exporter, origin, logger))],
  });
  trace.setGlobalTracerProvider(provider);
  if (propagates) propagation.setGlobalPropagator(new W3CTraceContextPropagator());
  return {
    async close() {
      // A failure has been logged already.
      const flushed = provider.shutdown().catch(() => {});
      const hasEnded = await within(
        systemClock,
        FLUSH_TIMEOUT_MS,
        flushed.then(() => true),
      );
      if (hasEnded) return;
      logger.warn(`The last spans may be lost: ${origin} has not taken them`);
      // The exporter can't be aborted, and its socket or its retries would keep the process alive.
      setImmediate(() => process.stdout.write("", () => process.exit()));
    },
  };
}

/** The SDK reports a bad variable, or spans that it drops, only in this way. */
function logSdkWarnings(logger: Logger): void {
  const seen = new Set<string>();
  const warn = (...parts: unknown[]) => {
    // The first part may be only the name of the component.
    const message = parts.filter((part) => typeof part === "string").join(" ");
    const kind = message.replace(/\d+/g, "");
    if (seen.has(kind) || seen.size >= MAX_WARNINGS) return;
    seen.add(kind);
    logger.warn(`OpenTelemetry: ${oneLine(message)}`);
  };
  // Failed exports come as JSON with the collector's answer, and `loggingOutages` has told of them.
  const error = (...parts: unknown[]) => void (String(parts[0]).startsWith("{") || warn(...parts));
  const ignore = () => {};
  diag.setLogger({ error, warn, info: ignore, debug: ignore, verbose: ignore }, DiagLogLevel.WARN);
}

/** Logs the first failure of a run, and the success that ends it. */
function loggingOutages(exporter: SpanExporter, origin: string, logger: Logger): SpanExporter {
  let isFailing = false;
  return {
    export: (spans, done) =>
      exporter.export(spans, (result) => {
        const { error } = result;
        const hint = "Calls are not affected. Spans are dropped until the collector takes them.";
        if (error && !isFailing)
          logger.warn(`Traces can't be exported to ${origin} (${oneLine(errorCode(error) ?? error.message)})`, {
            hint,
          });
        if (!error && isFailing) logger.info(`Traces are being exported to ${origin} again`);
        isFailing = error !== undefined;
        done(result);
      }),
    shutdown: () => exporter.shutdown(),
  };
}
