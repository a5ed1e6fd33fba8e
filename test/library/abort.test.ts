import { getEventListeners } from "node:events";
import { expect, test, vi } from "vitest";
import { AbortListeners } from "../../src/library/abort.ts";

test("calls that share a signal share one listener, which goes with the last of them", () => {
  const aborts = new AbortListeners();
  const controller = new AbortController();
  const { signal } = controller;
  const action = vi.fn();
  const removals = Array.from({ length: 20 }, () => aborts.add(signal, () => action()));
  expect(getEventListeners(signal, "abort")).toHaveLength(1);
  for (const remove of removals) remove();
  expect(getEventListeners(signal, "abort")).toHaveLength(0);

  aborts.add(signal, action);
  controller.abort();
  expect(action).toHaveBeenCalledOnce();
});
