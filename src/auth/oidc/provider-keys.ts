import { createLocalJWKSet, type JWK, type JWTVerifyGetKey } from "jose";
import type { Clock } from "../../base/clock.ts";
import { DeadlineTimer } from "../../base/deadline-timer.ts";
import { Listeners } from "../../base/listeners.ts";
import type { Logger } from "../../base/logger.ts";
import type { OidcSettings } from "../../config/oidc.ts";
import { asObject } from "../../protocol/json.ts";
import { readWithin } from "../../store/read-within.ts";
import type { Store } from "../../store/store.ts";
import { discover, type ProviderMetadata } from "./discovery.ts";
import { type FetchContext, fetchJson } from "./fetch-json.ts";

const SPACE = "provider-keys";
const FORMAT_VERSION = 1;
/** A key that the provider has withdrawn is trusted for at most this long. */
export const REFRESH_MS = 300_000;
const RETRY_MS = 15_000;
/** Anyone can send a token with an unknown key, so such tokens cause only one fetch in this time. */
export const COOLDOWN_MS = 5_000;
/** While there are no keys at all, nobody can sign in, so a provider that is back must be noticed sooner. */
const KEYLESS_COOLDOWN_MS = 1_000;

export interface KeyServices {
  readonly clock: Clock;
  readonly logger: Logger;
  /** Keeps the last keys for a process that starts while the provider is down. */
  readonly store?: Store;
}

/**
 * The provider's public keys. They are fetched at once, on an interval, and when a token names an unknown one. jose's
 * remote key set is not used, because it stops accepting its keys when a refresh fails.
 */
export class ProviderKeys {
  /** Emitted when the set of keys has changed. */
  readonly changes = new Listeners();
  /** Undefined until the first keys have been read. */
  find: JWTVerifyGetKey | undefined;
  /** Why the last fetch failed, if it did. */
  problem: string | undefined;
  readonly #issuer: string;
  readonly #services: KeyServices;
  readonly #closing = new AbortController();
  readonly #context: FetchContext;
  readonly #timer: DeadlineTimer;
  #metadata: ProviderMetadata | undefined;
  #keys: readonly JWK[] = [];
  #fetching: Promise<void> | undefined;
  #askedAt = -Infinity;

  constructor({ issuer, ca }: Pick<OidcSettings, "issuer" | "ca">, services: KeyServices) {
    const { clock } = services;
    this.#issuer = issuer;
    this.#services = services;
    this.#context = { clock, ca, signal: this.#closing.signal };
    this.#timer = new DeadlineTimer(clock, () => void this.#refresh());
    void this.#refresh();
  }

  /** The issuer as the provider spells it, once that is known. */
  get issuer(): string {
    return this.#metadata?.issuer ?? this.#issuer;
  }

  has(keyId: string): boolean {
    return this.#keys.some(({ kid }) => kid === keyId);
  }

  /** Fetches the keys for a token that none of them fits, unless that has just been done. Never rejects. */
  async lookAgain(): Promise<void> {
    const now = this.#services.clock.now();
    if (this.#fetching) return this.#fetching;
    if (now - this.#askedAt < (this.find ? COOLDOWN_MS : KEYLESS_COOLDOWN_MS)) return;
    this.#askedAt = now;
    return this.#refresh();
  }

  close(): void {
    this.#closing.abort();
    this.#timer.clear();
  }

  #refresh(): Promise<void> {
    this.#fetching ??= this.#fetch()
      .catch((error) => this.#failed(error))
      .finally(() => {
        this.#fetching = undefined;
        this.#timer.clear();
        if (this.#closing.signal.aborted) return;
        this.#timer.scheduleBy(this.#services.clock.now() + (this.problem ? RETRY_MS : REFRESH_MS));
      });
    return this.#fetching;
  }

  async #fetch(): Promise<void> {
    const { logger, store } = this.#services;
    // The keys may have moved, if they could not be fetched last time.
    if (!this.#metadata || this.problem) this.#metadata = await discover(this.#issuer, this.#context);
    const { jwksUrl } = this.#metadata;
    const { keys } = await fetchJson(jwksUrl, this.#context);
    if (!isKeyList(keys)) throw new Error(`${jwksUrl.origin}${jwksUrl.pathname} lists no keys`);
    if (this.problem) logger.info("The identity provider's keys can be fetched again");
    this.problem = undefined;
    if (!this.#use(keys)) return;
    store
      ?.set(SPACE, this.#issuer, JSON.stringify({ version: FORMAT_VERSION, keys }))
      .catch((error) => logger.debug("The identity provider's keys could not be stored", { error: String(error) }));
  }

  async #failed(error: unknown): Promise<void> {
    if (this.#closing.signal.aborted) return;
    if (!this.find) await this.#useStored().catch(() => {});
    const problem = error instanceof Error ? error.message : String(error);
    if (problem !== this.problem) {
      const effect = this.find ? "Its last keys stay in use." : "Until then, nobody can sign in through it.";
      const hint = `Check "oidc.issuer", and the way to the provider. upkeep tries until it succeeds. ${effect}`;
      this.#services.logger.warn(`The identity provider's keys can't be fetched: ${problem}`, { hint });
    }
    this.problem = problem;
  }

  async #useStored(): Promise<void> {
    const { store, clock } = this.#services;
    const text = store && (await readWithin(store, clock, SPACE, this.#issuer));
    const { version, keys } = asObject(JSON.parse(text ?? "{}"));
    if (version === FORMAT_VERSION && isKeyList(keys)) this.#use(keys);
  }

  /** Returns whether the keys differ from those in use. */
  #use(keys: JWK[]): boolean {
    if (JSON.stringify(keys) === JSON.stringify(this.#keys)) return false;
    this.find = createLocalJWKSet({ keys });
    this.#keys = keys;
    this.changes.emit();
    return true;
  }
}

const isKeyList = (keys: unknown): keys is JWK[] =>
  Array.isArray(keys) && keys.length > 0 && keys.every((key) => typeof asObject(key).kty === "string");
