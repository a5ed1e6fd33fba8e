// When to ask again for an event stream that has ended.
import { exponentialDelay } from "../../lifecycle/backoff.ts";
import { MAX_RETRY_AFTER_MS } from "../../lifecycle/retry-after.ts";
import type { RequestFailure } from "../transport.ts";
import type { Cursor } from "./event-stream.ts";

/** Also the least delay, so that `retry: 0` makes no hot loop. */
const FIRST_DELAY_MS = 100;

/** A stream that lasted this long has worked, even if it had nothing to say: proxies cut idle ones. */
export const STEADY_AFTER_MS = 5_000;

/** Doubles with each fruitless try up to `maxMs`, but is never less than the server has asked for. */
export function reconnectDelay(tries: number, maxMs: number, cursor: Cursor, failure?: RequestFailure): number {
  const retryAfterMs = failure?.fault.kind === "http" ? failure.fault.retryAfterMs : undefined;
  const askedMs = Math.min(Math.max(cursor.retryMs ?? 0, retryAfterMs ?? 0), MAX_RETRY_AFTER_MS);
  return Math.max(exponentialDelay(FIRST_DELAY_MS, tries, maxMs), askedMs);
}

/** Whether a GET may get past this later. A 409 means that the server has not yet seen the old stream end. */
export function mayPass({ status }: RequestFailure): boolean {
  return status === undefined || status >= 500 || status === 409 || status === 429;
}
