import { expect, onTestFinished, test } from "vitest";
import { systemClock } from "../../src/base/clock.ts";
import { SESSION_IDLE_MS } from "../../src/gateway/wire/http/sessions.ts";
import { endSession, keysOfResource, SESSIONS, spaceOfSession } from "../../src/replicas/session-records.ts";
import { SubscriptionLimits } from "../../src/replicas/subscription-limits.ts";
import { forgetCommand, MAX_VALUE_SIZE, readRecord, redisKey } from "../../src/store/redis/record.ts";
import { ReplicatedCache } from "../../src/store/redis/replicated-cache.ts";
import { redisStore } from "../../src/store/redis/store.ts";
import { StoreError } from "../../src/store/store.ts";
import { configFile, runUpkeep, startUpkeep } from "../support/upkeep.ts";
import { CERT, PASSWORD, startRedis } from "./services.ts";
import { overview, startTeam } from "./support.ts";

async function open(url: string, clock = systemClock) {
  const cache = new ReplicatedCache(url, clock, Math.random);
  onTestFinished(() => cache.connection.close());
  return { ...(await redisStore(cache)), cache, connection: cache.connection };
}

const patiently = () => AbortSignal.timeout(20_000);

const HOUR_MS = 3_600_000;
const clockAhead = (ms: number) => ({ ...systemClock, date: () => Date.now() + ms });

/** Each try for a lock runs one EXISTS. */
async function isLockRetried(redis) {
  await redis.run("CONFIG", "RESETSTAT");
  await expect.poll(() => redis.run("INFO", "commandstats")).toMatch(/cmdstat_exists:calls=([3-9]|\d\d)/);
}

test("under the lock, each reads what the last one wrote, and a watch hears of it", async () => {
  const { url, settle } = await startRedis();
  const stores = await Promise.all([open(url), open(url), open(url)]);
  const otherDatabase = await open(`${url}/1`);
  await settle();
  let heard: string | undefined;
  stores[0].watch("a", "count", async () => {
    heard = await stores[0].get("a", "count");
  });
  const increment = (store) =>
    store.lock("a", "count", patiently(), async () =>
      store.set("a", "count", String(Number((await store.get("a", "count")) ?? 0) + 1)),
    );
  await Promise.all(stores.flatMap((store) => Array.from({ length: 10 }, () => increment(store))));
  await expect.poll(() => heard).toBe("30");
  expect(await otherDatabase.get("a", "count")).toBeUndefined();
  const giveUp = new AbortController();
  await stores[0].lock("a", "count", patiently(), async () => {
    const waiting = stores[1].lock("a", "count", giveUp.signal, async () => {});
    giveUp.abort(new Error("enough"));
    await expect(waiting).rejects.toThrow("enough");
  });
});

test("a Redis that comes back with old data is brought up to date, deletions too", async () => {
  const redis = await startRedis();
  const store = await open(redis.url);
  for (const key of ["changed", "deleted"]) await store.set("a", key, "old");
  await redis.run("SAVE");
  await store.set("a", "changed", "new");
  await store.delete("a", "deleted");
  await redis.kill();
  await expect(store.set("a", "changed", "refused")).rejects.toThrow(StoreError);
  await redis.start();
  await expect.poll(() => store.connection.isUp).toBe(true);
  const fresh = await open(redis.url);
  expect([await fresh.get("a", "changed"), await fresh.get("a", "deleted")]).toEqual(["new", undefined]);
});

test("a token made just after Redis has gone back to a snapshot does not bring back a revoked one", async () => {
  const { redis, replicas, cli, newToken } = await startTeam(1, {});
  const [replica] = replicas;
  const revoked = await newToken("revoked");
  await redis.run("SAVE");
  await cli("token", "revoke", "revoked");
  const statusFor = async (token) =>
    (await fetch(`${replica.url}/mcp`, { headers: { authorization: `Bearer ${token}` } })).status;
  expect(await statusFor(revoked)).toBe(401);
  replica.child.kill("SIGSTOP");
  await redis.kill();
  await redis.start();
  const making = newToken("new");
  await Promise.race([making, isLockRetried(redis)]);
  replica.child.kill("SIGCONT");
  await expect.poll(() => redis.run("GET", redisKey("tokens", "named"))).not.toContain("revoked");
  await redis.settle();
  expect([await statusFor(await making), await statusFor(revoked)]).toEqual([405, 401]);
});

test("a Redis that has been flushed is refilled once another process connects", async () => {
  const redis = await startRedis();
  await (await open(redis.url)).set("a", "b", "kept");
  await redis.run("FLUSHDB");
  const late = await open(redis.url);
  await expect.poll(() => late.get("a", "b")).toBe("kept");
});

