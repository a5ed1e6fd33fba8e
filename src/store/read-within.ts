import { type Clock, within } from "../base/clock.ts";
import { formatDuration } from "../base/text.ts";
import type { Store } from "./store.ts";

const READ_LIMIT_MS = 5_000;

/** Reads a value that requests are waiting for, and throws if the store is slow. */
export async function readWithin(store: Store, clock: Clock, space: string, key: string): Promise<string | undefined> {
  const reading = store.get(space, key).then((value) => ({ value }));
  const read = await within(clock, READ_LIMIT_MS, reading);
  if (!read) throw new Error(`the store did not answer within ${formatDuration(READ_LIMIT_MS)}`);
  return read.value;
}
