// What /api/events and the history routes send. The types and the OpenAPI description both come from these shapes.
// Import only types from this file: the shapes themselves are for the build, and loading them loads zod.
// Times are ISO 8601 strings, and durations are milliseconds. Any text may have come from a server or a client, so it
// must be shown as text. Later releases may add fields and events.
import { z } from "zod";
import type { Cause } from "../lifecycle/cause.ts";
import type { StateName } from "../lifecycle/state.ts";
import type { Outcome as CallOutcome } from "../supervisor/calls/call.ts";
import type { LogLine } from "../supervisor/server/log.ts";
import type { InstanceStatus, ServerStatus } from "../supervisor/status.ts";
import { count, describing, ms, openEnum, text, time } from "./shape-parts.ts";
import { cause, causeKind, logLine, logSource, serverStatus, state } from "./status-shapes.ts";

export type { CallOutcome, Cause, InstanceStatus, LogLine, ServerStatus, StateName };

export type CallRecord = z.infer<typeof callRecord>;
export const callRecord = z
  .object({
    /** When it ended. */
    at: time,
    method: text,
    /** The tool or prompt, if the server lists it. */
    name: text.optional(),
    /** The name of the client's token, or else the name that the client gave itself. */
    client: text.optional(),
    durationMs: ms,
    outcome: describing<CallOutcome>()(z.enum(["ok", "error", "failed", "cancelled"])),
    /** The kind of the cause, if the call failed. */
    kind: causeKind.optional(),
    savedBy: z.enum(["waiting", "replay"]).optional(),
  })
  .describe("One finished call, without its arguments or its result.");

export type Incident = z.infer<typeof incident>;
export type IncidentOutcome = Incident["outcome"];
export const incident = z
  .object({
    /** Stays the same through every update. */
    id: text,
    server: text,
    /** The upkeep process that recorded it. */
    pid: count,
    /** `stopped`: the server was stopped or removed, or upkeep shut down. `interrupted`: upkeep was killed. */
    outcome: z.enum(["open", "recovered", "stopped", "interrupted"]),
    /** The last sign of life, so it may be earlier than the first fault, and a later fault may move it back. */
    startedAt: time,
    /** Absent while it is open. For an interrupted incident, the time at which it was last saved. */
    endedAt: time.optional(),
    /** The duration so far, if it is open. */
    durationMs: ms,
    /** The fault that began it. */
    cause,
    /** The latest fault, if there was more than one. */
    lastCause: cause.optional(),
    /** The memory of the process that had the first fault, as last measured before it. */
    memoryBytes: count.optional(),
    faults: count,
    /** Attempts to connect, the one that succeeded included. 0 if the connection outlived the fault. */
    attempts: count,
    /** Calls that upkeep could not complete, and those that ended in an error while the server was failing. */
    callsFailed: count,
    /** The first 50 of them. Only in a server's history, and only for the admin token. */
    failedCalls: z.array(callRecord).optional(),
    /** Calls that were answered after waiting for the server to come back. */
    callsSavedByWaiting: count,
    /** Calls that were answered after being sent again. */
    callsSavedByReplay: count,
  })
  .describe("An outage, from a fault until the server works again. A crash loop is one incident.");

/** Part of an uptime strip. It lasts until the next one begins, and the last one until now. */
export type Segment = z.infer<typeof segment>;
const segment = z.object({
  state,
  from: time,
  /** The server was not serving, whatever its state says: it failed its calls, was frozen, or its start was to fail. */
  down: z.literal(true).optional(),
  /** It is down for answering no probe. If the server answers after all, the segment is taken back. */
  silent: z.literal(true).optional(),
  /** Set where short segments were merged into the worst of them: the shares of its time that count as up and as down. */
  shares: z.object({ up: z.number(), down: z.number() }).optional(),
});

/** The calls that ended in the `bucketMs` after `at`. Percentiles are estimates, good to about 10%. */
export type Bucket = z.infer<typeof bucket>;
export const bucket = z.object({
  at: time,
  calls: count,
  /** Calls whose outcome is `error` or `failed`. */
  errors: count,
  p50Ms: ms,
  p95Ms: ms,
});

/** Counted since this upkeep process started. A server that is added again goes on from its earlier figures. */
export type Totals = z.infer<typeof totals>;
export const totals = z.object({
  calls: count,
  /** Calls whose outcome is `error` or `failed`. */
  errors: count,
  /** Calls that were saved by waiting or by replay. */
  saved: count,
  incidents: count,
});

