import { VERSION } from "../../base/version.ts";
import type { Snapshot } from "../shapes.ts";
import type { Observer } from "./observer.ts";
import { BUCKET_MS } from "./traffic.ts";

export const HEARTBEAT_MS = 3_000;

export function snapshotOf({ fleet, startedAt, chronicles }: Observer): Snapshot {
  return {
    now: new Date(fleet.runtime.clock.date()).toISOString(),
    startedAt: new Date(startedAt).toISOString(),
    version: VERSION,
    pid: process.pid,
    bucketMs: BUCKET_MS,
    heartbeatMs: HEARTBEAT_MS,
    servers: chronicles.map(({ overview }) => overview),
  };
}
