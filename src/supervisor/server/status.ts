import { oneLine } from "../../base/text.ts";
import type { Cause } from "../../lifecycle/cause.ts";
import { KINDS } from "../../protocol/listings.ts";
import { bestOf } from "../calls/dispatcher.ts";
import { transportOf } from "../connection/handshake.ts";
import type { Pool } from "../pool/pool.ts";
import type { CatalogStatus, InstanceStatus, ServerStatus } from "../status.ts";

const isBroken = ({ context }: Pool) => context.launch.kind === "broken";

/** Beside the pools of clients and workspaces, the default pool counts only while it runs for someone. */
export function poolsInUse(defaultPool: Pool, others: readonly Pool[]): readonly Pool[] {
  const unused =
    defaultPool.isIdle ||
    defaultPool.isStopped ||
    isBroken(defaultPool) ||
    (defaultPool.context.settings.isolation === "client" && others.some(({ owner }) => owner));
  return others.length > 0 && unused ? others : [defaultPool, ...others];
}

export function statusOf(defaultPool: Pool, others: readonly Pool[]): ServerStatus {
  const pools = poolsInUse(defaultPool, others);
  const { name, log } = defaultPool.context;
  const best = bestOf(pools.flatMap(({ instances }) => instances));
  const bestPool = pools.find(({ instances }) => instances.includes(best)) ?? defaultPool;
  // A variable that upkeep's own environment lacks is no fault of a server whose clients bring that variable.
  const ignoresDefault = isBroken(defaultPool) && !pools.includes(defaultPool);
  const instances = pools.flatMap(instancesOf);
  const status: ServerStatus = {
    name,
    ...best.status,
    restarts: log.restarts - (ignoresDefault ? defaultPool.best.state.restarts : 0),
    inFlight: instances.reduce((sum, { inFlight }) => sum + inFlight, 0),
    queued: [defaultPool, ...others].reduce((sum, { queued }) => sum + queued, 0),
    noise: log.noise,
    instances,
    catalog: catalogStatus(bestPool.owner && defaultPool.catalog.identity ? defaultPool : bestPool),
  };
  const transport = transportOf(bestPool.context);
  const cause = ignoresDefault ? latestCause(pools) : log.cause;
  const memoryBytes = instances.reduce((sum, each) => sum + (each.memoryBytes ?? 0), 0);
  if (memoryBytes > 0) status.memoryBytes = memoryBytes;
  if (instances.some(({ stale }) => stale)) status.stale = true;
  if (instances.some(({ restartFailed }) => restartFailed)) status.restartFailed = true;
  if (transport) status.transport = transport;
  if (cause) status.cause = cause;
  if (best.package) status.package = best.package;
  return status;
}

function instancesOf({ allInstances, context: { project } }: Pool): InstanceStatus[] {
  return allInstances.map(({ status }) => (project ? { ...status, project: project.folder } : status));
}

function latestCause(pools: readonly Pool[]): Cause | undefined {
  const causes = pools.flatMap(({ instances }) => instances.flatMap(({ state }) => state.cause ?? []));
  return causes.sort((a, b) => (a.at < b.at ? 1 : -1))[0];
}

function catalogStatus({ catalog, context }: Pool): CatalogStatus {
  const status: CatalogStatus = { problems: catalog.problems.map((problem) => oneLine(context.redact(problem))) };
  if (catalog.pins) status.held = catalog.pins.unapproved.map((tool) => oneLine(context.redact(tool)));
  for (const kind of KINDS) {
    const listing = catalog.listing(kind);
    if (listing) status[kind] = listing.entries.size;
  }
  return status;
}
