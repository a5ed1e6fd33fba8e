import { within } from "../../base/clock.ts";
import { exponentialDelay } from "../../lifecycle/backoff.ts";
import { speaksModern } from "../connection/era-check.ts";
import type { Pool } from "../pool/pool.ts";

/** How long a modern client waits to learn the server's eras. A later answer counts for its later requests. */
const WAIT_MS = 2_000;
const RETRY_MS = { first: 1_000, max: 3_600_000 };

/** Finds out, once a modern client needs to know, whether a legacy URL server speaks the modern era too. */
export class SecondEra {
  readonly #found: () => void;
  #check: { readonly cancel: AbortController; readonly done: Promise<unknown> } | undefined;
  #isKnown = false;
  /** The checks that have ended without an answer. */
  #tries = 0;
  #retryAt = -Infinity;

  constructor(found: () => void) {
    this.#found = found;
  }

  /** `pool` is the one that would serve the client otherwise. Returns undefined if there is nothing to wait for. */
  learn(pool: Pool): Promise<unknown> | undefined {
    if (this.#isKnown) return undefined;
    const { launch, settings, traits, catalog, clock } = pool.context;
    const mayHaveTwo = launch.kind === "url" && launch.transport !== "sse" && !traits.sse && settings.era === "auto";
    if (!mayHaveTwo || catalog.identity?.era === "modern" || pool.isStopped) return undefined;
    // A server that is down would only make the client wait twice.
    if (pool.best.state.failures > 0 && !pool.best.ready) return undefined;
    if (!this.#check && clock.now() >= this.#retryAt) {
      const cancel = new AbortController();
      this.#check = { cancel, done: within(clock, WAIT_MS, this.#run(pool, cancel.signal)) };
    }
    // Only the first check holds up a client.
    return this.#tries === 0 ? this.#check?.done : undefined;
  }

  /** Forgets the answer, and ends a check that is under way. */
  reset(): void {
    this.#check?.cancel.abort();
    this.#check = undefined;
    this.#isKnown = false;
    this.#tries = 0;
    this.#retryAt = -Infinity;
  }

  async #run({ context, catalog, catalogLoader }: Pool, signal: AbortSignal): Promise<void> {
    await catalogLoader.identified(context.settings.startTimeout, true);
    const answer = catalog.identity?.era === "legacy" ? await speaksModern(context, signal) : undefined;
    if (signal.aborted) return;
    this.#check = undefined;
    this.#isKnown = answer !== undefined;
    this.#retryAt = context.clock.now() + exponentialDelay(RETRY_MS.first, this.#tries++, RETRY_MS.max);
    if (answer) this.#found();
  }
}
