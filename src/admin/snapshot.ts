import { VERSION } from "../base/version.ts";
import type { History } from "../history/history.ts";
import { overviewOfRemoved } from "../history/removed-servers.ts";
import type { Snapshot } from "../history/shapes.ts";
import { BUCKET_MS } from "../history/traffic.ts";

export const HEARTBEAT_MS = 3_000;

export function snapshotOf({ fleet, startedAt, recorders, removed, totals, configProblem }: History): Snapshot {
  const date = fleet.runtime.clock.date();
  return {
    now: new Date(date).toISOString(),
    startedAt: new Date(startedAt).toISOString(),
    version: VERSION,
    pid: process.pid,
    bucketMs: BUCKET_MS,
    heartbeatMs: HEARTBEAT_MS,
    servers: recorders.map(({ overview }) => overview),
    removed: removed.all.map((server) => overviewOfRemoved(server, date)),
    totals,
    configProblem,
  };
}
