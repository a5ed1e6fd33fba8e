import { executionAsyncResource } from "node:async_hooks";
import { setFlagsFromString } from "node:v8";

const keptAlive: object[] = [];

/** Tunes V8 for a process that only relays calls. The library never calls this, since its host owns those settings. */
export function tuneForShortLivedCalls(): void {
  // Under a burst, V8 sees most new objects survive a collection and from then on allocates them as old. Dead ones then
  // keep every request and buffer alive until a full collection, which adds about a fifth to a call's cost.
  setFlagsFromString("--no-allocation-site-pretenuring");
  // By default, garbage may grow the heap to four times what is live.
  setFlagsFromString("--heap-growing-percent=40");
}

/**
 * A full collection that finds no queued tick drops their hidden class, and `process.nextTick` is then four times slower
 * for good. Node's streams queue several ticks for each request, so one is kept, from before the first such collection.
 */
export function keepTicksFast(): void {
  process.nextTick(() => keptAlive.push(executionAsyncResource()));
}

/** By then the handshake and the first listings are over, even on a slow machine. */
const START_MS = 5_000;

/**
 * Keeps V8's optimizing compiler out of the start of a process that then mostly idles. Scanning one listing is enough to
 * wake it, which costs megabytes for good.
 */
export function deferOptimizing(): void {
  setFlagsFromString("--no-turbofan");
  setTimeout(setFlagsFromString, START_MS, "--turbofan").unref();
}
