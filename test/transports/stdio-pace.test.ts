import { PassThrough } from "node:stream";
import { setImmediate as nextTurn } from "node:timers/promises";
import { expect, test } from "vitest";
import { readPaced } from "../../src/transports/stdio/pace.ts";
import { frozenClock } from "./stdio-harness.ts";

test.for([
  ["slow chunks are read one to a turn", 50, false, 1],
  ["quick chunks are read at once", 0, false, 3],
  ["slow chunks are read at once when pacing has ended", 50, true, 3],
] as const)("%s", async ([, costMs, unpaced, readAtOnce]) => {
  const stream = new PassThrough();
  let count = 0;
  const unpace = readPaced(stream, { ...frozenClock, now: () => count * costMs }, () => count++);
  if (unpaced) unpace();
  await nextTurn();
  for (const chunk of "abc") stream.write(chunk);
  await new Promise(process.nextTick);
  expect(count).toBe(readAtOnce);
  await expect.poll(() => count).toBe(3);
});
