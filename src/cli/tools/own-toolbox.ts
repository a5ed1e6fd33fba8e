import { callTool, listTools } from "../../admin/tools.ts";
import { systemClock } from "../../base/clock.ts";
import type { FleetSettings, ServerSpec } from "../../config/settings.ts";
import { followStderr, OwnFleet } from "../local/fleet.ts";
import type { Toolbox } from "./toolbox.ts";

/** A person is waiting, so a server gets one more try, which a safe replay needs, and no long backoff. */
const MAX_FAILURES = 2;

/** To be listed, a server starts only if its catalog is not cached. To be called, it starts at once. */
export async function withOwnToolboxes(
  settings: FleetSettings,
  specs: readonly ServerSpec[],
  toCall: boolean,
  use: (toolboxes: Toolbox[]) => Promise<void>,
): Promise<void> {
  const fleet = new OwnFleet(settings, { cacheCatalogs: true });
  try {
    await use(specs.map((spec) => ownToolbox(fleet, spec, toCall)));
  } finally {
    await fleet.close();
  }
}

function ownToolbox(fleet: OwnFleet, spec: ServerSpec, toCall: boolean): Toolbox {
  const maxFailures = Math.min(spec.settings.maxFailures, MAX_FAILURES);
  const server = fleet.add(spec, { lazy: !toCall, maxFailures });
  return {
    name: spec.name,
    host: undefined,
    activity: followStderr(server),
    async list() {
      // A call is checked against what the server lists now, not against the cache.
      const started = toCall ? server.pool.settled() : Promise.resolve();
      return (await fleet.unlessInterrupted(started.then(() => listTools(server, systemClock)))).json;
    },
    async call(params, onProgress) {
      const reply = await callTool(server, params, { signal: fleet.signal, onProgress });
      if (reply === undefined) throw fleet.signal.reason;
      return reply.json;
    },
  };
}