test("a Redis that is flushed is refilled by a process that stays connected", async () => {
  const redis = await startRedis();
  await (await open(redis.url)).set("pins", "s", "kept");
  await redis.run("FLUSHALL");
  await expect.poll(() => redis.run("GET", redisKey("pins", "s"))).toContain("kept");
});

test("the metrics say whether Redis can be reached", async () => {
  const { redis, replicas } = await startTeam(1, {});
  const [{ url, headers }] = replicas;
  const metrics = async () => (await fetch(`${url}/metrics`, { headers })).text();
  await expect.poll(metrics).toContain("\nupkeep_store_up 1\n");
  await redis.kill();
  await expect.poll(metrics).toContain("\nupkeep_store_up 0\n");
});

test("an evicting policy is warned of, and what it evicts is put back", async () => {
  const { redis, replicas, newToken } = await startTeam(1, {});
  const [replica] = replicas;
  await newToken("kept");
  await redis.run("CONFIG", "SET", "maxmemory-policy", "volatile-ttl");
  await redis.run("CONFIG", "SET", "maxmemory", "100mb");
  await expect.poll(() => overview(replica)).toMatchObject({ store: { degraded: [expect.stringContaining("evict")] } });
  expect(replica.output.stderr).toContain("maxmemory-policy is volatile-ttl");
  await redis.run("EXPIRE", redisKey("tokens", "named"), "3600");
  const setLimit = (limit) => `CONFIG SET maxmemory ${limit}`.split(" ");
  await redis.run(...setLimit(1));
  await redis.run("PING");
  await redis.run(...setLimit(0));
  expect(await redis.run("INFO", "stats")).toMatch(/evicted_keys:[1-9]/);
  await expect.poll(() => redis.run("GET", redisKey("tokens", "named"))).toContain("kept");
});

test("the subscriptions of all sessions are bounded, and an ended session makes room", async () => {
  const { cache } = await open((await startRedis()).url);
  const uri = (index) => `x://${index}/${"a".repeat(2 ** 20)}`;
  for (let index = 0; index < 64; index++) {
    await cache.put(SESSIONS, `s${index}`, "{}", HOUR_MS);
    await cache.put(spaceOfSession(`s${index}`), keysOfResource(uri(index))[0], uri(index), HOUR_MS);
  }
  const limits = new SubscriptionLimits(cache);
  expect(limits.refusalFor("new", "x://a", []).error).toContain("all clients");
  await endSession(cache, "s0");
  limits.maintain();
  expect(limits.refusalFor("new", "x://a", [])).toBeUndefined();
});

test("a deletion outlasts every older copy, and a renewal that had not heard of it", async () => {
  const redis = await startRedis();
  const [store, unaware] = [await open(redis.url), await open(redis.url, clockAhead(HOUR_MS))];
  await store.cache.put(SESSIONS, "ended", "{}", SESSION_IDLE_MS);
  await unaware.cache.find(SESSIONS, "ended");
  await Promise.all([endSession(store.cache, "ended"), unaware.cache.renew(SESSIONS, "ended", SESSION_IDLE_MS)]);
  await store.set("a", "login", "tokens");
  await store.delete("a", "login");
  await store.delete("a", "login");
  expect(await (await open(redis.url)).get(SESSIONS, "ended")).toBeUndefined();
  const hoursLeft = async (space, key) => Math.round(Number(await redis.run("PTTL", redisKey(space, key))) / HOUR_MS);
  expect([await hoursLeft(SESSIONS, "ended"), await hoursLeft("a", "login")]).toEqual([12, 720]);
});

test("a new process loads more than Redis sends a subscriber at once, and lists it oldest first", async () => {
  const redis = await startRedis();
  const store = await open(redis.url);
  const keys = Array.from({ length: 12 }, (_, index) => String(index));
  for (const key of keys) {
    await store.set("large", key, "x".repeat(3_000_000));
    await store.cache.put("small", key, "x", HOUR_MS + Number(key));
  }
  await expect(store.set("large", "over", "x".repeat(MAX_VALUE_SIZE + 1))).rejects.toThrow("at most 8MB");
  const { cache } = await open(redis.url);
  expect(cache.list("large")).toHaveLength(keys.length);
  expect(cache.list("small").map(([key]) => key)).toEqual(keys);
});

test("long records and messages arrive whole, in pieces that Valkey 9 does not tear", async () => {
  const redis = await startRedis();
  const [writer, reader] = [await open(redis.url), await open(redis.url)];
  const texts = [15_995, 15_996, 15_997].map((length) => `${"+".repeat(length)}${"é😀".repeat(9000)}`);
  const heard = [];
  reader.connection.messages.add((topic, text) => topic === "x" && heard.push(text));
  await redis.run("CONFIG", "RESETSTAT");
  for (const text of texts) writer.connection.publish("x", text);
  await expect.poll(() => heard).toEqual(texts);
  expect(await redis.run("INFO", "commandstats")).toContain("cmdstat_publish:calls=15,");
  await writer.set("a", "long", texts[0]);
  await expect.poll(() => reader.get("a", "long")).toBe(texts[0]);
});

