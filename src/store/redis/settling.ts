// A Redis that is new, restarted or promoted may lack records and locks that running processes have. An edit at that
// moment would build on an old record, and could restore a revoked token. So Redis first goes through a settling
// period, in which no lock is granted.
import { NAMESPACE, RUN_ID_KEY, type Send } from "./commands.ts";
import { REPLY_TIMEOUT_MS } from "./connection.ts";
import { ANNOUNCE } from "./messages.ts";

/** How long processes get to restore their records. Noticing a lost Redis takes a heartbeat plus `REPLY_TIMEOUT_MS`. */
export const SETTLE_MS = 2 * REPLY_TIMEOUT_MS;

/** No lock is granted while this key exists. */
export const SETTLING_KEY = `${NAMESPACE}settling`;

/**
 * Where INFO is forbidden, only an empty Redis is noticed. The script always writes, so that a read-only Redis fails
 * here.
 */
const SETTLE_IF_NEW = `${ANNOUNCE}
local info = redis.pcall("INFO", "server")
local run = type(info) == "string" and string.match(info, "run_id:(%x+)") or "1"
if redis.call("GETSET", KEYS[1], run) == run then return end
redis.call("SET", KEYS[2], "1", "PX", ${SETTLE_MS})
announce(ARGV[1], "settling ")`;

/** Starts the settling period if this Redis is new. Every new connection runs this first. */
export const settleIfNew = (send: Send, channel: string): Promise<unknown> =>
  send("EVAL", SETTLE_IF_NEW, "2", RUN_ID_KEY, SETTLING_KEY, channel);
