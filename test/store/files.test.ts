import { readdirSync, statSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { fileStore } from "../../src/store/files.ts";
import { needsPosix } from "../support/posix.ts";
import { scratchFolder } from "../support/scratch.ts";

test("a value outlives its store, until it is deleted", async () => {
  const home = scratchFolder();
  await fileStore(home).set("space", "key", "value");
  const store = fileStore(home);
  expect(await store.get("space", "key")).toBe("value");
  expect(await store.get("other", "key")).toBeUndefined();
  await store.delete("space", "key");
  await store.delete("space", "key");
  expect(await store.get("space", "key")).toBeUndefined();
});

test("any key is distinct, private and inside the home", async () => {
  needsPosix("file modes");
  const parent = scratchFolder();
  const store = fileStore(join(parent, "home"));
  const keys = ["a", "A", "", "../../../../x", "a/b", "a_b", "é".repeat(999)];
  await Promise.all(keys.map((key) => store.set("..", key, key)));
  expect(await Promise.all(keys.map((key) => store.get("..", key)))).toEqual(keys);
  expect(readdirSync(parent)).toEqual(["home"]);
  for (const path of readdirSync(parent, { recursive: true, encoding: "utf8" })) {
    expect(statSync(join(parent, path)).mode & 0o077, path).toBe(0);
  }
});

test("operations on a key take effect in order", async () => {
  const store = fileStore(scratchFolder());
  const results = [store.set("s", "k", "1"), store.get("s", "k"), store.delete("s", "k"), store.get("s", "k")];
  expect(await Promise.all(results)).toEqual([undefined, "1", undefined, undefined]);
});
