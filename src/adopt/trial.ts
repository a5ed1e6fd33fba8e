// Starts a server once, to learn whether upkeep can run it and whether it asks for roots, and caches its catalog.

import { Listeners } from "../base/listeners.ts";
import { VERSION } from "../base/version.ts";
import { DEFAULT_FLEET_SETTINGS, type ServerSpec } from "../config/settings.ts";
import type { Cause } from "../lifecycle/cause.ts";
import { Body } from "../protocol/body.ts";
import { LATEST_LEGACY_VERSION } from "../protocol/eras.ts";
import { decodeObject, encode } from "../protocol/json.ts";
import { KINDS } from "../protocol/listings.ts";
import { ErrorCode, errorAnswer } from "../protocol/message.ts";
import type { Catalog } from "../supervisor/catalog/catalog.ts";
import type { Client } from "../supervisor/client.ts";
import { SHARED_PROFILE } from "../supervisor/connection/client-profile.ts";
import { Fleet } from "../supervisor/fleet.ts";
import type { Runtime } from "../supervisor/runtime.ts";
import type { Server } from "../supervisor/server/server.ts";
import { trialStartTimeout } from "./time-limits.ts";

/** How long after its first listing a server may still ask for roots. `server-everything` waits 350 ms to do so. */
const ROOTS_WAIT_MS = 1_000;

export type TrialCause = Pick<Cause, "kind" | "message">;

export type Trial =
  | { readonly outcome: "works"; readonly tools: number; readonly asksForRoots: boolean }
  | { readonly outcome: "failed"; readonly cause: TrialCause };

/** Each start is bounded by the server's `startTimeout`, and no process is left when this resolves. */
export async function tryServer(given: ServerSpec, runtime: Runtime): Promise<Trial> {
  const spec = { ...given, settings: { ...given.settings, startTimeout: trialStartTimeout(given.settings) } };
  const { trial, catalog } = await withFleet({ ...runtime, store: undefined }, (fleet) => observe(fleet, spec));
  if (trial.outcome === "works") await withFleet(runtime, (fleet) => fillCache(fleet, spec, catalog));
  return trial;
}

/** Connects once, and returns why the server did not list its tools, or undefined if it did. Nothing is cached. */
export function tryListing(spec: ServerSpec, runtime: Runtime): Promise<TrialCause | undefined> {
  return withFleet({ ...runtime, store: undefined }, async (fleet) => {
    const server = fleet.add({ ...spec, settings: { ...spec.settings, lazy: false, isolation: "shared" } });
    await firstListing(server);
    return server.defaultPool.catalog.listing("tools") ? undefined : causeOf(server);
  });
}

const causeOf = (server: Server): TrialCause => server.status.cause ?? server.defaultPool.whyUnlisted("tools").cause;

/** What a server lists may depend on its client, so the cache needs a start of its own. `capable` is the first one's. */
async function fillCache(fleet: Fleet, spec: ServerSpec, capable: Catalog): Promise<void> {
  const server = fleet.add({ ...spec, settings: { ...spec.settings, lazy: false } });
  await firstListing(server);
  const { catalog, catalogLoader } = server.defaultPool;
  const isSame =
    catalog.differences(capable).length === 0 && catalog.identity?.instructions === capable.identity?.instructions;
  if (isSame) await catalogLoader.shareCache();
}

async function observe(fleet: Fleet, spec: ServerSpec): Promise<{ trial: Trial; catalog: Catalog }> {
  const rootsRequests = new Listeners();
  let asksForRoots = false;
  const server = fleet.add({ ...spec, settings: { ...spec.settings, lazy: false, instances: 1 } }, { dedicated: true });
  server.assignClient(
    capableClient(() => {
      asksForRoots = true;
      rootsRequests.emit();
    }),
  );
  await firstListing(server);
  const { catalog } = server.defaultPool;
  const tools = catalog.listing("tools")?.entries.size;
  if (tools === undefined) return { catalog, trial: { outcome: "failed", cause: causeOf(server) } };
  await rootsRequests.until(() => asksForRoots, fleet.runtime.clock, ROOTS_WAIT_MS);
  return { catalog, trial: { outcome: "works", tools, asksForRoots } };
}

/** Waits for listings of every kind. `attach` asks for them all, and a cache miss would start a lazy server. */
function firstListing({ defaultPool: pool, settings }: Server): Promise<unknown> {
  const limit = settings.startTimeout + settings.closeTimeout;
  return Promise.all(KINDS.map((kind) => pool.catalogLoader.listed(kind, limit, true)));
}

function capableClient(onAsked: () => void): Client {
  return {
    id: "import",
    profile: {
      protocolVersion: LATEST_LEGACY_VERSION,
      info: encode({ name: "upkeep", version: VERSION }),
      capabilities: encode({ ...decodeObject(SHARED_PROFILE.capabilities), roots: { listChanged: true } }),
    },
    notified() {},
    asked({ method, answer }) {
      if (method !== "roots/list") return answer(errorAnswer(ErrorCode.methodNotFound, "This client only gives roots"));
      onAsked();
      answer({ result: Body.of({ roots: [] }) });
    },
  };
}

async function withFleet<T>(runtime: Runtime, use: (fleet: Fleet) => Promise<T>): Promise<T> {
  const fleet = new Fleet(DEFAULT_FLEET_SETTINGS, runtime);
  try {
    return await use(fleet);
  } finally {
    await fleet.close();
  }
}
