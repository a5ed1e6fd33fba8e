import { callTool, listTools } from "../../admin/tools.ts";
import { systemClock } from "../../base/clock.ts";
import type { FleetSettings, ServerSpec } from "../../config/settings.ts";
import { followStderr, LocalFleet } from "../local/fleet.ts";
import type { ToolSource } from "./types.ts";

/** The user is waiting, so a server gets no long backoff. It gets one retry, which a safe replay needs. */
const MAX_FAILURES = 2;

/** For a listing, a server starts only if its catalog is not cached. For a call, it starts at once. */
export async function withLocalSources(
  settings: FleetSettings,
  specs: readonly ServerSpec[],
  toCall: boolean,
  use: (sources: ToolSource[]) => Promise<void>,
): Promise<void> {
  const fleet = new LocalFleet(settings, { persistent: true });
  try {
    if (toCall) await fleet.recordCalls();
    await use(specs.map((spec) => localSource(fleet, spec, toCall)));
  } finally {
    await fleet.close();
  }
}

function localSource(fleet: LocalFleet, spec: ServerSpec, toCall: boolean): ToolSource {
  const maxFailures = Math.min(spec.settings.maxFailures, MAX_FAILURES);
  const server = fleet.add(spec, { lazy: !toCall, maxFailures });
  return {
    name: spec.name,
    host: undefined,
    activity: followStderr(server),
    async list() {
      // A call is checked against what the server lists now, not against the cache.
      const started = toCall ? server.defaultPool.settled() : Promise.resolve();
      return (await fleet.unlessInterrupted(started.then(() => listTools(server, systemClock)))).json;
    },
    async call(params, onProgress) {
      const reply = await callTool(server, params, { signal: fleet.signal, onProgress });
      if (reply === undefined) throw fleet.signal.reason;
      return reply.json;
    },
  };
}
