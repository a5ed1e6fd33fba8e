import { readdirSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { bearerCheck, ensureAdminToken } from "../../src/auth/admin-token.ts";
import { needsPosix } from "../support/posix.ts";
import { scratchFolder } from "../support/scratch.ts";

test("first runs that race agree on one private token", async () => {
  needsPosix("file modes");
  const home = join(scratchFolder(), "home");
  const tokens = await Promise.all(Array.from({ length: 8 }, () => ensureAdminToken(home, {})));
  expect(new Set(tokens.map(({ value }) => value)).size).toBe(1);
  expect(readdirSync(home)).toEqual(["token"]);
  expect(statSync(join(home, "token")).mode & 0o777).toBe(0o600);
});

test("UPKEEP_TOKEN wins, and is not stored", async () => {
  const home = scratchFolder();
  expect(await ensureAdminToken(home, { UPKEEP_TOKEN: "mine\n" })).toEqual({ value: "mine", file: undefined });
  expect(readdirSync(home)).toEqual([]);
});

test.each(["\n", "u", "upk1_", `upk1_${"a".repeat(42)}`])("a token file cut short to %j is refused", async (text) => {
  const home = scratchFolder();
  writeFileSync(join(home, "token"), text);
  await expect(ensureAdminToken(home, {})).rejects.toThrow(/does not hold a usable token/);
});

test("only the whole token passes, whatever was offered before", () => {
  const passes = bearerCheck("secret");
  expect(["Bearer secret", "bearer  secret"].map(passes)).toEqual([true, true]);
  const wrong = ["Bearer secre", "Bearer ", "Bearer secrets", "Bearer secreT", "Basic secret", "secret", undefined];
  expect(wrong.filter(passes)).toEqual([]);
});
