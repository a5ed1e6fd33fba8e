// History in Redis: for each server a record an incident, and a record of calls for each replica that has run it.
import { INCIDENTS_KEPT, runOf } from "../history/incidents.ts";
import type { HistoryStores } from "../history/stores.ts";
import { asOfNow, isCall, isIncident } from "../host/history/files.ts";
import { parseOrNothing } from "../store/redis/record.ts";
import type { ReplicatedCache } from "../store/redis/replicated-cache.ts";
import { livingReplica } from "./members.ts";

const LIFETIME_MS = 30 * 86_400_000;
const RUNS_KEPT = 16;

/** `run` is this replica's id. Who only reads needs none. */
export function sharedHistory(mirror: ReplicatedCache, run = "reader"): HistoryStores {
  const save = (space: string, key: string, value: unknown, kept: number) => {
    const saving = mirror.put(space, key, JSON.stringify(value), LIFETIME_MS);
    for (const [oldest] of mirror.list(space).slice(0, -kept)) void mirror.remove(space, oldest);
    return saving;
  };
  return {
    incidents: {
      save: (incident) => save(`incidents ${incident.server}`, incident.id, incident, INCIDENTS_KEPT),
      async list(server) {
        const stored = mirror.list(`incidents ${server}`).map(([, text]) => parseOrNothing(text));
        return stored.filter(isIncident).map((each) => asOfNow(each, livingReplica(mirror, runOf(each)) !== undefined));
      },
    },
    calls: {
      save: (server, calls) => save(`calls ${server}`, run, calls, RUNS_KEPT),
      async listOthers(server) {
        const others = mirror.list(`calls ${server}`).filter(([writer]) => writer !== run);
        return others.flatMap(([, text]) => parseOrNothing(text)).filter(isCall);
      },
    },
  };
}
