import { createHash } from "node:crypto";
import { expect, test } from "vitest";
import { puppet } from "../gateway/harness.ts";
import { modern, postModern } from "../gateway/raw.ts";
import { bearer, startWithStore } from "./support.ts";

const DAY_MS = 86_400_000;
const inDays = (days) => ({ expiresAt: new Date(Date.now() + days * DAY_MS).toISOString() });
const hashOf = (token) => createHash("sha256").update(token).digest("hex");

test("a token ends at its time with what it has open, and is then told that it has expired", async () => {
  const server = puppet();
  const upkeep = await startWithStore({ s: server });
  const token = await upkeep.token("t", ["*"], inDays(90));
  const list = () => modern(upkeep.http(), "tools/list", {}, bearer(token));
  const stream = await postModern(upkeep.http(), "subscriptions/listen", { notifications: {} }, bearer(token));
  upkeep.clock.skip(89 * DAY_MS);
  expect((await list()).status).toBe(200);

  upkeep.clock.skip(DAY_MS);
  expect((await stream.ended).error.message).toContain("has expired");
  expect(await list()).toMatchObject({ status: 401, error: expect.stringMatching(/expired at \d{4}-/) });
});

test("a release that knows no expiry can read the record, but finds only the tokens that don't expire", async () => {
  const upkeep = await startWithStore({});
  const lasting = await upkeep.token("lasting", ["*"]);
  const expiring = await upkeep.token("expiring", ["*"], inDays(1));
  const { version, tokens } = JSON.parse(await upkeep.store.get("tokens", "named"));
  expect(version).toBe(1);
  expect(Object.keys(tokens[0]).sort()).toEqual(["allow", "createdAt", "hash", "id", "monitor", "name", "readOnly"]);
  const hashes = tokens.map(({ hash }) => hash);
  expect([lasting, expiring].map((token) => hashes.includes(hashOf(token)))).toEqual([true, false]);
});

test("a token whose stored values are damaged has none", async () => {
  const upkeep = await startWithStore({ s: puppet({}, { env: { KEY: `\${caller:KEY}` } }) });
  const token = await upkeep.token("t", ["*"], { values: { KEY: "a-key" } });
  const stored = await upkeep.store.get("tokens", "named");
  await upkeep.store.set("tokens", "named", stored.replace('"sealed":"', '"sealed":"AAAA'));
  expect((await modern(upkeep.http("s"), "tools/list", {}, bearer(token))).error.message).toContain("--set KEY");
});