/** Everything that a list of servers shows about one server. */
export type ServerOverview = z.infer<typeof serverOverview>;
export const serverOverview = z.object({
  status: serverStatus,
  /** Oldest first, since the server was first added to this upkeep process, and at most 120. */
  segments: z.array(segment),
  /** Oldest first, for the last 180 spans of `bucketMs`. A span without calls is left out. */
  buckets: z.array(bucket),
  totals,
  /** The latest incident, open or not, that this upkeep process has seen. */
  incident: incident.optional(),
});

/** `GET /api/servers/NAME/history`. Without `?scope=own`, it has what every upkeep process of this home has saved. */
export type ServerHistory = z.infer<typeof serverHistory>;
export const serverHistory = z
  .object({
    /** At most 100. */
    incidents: z.array(incident),
    /** At most 100, unless `?calls=all` asks for all that are kept. Only for the admin token: empty for a monitor token. */
    calls: z.array(callRecord),
  })
  .describe("Newest first.");

/** `GET /api/servers/NAME/logs/saved`. */
export type SavedLog = z.infer<typeof savedLog>;
export const savedLog = z.object({
  /** Oldest first. `pid` is that of the upkeep process that wrote the line. */
  logs: z.array(z.object({ at: time, pid: count, source: logSource, text })),
  /** If there are earlier lines, `?before=` takes this to get them. */
  earlier: text.optional(),
});

export type ConfigProblem = z.infer<typeof configProblem>;
export const configProblem = z
  .object({
    file: text,
    line: count.optional(),
    /** Begins with the file and the line. It quotes no value. */
    message: text,
    hint: text,
    /** The first of the saves that could not be applied. */
    since: time,
  })
  .describe("Why the config file, as it is now, is not applied. The servers run as it last described them.");

/** `GET /api/overview`, and the first event of every stream. */
export type Snapshot = z.infer<typeof snapshot>;
export const snapshot = z.object({
  /** upkeep's own time, for countdowns on a machine whose clock differs. */
  now: time,
  startedAt: time,
  version: text,
  pid: count,
  bucketMs: ms,
  /** A stream that has been silent for a few times this long is dead. */
  heartbeatMs: ms,
  /** Sorted by name. */
  servers: z.array(serverOverview),
  /** The last 50 servers that were removed or renamed, oldest first. Each is `stopped` since then. */
  removed: z.array(serverOverview).optional(),
  /** Of all servers, the removed ones included. */
  totals: totals.optional(),
  configProblem: configProblem.optional(),
});

/** The figures of one server that change with its calls. */
export type ServerActivity = z.infer<typeof serverActivity>;
const serverActivity = z.object({
  name: text,
  inFlight: count,
  queued: count,
  totals,
  /** The latest one or two. Each replaces the bucket with the same `at`, or is appended. */
  buckets: z.array(bucket),
});

/**
 * `GET /api/events`: each key is an SSE `event:` name, and its value is the JSON on the one `data:` line. There are no
 * event ids, so a reader that reconnects starts again from a new snapshot. A reader that falls far behind is cut off.
 */
export type Events = z.infer<typeof events>;
export type EventName = keyof Events;
export const events = z.object({
  snapshot,
  /** A status has changed, or a server was added. A new `state` begins a new segment at `since`. */
  status: serverStatus,
  /** `overview` is what the next snapshot lists under `removed`. */
  removed: z.object({ name: text, overview: serverOverview.optional() }),
  /** The config file could not be applied, or, without `problem`, has been applied again. */
  config: z.object({ problem: configProblem.optional() }),
  /** An incident has opened, changed or ended. It replaces the one with the same `id`. */
  incident,
  /** At most once a second, with only the servers for which something has changed. */
  activity: z.object({ now: time, servers: z.array(serverActivity), totals: totals.optional() }),
  /** Every `heartbeatMs`, whatever else is sent. */
  heartbeat: z.object({ now: time }),
  /**
   * Only with `?logs=NAME`, which needs the admin token. The first, sent right after the snapshot, holds the lines
   * kept so far and has `reset`; so does the first after the server was replaced. `skipped` lines came too fast.
   */
  logs: z.object({ server: text, lines: z.array(logLine), reset: z.boolean(), skipped: count }),
  /** The last event when upkeep stops. A stream whose token is revoked is closed without it, and a retry gets a 401. */
  end: z.object({ reason: openEnum("shutdown") }),
});
