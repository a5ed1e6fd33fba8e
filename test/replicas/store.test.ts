import { expect, onTestFinished, test } from "vitest";
import { systemClock } from "../../src/base/clock.ts";
import { Mirror } from "../../src/store/redis/mirror.ts";
import { redisStore } from "../../src/store/redis/store.ts";
import { StoreError } from "../../src/store/store.ts";
import { configFile, runUpkeep, startUpkeep } from "../support/upkeep.ts";
import { CERT, PASSWORD, startRedis } from "./services.ts";
import { overview } from "./support.ts";

async function open(url: string) {
  const mirror = new Mirror(url, systemClock, Math.random);
  onTestFinished(() => mirror.link.close());
  return { ...(await redisStore(mirror)), link: mirror.link };
}

const patiently = () => AbortSignal.timeout(20_000);

test("under the lock, each reads what the last one wrote, and a watch hears of it", async () => {
  const { url } = await startRedis();
  const stores = await Promise.all([open(url), open(url), open(url)]);
  const otherDatabase = await open(`${url}/1`);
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
  await expect.poll(() => store.link.isUp).toBe(true);
  const fresh = await open(redis.url);
  expect([await fresh.get("a", "changed"), await fresh.get("a", "deleted")]).toEqual(["new", undefined]);
});

test("a lock outlasts a Redis that loses its data", async () => {
  const redis = await startRedis();
  const holder = await open(redis.url);
  await holder.lock("a", "b", patiently(), async () => {
    await redis.kill();
    await redis.start();
    const rival = await open(redis.url);
    const giveUp = new AbortController();
    const taking = rival.lock("a", "b", giveUp.signal, async () => "taken").catch(() => "refused");
    await expect.poll(() => redis.run("EXISTS", "upkeep:v1:settling")).toBe("0");
    expect(await redis.run("KEYS", "*lock*")).not.toBe("");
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
  await expect.poll(() => store.link.isUp).toBe(true);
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
