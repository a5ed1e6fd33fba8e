// The API's shapes for the supervisor's own types, which have the doc comments. The compiler keeps each pair equal.
import { z } from "zod";
import type { Cause } from "../lifecycle/cause.ts";
import type { LogLine } from "../supervisor/server/log.ts";
import type { InstanceStatus, ServerStatus } from "../supervisor/status.ts";
import { count, describing, ms, openEnum, text, time } from "./shape-parts.ts";

export const state = openEnum("idle", "starting", "ready", "backoff", "parked", "unauthorized", "stopping", "stopped");

export const causeKind = openEnum(
  "exited",
  "spawn-failed",
  "unreachable",
  "tls",
  "stream-closed",
  "unresponsive",
  "unhealthy",
  "memory",
  "http",
  "unauthorized",
  "session-expired",
  "timeout",
  "protocol",
  "too-large",
  "overloaded",
  "config",
  "internal",
  "stopped",
);

export const cause: z.ZodType<Cause> = describing<Cause>()(
  z
    .object({
      kind: causeKind,
      phase: openEnum("spawn", "discover", "initialize", "initialized", "catalog", "ready", "close"),
      at: time,
      epoch: count,
      message: text,
      hint: text,
      previous: z.lazy(() => cause).optional(),
      exitCode: count.nullish(),
      signal: text.nullish(),
      stderr: text.optional(),
      code: text.optional(),
      memoryBytes: count.optional(),
      maxMemory: count.optional(),
      misses: count.optional(),
      silentSince: time.optional(),
      status: count.optional(),
      retryAfterMs: ms.optional(),
      challenge: text.optional(),
      budget: openEnum(
        "startTimeout",
        "callTimeout",
        "maxCallTime",
        "waitTimeout",
        "probeTimeout",
        "drainTimeout",
      ).optional(),
      budgetMs: ms.optional(),
    })
    .describe("A fault, with secrets masked. Its kind decides which of the optional fields it has."),
);

const instanceFields = {
  state,
  since: time,
  epoch: count,
  failures: count,
  inFlight: count,
  protocolVersion: text.optional(),
  pid: count.optional(),
  retryAt: time.optional(),
  silentSince: time.optional(),
  memoryBytes: count.optional(),
  stale: z.boolean().optional(),
  restartFailed: z.boolean().optional(),
  project: text.optional(),
};

export const instanceStatus = describing<InstanceStatus>()(z.object(instanceFields));

export const serverStatus = describing<ServerStatus>()(
  z
    .object({
      name: text,
      ...instanceFields,
      restarts: count,
      queued: count,
      noise: count,
      instances: z.array(instanceStatus),
      catalog: z.object({
        problems: z.array(text),
        tools: count.optional(),
        prompts: count.optional(),
        resources: count.optional(),
        templates: count.optional(),
        held: z.array(text).optional(),
      }),
      transport: openEnum("stdio", "http", "sse").optional(),
      cause: cause.optional(),
      failing: z.object({ since: time, cause }).optional(),
      package: z
        .object({ name: text, version: text, heldBack: z.object({ version: text, cause }).optional() })
        .optional(),
      perCaller: z
        .object({
          values: z.array(text),
          faults: z.array(z.object({ callers: z.array(text), cause })),
          downFor: z.array(text).optional(),
        })
        .optional(),
    })
    .describe("A server has the state of its best instance. Its cause is the last fault, kept after recovery."),
);

export const logSource = z.enum(["stderr", "noise", "upkeep"]);
export const logLine = describing<LogLine>()(z.object({ at: time, source: logSource, text }));
