import type { Clock } from "../base/clock.ts";
import { coalesced } from "../base/coalesce.ts";
import type { Logger } from "../base/logger.ts";
import { readWithin } from "../store/read-within.ts";
import type { Store } from "../store/store.ts";
import { type NamedToken, offeredHash, parseTokens, TOKENS_KEY, TOKENS_SPACE } from "./named-tokens.ts";
import { Pass } from "./pass.ts";

/**
 * The named tokens of a running upkeep. Each request is judged by a read that began after it came, so no delay of a
 * watch lets a revoked token in or keeps a new one out. The watch is for what is open already.
 */
export class Keyring {
  readonly #store: Store;
  readonly #clock: Clock;
  readonly #logger: Logger;
  /** Both by hash. */
  #tokens = new Map<string, NamedToken>();
  readonly #passes = new Map<string, Pass>();
  /** What `#tokens` was made from. */
  #text: string | undefined;
  #problem: string | undefined;
  #unwatch: (() => void) | undefined;
  #closed = false;

  constructor(store: Store, clock: Clock, logger: Logger) {
    this.#store = store;
    this.#clock = clock;
    this.#logger = logger;
  }

  /** Never rejects. */
  async check(authorization: string): Promise<Pass | "wrong" | "unreadable"> {
    const hash = offeredHash(authorization);
    if (hash === undefined) return "wrong";
    if (!(await this.#refresh())) return "unreadable";
    const token = this.#tokens.get(hash);
    if (!token) return "wrong";
    const pass = this.#passes.get(hash) ?? new Pass(token, this.#clock);
    this.#passes.set(hash, pass);
    if (!this.#closed) this.#unwatch ??= this.#store.watch(TOKENS_SPACE, TOKENS_KEY, () => void this.#refresh());
    return pass;
  }

  close(): void {
    this.#closed = true;
    this.#unwatch?.();
  }

  /** Resolves to whether the tokens could be read. While they can't, any of them may have been revoked, so all are. */
  readonly #refresh = coalesced(async () => {
    try {
      const text = await readWithin(this.#store, this.#clock, TOKENS_SPACE, TOKENS_KEY);
      if (text !== this.#text) this.#adopt(text);
      this.#problem = undefined;
      return true;
    } catch (error) {
      this.#adopt(undefined);
      const problem = `The named tokens can't be read, so none is accepted: ${error instanceof Error ? error.message : error}`;
      if (problem !== this.#problem) this.#logger.warn(problem, { hint: "`upkeep token list` says how to mend it." });
      this.#problem = problem;
      return false;
    }
  });

  #adopt(text: string | undefined): void {
    const before = this.#tokens;
    this.#tokens = new Map(parseTokens(text).map((token) => [token.hash, token]));
    this.#text = text;
    for (const [hash, pass] of this.#passes) {
      // Terms that were edited by hand end the pass too, and the next request gets a new one.
      if (JSON.stringify(this.#tokens.get(hash)) === JSON.stringify(before.get(hash))) continue;
      this.#passes.delete(hash);
      pass.revoke();
    }
  }
}
