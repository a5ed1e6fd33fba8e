import type { Clock } from "../base/clock.ts";
import { coalesced } from "../base/coalesce.ts";
import { DeadlineTimer } from "../base/deadline-timer.ts";
import type { Logger } from "../base/logger.ts";
import { readWithin } from "../store/read-within.ts";
import type { Store } from "../store/store.ts";
import { ActiveToken } from "./active-token.ts";
import {
  expiryOf,
  hashOf,
  type NamedToken,
  offeredToken,
  parseTokens,
  storedHash,
  TOKEN_CACHE_MS,
  TOKENS_KEY,
  TOKENS_SPACE,
} from "./named-tokens.ts";
import { openValues } from "./sealed-values.ts";

/** Timers stand still while the machine sleeps, and the date may be set. So it is read at least this often. */
const EXPIRY_CHECK_MS = 10_000;

export interface ExpiredToken {
  readonly name: string;
  /** ISO 8601. */
  readonly expiredAt: string;
}

/**
 * Checks named tokens. An unknown token causes a new read of the store, and a known one is accepted on a read that
 * began within `TOKEN_CACHE_MS`, which `revokeToken` waits out. So creating and revoking both apply to the very next
 * request, and calls need no read of their own. The store's watch may lag by a second, so it is used only to close what
 * a revoked token still has open.
 */
export class Keyring {
  readonly #store: Store;
  readonly #clock: Clock;
  readonly #logger: Logger;
  readonly #expiryTimer: DeadlineTimer;
  /** Both maps are keyed by the token's hash. */
  #tokens = new Map<string, NamedToken>();
  readonly #active = new Map<string, ActiveToken>();
  /** The stored text that `#tokens` was parsed from. */
  #text: string | undefined;
  /** The start time of the last completed read. */
  #readAt = -Infinity;
  /** Why the last read failed, if it did. */
  #problem: string | undefined;
  #unwatch: (() => void) | undefined;
  #closed = false;

  constructor(store: Store, clock: Clock, logger: Logger) {
    this.#store = store;
    this.#clock = clock;
    this.#logger = logger;
    this.#expiryTimer = new DeadlineTimer(clock, () => this.#endExpired());
  }

  /** Never rejects. */
  async check(authorization: string): Promise<ActiveToken | ExpiredToken | "wrong" | "unreadable"> {
    const secret = offeredToken(authorization);
    if (secret === undefined) return "wrong";
    const hash = hashOf(secret);
    if (!this.#tokens.has(hash) || this.#clock.now() - this.#readAt >= TOKEN_CACHE_MS) await this.#refresh();
    const token = this.#tokens.get(hash);
    if (!token) return this.#problem ? "unreadable" : "wrong";
    if (token.expiresAt !== undefined && this.#timeLeft(token) <= 0) {
      if (this.#active.has(hash)) this.#endExpired();
      return { name: token.name, expiredAt: new Date(expiryOf(token)).toISOString() };
    }
    return this.#active.get(hash) ?? this.#activate(token, secret);
  }

  close(): void {
    this.#closed = true;
    this.#unwatch?.();
    this.#expiryTimer.clear();
  }

  #activate(token: NamedToken, secret: string): ActiveToken {
    const active = new ActiveToken(token, this.#clock);
    const values = token.values ? openValues(token.values.sealed, secret) : {};
    if (values) active.setValues(values);
    else
      this.#logger.warn(`The stored values of the token "${token.name}" are damaged, so it has none`, {
        hint: "Revoke it, and create it again.",
      });
    this.#active.set(storedHash(token), active);
    if (this.#closed) return active;
    this.#unwatch ??= this.#store.watch(TOKENS_SPACE, TOKENS_KEY, () => void this.#refresh());
    this.#checkExpiryIn(this.#timeLeft(token));
    return active;
  }

  #timeLeft(token: NamedToken | undefined): number {
    return token ? expiryOf(token) - this.#clock.date() : Infinity;
  }

  #checkExpiryIn(leftMs: number): void {
    if (leftMs < Infinity && !this.#closed)
      this.#expiryTimer.scheduleBy(this.#clock.now() + Math.min(leftMs, EXPIRY_CHECK_MS));
  }

  #endExpired(): void {
    for (const [hash, active] of this.#active) {
      const leftMs = this.#timeLeft(this.#tokens.get(hash));
      if (leftMs > 0) {
        this.#checkExpiryIn(leftMs);
      } else {
        this.#active.delete(hash);
        active.expire();
      }
    }
  }

  readonly #refresh = coalesced(async () => {
    const begun = this.#clock.now();
    try {
      const text = await readWithin(this.#store, this.#clock, TOKENS_SPACE, TOKENS_KEY);
      if (text !== this.#text) this.#load(text);
      this.#problem = undefined;
    } catch (error) {
      this.#failed(error);
    }
    this.#readAt = begun;
  });

  /** Revokes all tokens, because any of them may have been revoked while the store can't be read. */
  #failed(error: unknown): void {
    this.#load(undefined);
    const problem = `The named tokens can't be read, so none is accepted: ${error instanceof Error ? error.message : error}`;
    if (problem !== this.#problem) this.#logger.warn(problem, { hint: "`upkeep token list` says how to fix it." });
    this.#problem = problem;
  }

  #load(text: string | undefined): void {
    const before = this.#tokens;
    this.#tokens = new Map(parseTokens(text).map((token) => [storedHash(token), token]));
    this.#text = text;
    for (const [hash, active] of this.#active) {
      // A token whose settings were edited by hand is revoked too. Its next request activates it with the new ones.
      if (JSON.stringify(this.#tokens.get(hash)) === JSON.stringify(before.get(hash))) continue;
      this.#active.delete(hash);
      active.revoke();
    }
  }
}
