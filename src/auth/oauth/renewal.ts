import { FaultError } from "../../lifecycle/cause.ts";
import type { Challenge } from "./challenge.ts";
import { settingsOf, usesClientCredentials } from "./context.ts";
import { discover } from "./discovery.ts";
import { oauthCodeOf, oauthFault } from "./faults.ts";
import { OAuthHttp } from "./http.ts";
import { type Authority, hasExpired, isSameTokenSet, type TokenSet } from "./token-set.ts";
import type { TokenStore } from "./token-store.ts";
import { refreshTokens, requestTokens } from "./tokens.ts";

/**
 * Gets new tokens without the user. A refresh token may be valid only once, and a second use may revoke the whole
 * login. So it is read, used and replaced under one lock, and the next holder of the lock finds the new tokens.
 */
export class Renewal {
  readonly #tokenStore: TokenStore;
  readonly #http: OAuthHttp;
  readonly #closing: AbortSignal;
  /**
   * New tokens that the store was not asked to save, because a read failed first. They are kept for the next attempt,
   * because the old refresh token is used up.
   */
  #unsaved: { readonly spent: TokenSet | undefined; readonly fresh: TokenSet } | undefined;

  /** `closing` aborts a wait for the lock. `closed` aborts a request in progress. */
  constructor(tokenStore: TokenStore, context: OAuthHttp["context"], closing: AbortSignal, closed: AbortSignal) {
    this.#tokenStore = tokenStore;
    this.#http = new OAuthHttp(context, closed);
    this.#closing = closing;
  }

  /** Resolves to what is now stored in place of `stale`, if anything is. Throws `FaultError`. */
  async replace(stale: TokenSet | undefined, challenge: Challenge | undefined): Promise<TokenSet | undefined> {
    try {
      const source =
        challenge && usesClientCredentials(this.#http.context) ? await this.#discoverSource(challenge) : stale;
      return source && (await this.#tokenStore.withLock(source, this.#closing, () => this.#replace(stale, source)));
    } catch (error) {
      throw new FaultError(oauthFault(error, this.#http.context.redact));
    }
  }

  /** With client credentials, discovery is repeated whenever the server rejects a request. */
  async #discoverSource(challenge: Challenge): Promise<TokenSource> {
    const { clientId = "", scope } = settingsOf(this.#http.context);
    const found = await discover(this.#http, challenge, await this.#tokenStore.binding());
    const { issuer, resource, endpoints } = found;
    await this.#tokenStore.bind(found, undefined, this.#closing);
    return { issuer, resource, endpoints, client: { id: clientId }, scope: scope ?? found.scope };
  }

  async #replace(stale: TokenSet | undefined, source: TokenSource): Promise<TokenSet | undefined> {
    const stored = await this.#tokenStore.tokenSet(source);
    if (stored && !isSameTokenSet(stored, stale) && !hasExpired(stored, this.#http.context.clock.date())) return stored;
    const unsaved = this.#unsaved && isSameTokenSet(this.#unsaved.spent, stored) ? this.#unsaved.fresh : undefined;
    const fresh = unsaved ?? (await this.#obtain(stored, source));
    if (!fresh) return stored;
    this.#unsaved = { spent: stored, fresh };
    // A process that was cut off or frozen may have lost its lock, and must not undo a logout or a new login.
    const latest = await this.#tokenStore.tokenSet(source);
    if (!isSameTokenSet(latest, stored)) return latest;
    await this.#tokenStore.save(fresh);
    this.#unsaved = undefined;
    return fresh;
  }

  async #obtain(stored: TokenSet | undefined, source: TokenSource): Promise<TokenSet | undefined> {
    if (usesClientCredentials(this.#http.context)) {
      const { scope } = source;
      return requestTokens(this.#http, source, { grant_type: "client_credentials", scope }, { scope });
    }
    if (!stored?.refreshToken) return undefined;
    try {
      return await refreshTokens(this.#http, stored);
    } catch (error) {
      // Only `invalid_grant` means that the login has ended. A rejected client may be just a mistyped secret.
      const isOver = oauthCodeOf(error) === "invalid_grant";
      // The tokens are read again in case this process was frozen for so long that its lock was taken over.
      if (isOver && isSameTokenSet(await this.#tokenStore.tokenSet(stored), stored))
        await this.#tokenStore.delete(stored);
      throw error;
    }
  }
}

type TokenSource = Authority & Pick<TokenSet, "scope">;
