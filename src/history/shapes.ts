// What /api/events and the history routes send. Times are ISO 8601 strings, and durations are milliseconds.
// Every text may have come from a server or a client: show it as text. Later releases may add fields and events.
import type { Cause } from "../lifecycle/cause.ts";
import type { StateName } from "../lifecycle/state.ts";
import type { Outcome as CallOutcome } from "../supervisor/calls/call.ts";
import type { LogLine } from "../supervisor/server/log.ts";
import type { InstanceStatus, ServerStatus } from "../supervisor/status.ts";

export type { CallOutcome, Cause, InstanceStatus, LogLine, ServerStatus, StateName };

/** `stopped`: it was stopped or removed, or upkeep shut down. `interrupted`: upkeep was killed while it was open. */
export type IncidentOutcome = "open" | "recovered" | "stopped" | "interrupted";

/** A spell of trouble, from a fault until the server works again. A crash loop is one incident. */
export interface Incident {
  /** Stays the same through every update. */
  id: string;
  server: string;
  /** Of the upkeep that saw it. */
  pid: number;
  outcome: IncidentOutcome;
  startedAt: string;
  /** Absent while it is open. For an interrupted one, when upkeep last wrote of it. */
  endedAt?: string;
  /** So far, if it is open. */
  durationMs: number;
  /** The fault that began it. */
  cause: Cause;
  /** The latest fault, if there was more than one. */
  lastCause?: Cause;
  faults: number;
  /** Attempts to connect, the one that succeeded included. 0 if the connection outlived the fault. */
  attempts: number;
  callsFailed: number;
  /** Calls that were answered after waiting for the server to come back. */
  callsSavedByWaiting: number;
  /** Calls that were answered after being sent again. */
  callsSavedByReplay: number;
}

/** One finished call. Its arguments and its result are never kept. */
export interface CallRecord {
  /** When it ended. */
  at: string;
  method: string;
  /** The tool or prompt, where the server lists it. */
  name?: string;
  /** The name of its token, or else the name that the client gave itself. */
  client?: string;
  durationMs: number;
  outcome: CallOutcome;
  /** Of the cause, where it failed. */
  kind?: Cause["kind"];
  savedBy?: "waiting" | "replay";
}

/** Part of an uptime strip. It lasts until the next one begins, and the last one until now. */
export interface Segment {
  state: StateName;
  from: string;
}

/** The calls that ended in the `bucketMs` after `at`. Percentiles are estimates, good to about 10%. */
export interface Bucket {
  at: string;
  calls: number;
  /** Those whose outcome is `error` or `failed`. */
  errors: number;
  p50Ms: number;
  p95Ms: number;
}

/** Since this upkeep took the server on. */
export interface Totals {
  calls: number;
  /** Those whose outcome is `error` or `failed`. */
  errors: number;
  /** By waiting or replay. */
  saved: number;
  incidents: number;
}

/** All that a list of servers shows of one. */
export interface ServerOverview {
  status: ServerStatus;
  /** Oldest first, since this upkeep took the server on; at most the last 120. */
  segments: Segment[];
  /** Oldest first, for the last 180 spans of `bucketMs`. One without calls is left out. */
  buckets: Bucket[];
  totals: Totals;
  /** The latest, open or not, that this upkeep has seen. */
  incident?: Incident;
}

/** `GET /api/servers/NAME/history`. It includes what earlier upkeeps, and others on the same home, have written. */
export interface ServerHistory {
  /** Newest first; at most 100. */
  incidents: Incident[];
  /** Newest first; at most 100. Only for the admin token: empty for a monitor token. */
  calls: CallRecord[];
}

/** `GET /api/overview`, and the first event of every stream. */
export interface Snapshot {
  /** upkeep's own time, for countdowns on a machine whose clock differs. */
  now: string;
  startedAt: string;
  version: string;
  pid: number;
  bucketMs: number;
  /** A stream that has been silent for a few times this long is dead. */
  heartbeatMs: number;
  /** By name. */
  servers: ServerOverview[];
}

/** What calls have changed for one server. */
export interface ServerActivity {
  name: string;
  inFlight: number;
  queued: number;
  totals: Totals;
  /** The latest one or two. Each replaces the bucket with the same `at`, or is appended. */
  buckets: Bucket[];
}

/**
 * `GET /api/events`: each key is an SSE `event:` name, and its value is the JSON on the one `data:` line.
 * There are no event ids: a reader that reconnects starts again from a new snapshot. One that falls far behind is cut off.
 */
export interface Events {
  snapshot: Snapshot;
  /** A status has changed, or a server was added. A new `state` begins a new segment at `since`. */
  status: ServerStatus;
  removed: { name: string };
  /** One has opened, changed or ended. It replaces the one with the same `id`. */
  incident: Incident;
  /** At most once a second, with only the servers for which something has changed. */
  activity: { now: string; servers: ServerActivity[] };
  /** Every `heartbeatMs`, whatever else is sent. */
  heartbeat: { now: string };
  /**
   * Only with `?logs=NAME`, which needs the admin token. The first, sent right after the snapshot, holds the lines
   * kept so far and has `reset`; so does the first after the server was replaced. `skipped` lines came too fast.
   */
  logs: { server: string; lines: LogLine[]; reset: boolean; skipped: number };
  /** The last event when upkeep stops. A stream whose token is revoked is just cut, and the next try gets a 401. */
  end: { reason: "shutdown" };
}

export type EventName = keyof Events;
