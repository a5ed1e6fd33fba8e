// The named schemas of the OpenAPI description, and the conversion of shapes to JSON Schema.

import { isDeepStrictEqual } from "node:util";
import { z } from "zod";
import { anyObject, count, describing, openEnum, text, time } from "../../history/shape-parts.ts";
import {
  bucket,
  callRecord,
  configProblem,
  events,
  incident,
  serverHistory,
  serverOverview,
  snapshot,
  totals,
} from "../../history/shapes.ts";
import { cause, instanceStatus, logLine, serverStatus, state } from "../../history/status-shapes.ts";
import type { AuditStatus } from "../../supervisor/audit.ts";
import type { Review } from "../../supervisor/catalog/pins/review.ts";
import type { Details } from "../details.ts";
import type { ReplicaStatus, StoreStatus } from "../replicas.ts";

export const apiError = z
  .object({ error: text, rpcError: anyObject.optional() })
  .describe("What is wrong, and the fix.");

export const replica = describing<ReplicaStatus>()(
  z.object({
    id: text,
    host: text,
    pid: count,
    state: openEnum("serving", "leaving", "silent"),
    startedAt: time,
    seenAt: time,
    takesTurns: z.boolean().optional(),
    servers: z.array(
      z.object({
        name: text,
        state,
        restarts: count,
        inFlight: count,
        pid: count.optional(),
        turn: openEnum("waiting", "restarting", "failed").optional(),
        entryDigest: text.optional(),
        downFor: z.array(text).optional(),
      }),
    ),
  }),
);

export const store = describing<StoreStatus>()(
  z.object({
    address: text,
    state: openEnum("connected", "down"),
    since: time,
    degraded: z.array(text),
    problem: text.optional(),
  }),
);

export const audit = describing<AuditStatus>()(z.object({ target: text, lost: count, problem: text.optional() }));

const details = describing<Details>()(
  z
    .object({
      command: text.optional(),
      key: text,
      config: z.object({ path: text, isDefault: z.boolean() }).optional(),
      servers: z.array(
        z.object({
          name: text,
          clients: z.array(z.object({ name: text, project: text.optional() })),
          tokens: count.optional(),
          memoryBytes: count.optional(),
          stale: z.boolean().optional(),
        }),
      ),
      replication: z.object({ replica: text, replicas: z.array(replica), store }).optional(),
    })
    .describe("Only with `?details`: after the snapshot, and then at most once a second, when it has changed."),
);

export const review = describing<Review>()(
  z
    .object({ digest: text, changes: z.array(z.object({ tool: text, after: text, before: text.optional() })) })
    .describe("The tools of a pinned server that are held back."),
);

const NAMED: Readonly<Record<string, z.ZodType>> = {
  Error: apiError,
  Replica: replica,
  Store: store,
  Audit: audit,
  Cause: cause,
  InstanceStatus: instanceStatus,
  ServerStatus: serverStatus,
  LogLine: logLine,
  Review: review,
  Incident: incident,
  CallRecord: callRecord,
  ServerHistory: serverHistory,
  Bucket: bucket,
  Totals: totals,
  ServerOverview: serverOverview,
  ConfigProblem: configProblem,
  Snapshot: snapshot,
  Details: details,
  Events: events
    .extend({ details })
    .partial()
    .describe("Each key is the name of an event in /api/events, and its value is that event's data."),
};

const uri = (name: string) => `#/components/schemas/${name}`;

export const namedSchemas = (): Record<string, object> => convert(NAMED);

/** A named shape becomes a reference, wherever it appears. */
export function jsonSchemaOf(shape: z.ZodType): object | undefined {
  const name = Object.keys(NAMED).find((each) => NAMED[each] === shape);
  return name ? { $ref: uri(name) } : convert({ ...NAMED, unnamed: shape }).unnamed;
}

function convert(shapes: Readonly<Record<string, z.ZodType>>): Record<string, object> {
  const registry = z.registry<{ id: string }>();
  for (const [id, shape] of Object.entries(shapes)) registry.add(shape, { id });
  // With `io: "input"`, objects allow unknown fields, which later releases may add.
  const { schemas } = z.toJSONSchema(registry, {
    io: "input",
    uri,
    override: ({ jsonSchema }) => simplify(jsonSchema),
  });
  return Object.fromEntries(Object.entries(schemas).map(([name, { $schema, $id, ...schema }]) => [name, schema]));
}

/** Removes keywords that say nothing, and constraints that zod adds but the API does not promise. */
function simplify(schema: z.core.JSONSchema.BaseSchema): void {
  if (schema.examples) delete schema.enum;
  if (schema.format) delete schema.pattern;
  if (isDeepStrictEqual(schema.properties, {})) delete schema.properties;
  if (isDeepStrictEqual(schema.additionalProperties, {})) delete schema.additionalProperties;
  if (schema.minimum === Number.MIN_SAFE_INTEGER) delete schema.minimum;
  if (schema.maximum === Number.MAX_SAFE_INTEGER) delete schema.maximum;
}
