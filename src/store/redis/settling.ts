// A Redis that is new, restarted or promoted may lack records and locks that running processes have. An edit at that
// moment would build on an old record, and could restore a revoked token. So Redis first goes through a settling
// period, in which no lock is granted.
import { ANSWER_MS, NAMESPACE, type Send } from "./connection.ts";
import { ANNOUNCE } from "./messages.ts";

/** How long processes get to restore their records. Noticing a lost Redis takes a heartbeat plus `REPLY_TIMEOUT_MS`. */
export const SETTLE_MS = 2 * ANSWER_MS;

/** No lock is granted while this key exists. */
export const SETTLING = `${NAMESPACE}settling`;
/** This key holds the `run_id` of the Redis that last settled. Restoring a snapshot brings back an earlier id. */
const FOUNDED = `${NAMESPACE}founded`;

/**
 * Where INFO is forbidden, only an empty Redis is noticed. The script always writes, so that a read-only Redis fails
 * here.
 */
const FOUND = `${ANNOUNCE}
local info = redis.pcall("INFO", "server")
local run = type(info) == "string" and string.match(info, "run_id:(%x+)") or "1"
if redis.call("GETSET", KEYS[1], run) == run then return end
redis.call("SET", KEYS[2], "1", "PX", ${SETTLE_MS})
announce(ARGV[1], "settling ")`;

/** Starts the settling period if this Redis is new. Every new connection runs this first. */
export const settleIfNew = (send: Send, channel: string): Promise<unknown> =>
  send("EVAL", FOUND, "2", FOUNDED, SETTLING, channel);
