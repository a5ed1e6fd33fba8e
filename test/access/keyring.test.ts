import { expect, test } from "vitest";
import { Keyring } from "../../src/auth/keyring.ts";
import { createToken, revokeToken } from "../../src/auth/named-tokens.ts";
import { silentLogger } from "../../src/base/logger.ts";
import { VirtualClock } from "../support/virtual-clock.ts";

test("calls share a read, and yet creating and revoking hold for the next request, with a silent watch", async () => {
  const clock = new VirtualClock();
  const record = { text: undefined, reads: 0 };
  const store = {
    async get() {
      record.reads++;
      return record.text;
    },
    set: async (_space, _key, text) => Object.assign(record, { text }),
    lock: (_space, _key, _giveUp, work) => work(),
    watch: () => () => {},
  };
  const keyring = new Keyring(store, clock, silentLogger);
  const create = (name) => createToken(store, { name, allow: [], monitor: true, readOnly: false, createdAt: "" });
  const check = (token) => keyring.check(`Bearer ${token}`);
  const token = await create("t");
  const pass = await check(token);

  record.reads = 0;
  for (let count = 0; count < 10; count++) expect(await check(token)).toBe(pass);
  expect(record.reads).toBe(0);
  expect(await check(await create("new"))).toMatchObject({ name: "new" });

  const revoking = revokeToken(store, "t", clock);
  await clock.advance(0);
  clock.fireNext();
  await revoking;
  expect([await check(token), pass.isRevoked]).toEqual(["wrong", true]);
});
