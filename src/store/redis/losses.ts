// A flush or an eviction sends no message and breaks no connection, so Redis is asked about them.
import { RUN_ID_KEY, type Send } from "./commands.ts";

export interface Losses {
  readonly isFlushed: boolean;
  /** How many keys Redis has evicted since it started. */
  readonly evictions: string;
  /** The `maxmemory-policy`, if Redis may evict keys. */
  readonly evictionPolicy: string | undefined;
}

/** Where INFO is forbidden, only a flush is noticed. */
const READ_LOSSES = `
local info = redis.pcall("INFO")
local function field(name)
  return type(info) == "string" and string.match(info, "\\n" .. name .. ":(%S+)") or ""
end
return { redis.call("GET", KEYS[1]) or "", field("evicted_keys"), field("maxmemory"), field("maxmemory_policy") }`;

export async function readLosses(send: Send): Promise<Losses> {
  const [runId, evictions = "", limit, policy] = (await send("EVAL", READ_LOSSES, "1", RUN_ID_KEY)) as string[];
  const mayEvict = Number(limit) > 0 && policy !== "noeviction";
  return { isFlushed: runId === "", evictions, evictionPolicy: mayEvict ? policy : undefined };
}
