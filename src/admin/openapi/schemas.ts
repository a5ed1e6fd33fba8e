// The JSON Schemas of what the API sends. A test checks real answers against them, and allows no field beyond them.
export type Schema = Readonly<Record<string, unknown>>;
type Properties = Readonly<Record<string, Schema>>;

export const ref = (name: string): Schema => ({ $ref: `#/components/schemas/${name}` });
export const list = (items: Schema): Schema => ({ type: "array", items });
export const text: Schema = { type: "string" };
export const anyObject: Schema = { type: "object" };

export function object(required: Properties, optional: Properties = {}, description?: string): Schema {
  return { type: "object", description, required: Object.keys(required), properties: { ...required, ...optional } };
}

export const time: Schema = { type: "string", format: "date-time" };
const count: Schema = { type: "integer" };
const ms: Schema = { type: "number" };
const oneOf = (...values: string[]): Schema => ({ type: "string", enum: values });
/** Not an enum, so that a generated client survives a new value. */
const suchAs = (values: string): Schema => ({ type: "string", examples: values.split(" ") });

const state = suchAs("idle starting ready backoff parked unauthorized stopping stopped");
const kind = suchAs(
  "exited spawn-failed unreachable tls stream-closed unresponsive http unauthorized session-expired timeout protocol too-large overloaded config internal stopped",
);
const phase = suchAs("spawn discover initialize initialized catalog ready close");
const instance = { state, since: time, epoch: count, failures: count, inFlight: count };
const instanceAtTimes = { protocolVersion: text, pid: count, retryAt: time, project: text };

export const SCHEMAS: Properties = {
  Error: object({ error: text }, { rpcError: anyObject }, "What is wrong, and the mend."),
  Replica: object({
    id: text,
    host: text,
    pid: count,
    state: suchAs("serving leaving silent"),
    startedAt: time,
    seenAt: time,
    servers: list(object({ name: text, state, restarts: count, inFlight: count }, { pid: count })),
  }),
  Store: object(
    { address: text, state: suchAs("connected down"), since: time, degraded: list(text) },
    { problem: text },
  ),
  Cause: object(
    { kind, phase, at: time, epoch: count, message: text, hint: text },
    {
      previous: ref("Cause"),
      exitCode: { type: ["integer", "null"] },
      signal: { type: ["string", "null"] },
      stderr: text,
      code: text,
      misses: count,
      status: count,
      retryAfterMs: ms,
      challenge: text,
      budget: text,
      budgetMs: ms,
    },
    "A fault, with secrets masked. Its kind decides which of the optional fields it has.",
  ),
  InstanceStatus: object(instance, instanceAtTimes),
  ServerStatus: object(
    {
      name: text,
      ...instance,
      restarts: count,
      queued: count,
      noise: count,
      instances: list(ref("InstanceStatus")),
      catalog: object(
        { problems: list(text) },
        { tools: count, prompts: count, resources: count, templates: count, held: list(text) },
      ),
    },
    { ...instanceAtTimes, transport: suchAs("stdio http sse"), cause: ref("Cause") },
    "A server has the state of its best instance. Its cause is the last fault, kept after recovery.",
  ),
  LogLine: object({ at: time, source: oneOf("stderr", "noise", "upkeep"), text }),
  Review: object(
    { digest: text, changes: list(object({ tool: text, after: text }, { before: text })) },
    {},
    "The tools of a pinned server that are held back.",
  ),
  Incident: object(
    {
      id: text,
      server: text,
      pid: count,
      outcome: oneOf("open", "recovered", "stopped", "interrupted"),
      startedAt: time,
      durationMs: ms,
      cause: ref("Cause"),
      faults: count,
      attempts: count,
      callsFailed: count,
      callsSavedByWaiting: count,
      callsSavedByReplay: count,
    },
    { endedAt: time, lastCause: ref("Cause") },
    "A spell of trouble, from a fault until the server works again.",
  ),
  CallRecord: object(
    { at: time, method: text, durationMs: ms, outcome: oneOf("ok", "error", "failed", "cancelled") },
    { name: text, client: text, kind, savedBy: oneOf("waiting", "replay") },
    "One finished call, without its arguments or its result.",
  ),
  ServerHistory: object({ incidents: list(ref("Incident")), calls: list(ref("CallRecord")) }, {}, "Newest first."),
  Bucket: object({ at: time, calls: count, errors: count, p50Ms: ms, p95Ms: ms }),
  Totals: object({ calls: count, errors: count, saved: count, incidents: count }),
  ServerOverview: object(
    {
      status: ref("ServerStatus"),
      segments: list(object({ state, from: time })),
      buckets: list(ref("Bucket")),
      totals: ref("Totals"),
    },
    { incident: ref("Incident") },
  ),
  Snapshot: object({
    now: time,
    startedAt: time,
    version: text,
    pid: count,
    bucketMs: ms,
    heartbeatMs: ms,
    servers: list(ref("ServerOverview")),
  }),
  Events: object(
    {},
    {
      snapshot: ref("Snapshot"),
      status: ref("ServerStatus"),
      removed: object({ name: text }),
      incident: ref("Incident"),
      activity: object({
        now: time,
        servers: list(
          object({ name: text, inFlight: count, queued: count, totals: ref("Totals"), buckets: list(ref("Bucket")) }),
        ),
      }),
      heartbeat: object({ now: time }),
      logs: object({ server: text, lines: list(ref("LogLine")), reset: { type: "boolean" }, skipped: count }),
      end: object({ reason: suchAs("shutdown") }),
    },
    "Each key is the name of an event in /api/events, and its value is that event's data.",
  ),
};
