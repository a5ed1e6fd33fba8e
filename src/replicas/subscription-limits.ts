import { formatSize } from "../base/text.ts";
import { MAX_TOPICS, TOO_MANY_TOPICS } from "../gateway/session/subscriptions.ts";
import { ErrorCode, errorAnswer, type ResponseBody } from "../protocol/message.ts";
import type { ReplicatedCache } from "../store/redis/replicated-cache.ts";
import { resourcesOf, SESSIONS } from "./session-records.ts";

const MAX_SESSION_SIZE = 256 * 2 ** 10;
const MAX_TOTAL_SIZE = 64 * 2 ** 20;
/** What a record takes in Redis beside its value. */
const RECORD_OVERHEAD = 400;

const tooLarge = (whose: string, limit: number) =>
  errorAnswer(ErrorCode.invalidRequest, `The subscriptions of ${whose} may take ${formatSize(limit)}. End some first.`);

/** A URI is stored as JSON, in which one character may take six bytes. */
const sizeOf = (uris: readonly string[]) => uris.reduce((sum, uri) => sum + Buffer.byteLength(JSON.stringify(uri)), 0);
const costOf = (uris: readonly string[]) => sizeOf(uris) + uris.length * RECORD_OVERHEAD;

/**
 * Bounds what subscriptions take in Redis. A replica without a session's GET stream holds none of its subscriptions, so
 * the limits of the session itself would never be reached.
 */
export class SubscriptionLimits {
  readonly #cache: ReplicatedCache;
  /** The cost of each session that has subscriptions, when it was last counted. */
  readonly #costs = new Map<string, number>();
  readonly #changed: Set<string>;
  #total = 0;

  constructor(cache: ReplicatedCache) {
    this.#cache = cache;
    this.#changed = new Set(cache.list(SESSIONS).map(([id]) => id));
  }

  /** Call it when a record of the session has changed. */
  changed(id: string): void {
    this.#changed.add(id);
  }

  /** Counts again the sessions that have changed, and those that have expired, of which no message tells. */
  maintain(): void {
    for (const id of this.#costs.keys()) if (this.#cache.get(SESSIONS, id) === undefined) this.#changed.add(id);
    this.#count();
  }

  /** `pending` has the URIs of the session's requests that are not recorded yet. */
  refusalFor(id: string, uri: string, pending: Iterable<string>): ResponseBody | undefined {
    const recorded = resourcesOf(this.#cache, id);
    if (recorded.includes(uri)) return undefined;
    const uris = [...new Set([...recorded, ...pending, uri])];
    this.#count();
    if (uris.length > MAX_TOPICS) return TOO_MANY_TOPICS;
    if (sizeOf(uris) > MAX_SESSION_SIZE) return tooLarge("a client", MAX_SESSION_SIZE);
    const others = this.#total - (this.#costs.get(id) ?? 0);
    return others + costOf(uris) > MAX_TOTAL_SIZE ? tooLarge("all clients", MAX_TOTAL_SIZE) : undefined;
  }

  #count(): void {
    for (const id of this.#changed) {
      const cost = this.#cache.get(SESSIONS, id) === undefined ? 0 : costOf(resourcesOf(this.#cache, id));
      this.#total += cost - (this.#costs.get(id) ?? 0);
      if (cost > 0) this.#costs.set(id, cost);
      else this.#costs.delete(id);
    }
    this.#changed.clear();
  }
}