test("what is forgotten leaves Redis, unless it has been written again", async () => {
  const redis = await startRedis();
  const store = await open(redis.url);
  const records = [];
  for (const key of ["gone", "again"]) {
    await store.delete("a", key);
    records.push(readRecord(await redis.run("GET", redisKey("a", key))));
  }
  await store.set("a", "again", "new");
  await store.connection.send(...forgetCommand(records));
  expect(await redis.run("KEYS", "*record*")).toBe(redisKey("a", "again"));
});

test("a Redis without HELLO, which quotes the password back, is named as too old", async () => {
  // Without a password of its own, since Valkey would otherwise ask for that first.
  const { connection } = await open((await startRedis("--rename-command", "HELLO", "", "--requirepass", "")).url);
  expect(connection.problem).toBe("it has no HELLO command, and upkeep needs Redis 6 or later");
});

test("a user who may not run INFO, or touch others' keys and channels, can use the store", async () => {
  const redis = await startRedis();
  await redis.run(..."ACL SETUSER upkeep on >secret ~upkeep:* resetchannels &upkeep:* +@all -@dangerous".split(" "));
  const store = await open(`redis://upkeep:secret@127.0.0.1:${redis.port}`);
  await redis.settle();
  await store.lock("a", "b", patiently(), () => store.set("a", "b", "c"));
  expect(await store.get("a", "b")).toBe("c");
});

test("a lock outlasts a Redis that loses its data", async () => {
  const redis = await startRedis();
  const holder = await open(redis.url);
  await redis.settle();
  await holder.lock("a", "b", patiently(), async () => {
    await redis.kill();
    await redis.start();
    const rival = await open(redis.url);
    const giveUp = new AbortController();
    const taking = rival.lock("a", "b", giveUp.signal, async () => "taken").catch(() => "refused");
    await expect.poll(() => redis.run("KEYS", "*lock*")).not.toBe("");
    await redis.settle();
    await isLockRetried(redis);
    giveUp.abort();
    expect(await taking).toBe("refused");
  });
});

test("a frozen Redis fails a write at its deadline, while reads go on", async () => {
  const redis = await startRedis();
  const store = await open(redis.url);
  await store.set("a", "b", "kept");
  redis.signal("SIGSTOP");
  await expect(store.set("a", "c", "late")).rejects.toThrow("no answer within 3s");
  expect(await store.get("a", "b")).toBe("kept");
  redis.signal("SIGCONT");
  await expect.poll(() => store.connection.isUp).toBe(true);
});

test("rediss:// checks the certificate, and the password shows nowhere", async () => {
  const redis = await startRedis();
  const leaky = { command: process.execPath, args: ["-e", `console.error("${PASSWORD.replace("@", '"+"@')}")`] };
  const file = configFile({ store: `rediss://:\${PASS}@localhost:${redis.tlsPort}/2`, mcpServers: { leaky } });
  const env = { PASS: PASSWORD, NODE_EXTRA_CA_CERTS: CERT };
  const upkeep = await startUpkeep(file, { env });
  await expect.poll(async () => (await upkeep.status("leaky")).cause?.kind).toBe("exited");
  const status = await overview(upkeep);
  expect(status.store).toMatchObject({ state: "connected", address: `rediss://localhost:${redis.tlsPort}/2` });
  const run = (more, ...args) => runUpkeep([...args, "--config", file], { env: { ...env, ...more } });
  const outcomes = await Promise.all([
    run({}, "config"),
    run({ NODE_EXTRA_CA_CERTS: undefined }, "token", "list"),
    run({ PASS: `${PASSWORD}-not` }, "token", "list"),
    run({ PASS: undefined }, "token", "list"),
    run({ PASS: `${PASSWORD}/#` }, "token", "list"),
    run({ UPKEEP_TOKEN: undefined }, "serve", "--port", "0"),
  ]);
  const said = [
    /rediss:/,
    /self.signed/,
    /WRONGPASS/,
    /needs the variable PASS/,
    /must be a Redis URL/,
    /UPKEEP_TOKEN/,
  ];
  expect(outcomes.map(({ stdout, stderr }) => stdout + stderr)).toEqual(
    said.map((each) => expect.stringMatching(each)),
  );
  expect(JSON.stringify([outcomes, status, upkeep.output])).not.toMatch(/p(@|%40)ss-of/);
});
