import { randomUUID } from "node:crypto";
import type { Clock } from "../../base/clock.ts";
import { DeadlineTimer } from "../../base/deadline-timer.ts";
import { NAMESPACE } from "./commands.ts";
import type { RedisConnection } from "./connection.ts";
import { SETTLING_KEY } from "./settling.ts";

const LEASE_MS = 10_000;
const RENEW_MS = 500;
const RETRY_MS = 25;

const ACQUIRE = `
if redis.call("EXISTS", KEYS[2]) == 1 then return 0 end
return redis.call("SET", KEYS[1], ARGV[1], "NX", "PX", ${LEASE_MS}) and 1 or 0`;
/** Extends the lease, and also restores a lock that Redis has lost. */
const RENEW = `
if (redis.call("GET", KEYS[1]) or ARGV[1]) == ARGV[1] then redis.call("SET", KEYS[1], ARGV[1], "PX", ${LEASE_MS}) end`;
const RELEASE = `if redis.call("GET", KEYS[1]) == ARGV[1] then redis.call("DEL", KEYS[1]) end`;

/** Implements `Store.lock`. It throws `StoreError` immediately while Redis is down. */
export async function withRedisLock<T>(
  { connection, clock }: { connection: RedisConnection; clock: Clock },
  name: string,
  signal: AbortSignal,
  work: () => Promise<T>,
): Promise<T> {
  const holder = randomUUID();
  const run = (script: string) =>
    connection.send("EVAL", script, "2", `${NAMESPACE}lock:${name}`, SETTLING_KEY, holder);
  for (;;) {
    signal.throwIfAborted();
    if ((await run(ACQUIRE)) === 1) break;
    await new Promise<void>((resolve) => clock.after(RETRY_MS, resolve));
  }
  const renewal: DeadlineTimer = new DeadlineTimer(clock, () => {
    run(RENEW).catch(() => {});
    renewal.scheduleBy(clock.now() + RENEW_MS);
  });
  renewal.scheduleBy(clock.now() + RENEW_MS);
  try {
    return await work();
  } finally {
    renewal.clear();
    // If this fails, the lease runs out.
    await run(RELEASE).catch(() => {});
  }
}
