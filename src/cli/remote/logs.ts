import type { LogLine } from "../../supervisor/server/log.ts";
import { callApi } from "./client.ts";
import { pathOf, type RunningServer } from "./find.ts";

/** Reads the recent lines that an upkeep process holds in memory. Each call resolves to those that are new. */
export function remoteLogs(found: RunningServer): () => Promise<LogLine[]> {
  let latest = "";
  let seenAtLatest = 0;
  return async () => {
    const { logs = [] } = await callApi<{ logs?: LogLine[] }>(found.upkeep, "GET", `${pathOf(found)}/logs`);
    const fresh = logs.filter(({ at }) => at >= latest).filter(({ at }, index) => at > latest || index >= seenAtLatest);
    latest = logs.at(-1)?.at ?? latest;
    seenAtLatest = logs.filter(({ at }) => at === latest).length;
    return fresh;
  };
}
