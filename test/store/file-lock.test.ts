import { mkdirSync, utimesSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as delay, setImmediate as nextTurn } from "node:timers/promises";
import { expect, test } from "vitest";
import { withFileLock } from "../../src/store/file-lock.ts";
import { scratchFolder } from "../support/scratch.ts";

test("waiters who all find a dead holder's lock still take turns", async () => {
  const contend = async () => {
    const file = join(scratchFolder(), "key");
    mkdirSync(`${file}.lock`);
    utimesSync(`${file}.lock`, 1, 1);
    let inside = 0;
    const work = async () => {
      const holders = ++inside;
      await delay(5);
      inside--;
      return holders;
    };
    // They arrive a turn apart, so that one looks at the old lock just before another replaces it.
    const waiters = [];
    while (waiters.push(withFileLock(file, new AbortController().signal, work)) < 8) await nextTurn();
    return Promise.all(waiters);
  };
  for (let round = 0; round < 4; round++) expect(new Set(await contend())).toEqual(new Set([1]));
});
