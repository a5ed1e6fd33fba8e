// A Redis that is new, restarted or promoted may lack records and locks that running processes have. Whoever edited a
// record just then would build on an old one, and so bring back a revoked token. So at first it gives out no lock.
import { ANSWER_MS, NAMESPACE, type Send } from "./connection.ts";
import { ANNOUNCE } from "./messages.ts";

/** The time that processes get to put things back. One whose Redis has vanished takes a heartbeat and `ANSWER_MS` to notice. */
export const SETTLE_MS = 2 * ANSWER_MS;

/** While this key lasts, no lock is given out. */
export const SETTLING = `${NAMESPACE}settling`;
/** Names the run of Redis that has been settled. A snapshot brings back an earlier run's. */
const FOUNDED = `${NAMESPACE}founded`;

/** Where INFO is forbidden, only an empty Redis is noticed. It always writes, so that a read-only Redis fails here. */
const FOUND = `${ANNOUNCE}
local info = redis.pcall("INFO", "server")
local run = type(info) == "string" and string.match(info, "run_id:(%x+)") or "1"
if redis.call("GETSET", KEYS[1], run) == run then return end
redis.call("SET", KEYS[2], "1", "PX", ${SETTLE_MS})
announce(ARGV[1], "settling ")`;

/** Each new connection begins with this. */
export const settleIfNew = (send: Send, channel: string): Promise<unknown> =>
  send("EVAL", FOUND, "2", FOUNDED, SETTLING, channel);
