import { expect, test, vi } from "vitest";
import { silentLogger } from "../../src/base/logger.ts";
import { HistoryWriter } from "../../src/history/writer.ts";
import { VirtualClock } from "../support/virtual-clock.ts";

test.each([
  [100, 5_000],
  [1_000, 50_000],
])("the calls of %i busy servers are saved every %i ms", async (servers, everyMs) => {
  const clock = new VirtualClock();
  const save = vi.fn(async () => {});
  const writer = new HistoryWriter({ calls: { save } }, clock, silentLogger);
  const recorders = Array.from({ length: servers }, (_, name) => ({ server: { name }, takeCalls: () => [] }));
  for (const recorder of recorders) writer.called(recorder);
  await clock.advance(5_000);
  for (const recorder of recorders) writer.called(recorder);
  await clock.advance(everyMs - 1);
  expect(save).toHaveBeenCalledTimes(servers);
  await clock.advance(1);
  expect(save).toHaveBeenCalledTimes(2 * servers);
});
