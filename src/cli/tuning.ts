import { setFlagsFromString } from "node:v8";

/**
 * Under a burst of calls, V8 sees most new objects survive a collection and from then on allocates them as old. Dead
 * ones then keep every request and buffer alive until a full collection, which adds about a fifth to a call's cost.
 * Only commands do this: the library leaves its host's settings alone.
 */
export function tuneForShortLivedCalls(): void {
  setFlagsFromString("--no-allocation-site-pretenuring");
}
