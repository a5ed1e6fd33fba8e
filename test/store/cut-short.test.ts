import { existsSync, readdirSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { createToken, parseTokens, TOKENS_KEY, TOKENS_SPACE } from "../../src/auth/named-tokens.ts";
import { writeDraft } from "../../src/store/draft.ts";
import { fileStore } from "../../src/store/files.ts";
import { readPins, writePins } from "../../src/supervisor/catalog/pins/record.ts";
import { scratchFolder } from "../support/scratch.ts";

const beginningsOf = (text) => Array.from(text, (_, end) => text.slice(0, end));

test("pins that are cut short anywhere count as damaged, and never as absent", async () => {
  for (const text of beginningsOf(await writePins(new Map([["a", ["{}"]]]))))
    expect(readPins(text)).toBe("they are not JSON");
});

test("named tokens that are cut short anywhere are all refused", async () => {
  const store = fileStore(scratchFolder());
  await createToken(store, { name: "t", monitor: false, allow: [{ server: "*" }], readOnly: true, createdAt: "" });
  for (const text of beginningsOf(await store.get(TOKENS_SPACE, TOKENS_KEY))) expect(() => parseTokens(text)).toThrow();
});

test.skipIf(!existsSync("/dev/full"))("a draft that a full disk cuts short is removed", async () => {
  const folder = scratchFolder();
  symlinkSync("/dev/full", join(folder, "draft"));
  await expect(writeDraft(join(folder, "draft"), "text")).rejects.toThrow("ENOSPC");
  expect(readdirSync(folder)).toEqual([]);
});
