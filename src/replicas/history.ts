// History in Redis. Each server has one record per incident, and one record of calls per replica that has run it.
import { INCIDENTS_KEPT, runOf } from "../history/incidents.ts";
import type { HistoryStores } from "../history/stores.ts";
import { asOfNow, isCall, isIncident } from "../host/history/files.ts";
import { parseOrNothing } from "../store/redis/record.ts";
import type { ReplicatedCache } from "../store/redis/replicated-cache.ts";
import { liveReplica } from "./members.ts";

const LIFETIME_MS = 30 * 86_400_000;
const RUNS_KEPT = 16;

/** `run` is this replica's id. A caller that only reads may leave it out. */
export function sharedHistory(cache: ReplicatedCache, run = "reader"): HistoryStores {
  const save = (space: string, key: string, value: unknown, kept: number) => {
    const saving = cache.put(space, key, JSON.stringify(value), LIFETIME_MS);
    for (const [oldest] of cache.list(space).slice(0, -kept)) void cache.remove(space, oldest);
    return saving;
  };
  return {
    incidents: {
      save: (incident) => save(`incidents ${incident.server}`, incident.id, incident, INCIDENTS_KEPT),
      async list(server) {
        const stored = cache.list(`incidents ${server}`).map(([, text]) => parseOrNothing(text));
        return stored.filter(isIncident).map((each) => asOfNow(each, liveReplica(cache, runOf(each)) !== undefined));
      },
    },
    calls: {
      save: (server, calls) => save(`calls ${server}`, run, calls, RUNS_KEPT),
      async listOthers(server) {
        const others = cache.list(`calls ${server}`).filter(([writer]) => writer !== run);
        return others.flatMap(([, text]) => parseOrNothing(text)).filter(isCall);
      },
    },
  };
}
