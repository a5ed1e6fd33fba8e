import { FaultError } from "../../lifecycle/cause.ts";
import type { Challenge } from "./challenge.ts";
import { isUnattended, settingsOf } from "./context.ts";
import { discover } from "./discovery.ts";
import { oauthCodeOf, oauthFault } from "./faults.ts";
import { OAuthHttp } from "./http.ts";
import { type Authority, hasExpired, isSameGrant, type TokenSet } from "./token-set.ts";
import type { TokenStore } from "./token-store.ts";
import { requestTokens } from "./tokens.ts";

/**
 * Gets new tokens without the user. A refresh token may be valid only once, and a second use may revoke the whole
 * login. So it is read, used and replaced under one lock, and the next holder of the lock finds the new tokens.
 */
export class Renewal {
  readonly #vault: TokenStore;
  readonly #web: OAuthHttp;
  readonly #closing: AbortSignal;
  /**
   * New tokens that could not be saved. They are kept for the next attempt, because the old refresh token is used up.
   */
  #unsaved: { readonly spent: TokenSet | undefined; readonly fresh: TokenSet } | undefined;

  /** `closing` aborts a wait for the lock. `closed` aborts a request in progress. */
  constructor(vault: TokenStore, context: OAuthHttp["context"], closing: AbortSignal, closed: AbortSignal) {
    this.#vault = vault;
    this.#web = new OAuthHttp(context, closed);
    this.#closing = closing;
  }

  /** Resolves to what is now stored in place of `stale`, if anything is. Throws `FaultError`. */
  async replace(stale: TokenSet | undefined, challenge: Challenge | undefined): Promise<TokenSet | undefined> {
    try {
      const source = challenge && isUnattended(this.#web.context) ? await this.#introduce(challenge) : stale;
      return source && (await this.#vault.exclusively(source, this.#closing, () => this.#replace(stale, source)));
    } catch (error) {
      throw new FaultError(oauthFault(error, this.#web.context.redact));
    }
  }

  /** With client credentials, discovery is repeated whenever the server rejects a request. */
  async #introduce(challenge: Challenge): Promise<Source> {
    const { clientId = "", scope } = settingsOf(this.#web.context);
    const found = await discover(this.#web, challenge, await this.#vault.binding());
    const { issuer, resource, endpoints } = found;
    await this.#vault.bind(found, undefined, this.#closing);
    return { issuer, resource, endpoints, client: { id: clientId }, scope: scope ?? found.scope };
  }

  async #replace(stale: TokenSet | undefined, source: Source): Promise<TokenSet | undefined> {
    const stored = await this.#vault.grant(source);
    if (stored && !isSameGrant(stored, stale) && !hasExpired(stored, this.#web.context.clock.date())) return stored;
    const unsaved = this.#unsaved && isSameGrant(this.#unsaved.spent, stored) ? this.#unsaved.fresh : undefined;
    const fresh = unsaved ?? (await this.#obtain(stored, source));
    if (!fresh) return stored;
    this.#unsaved = { spent: stored, fresh };
    // A process that was cut off or frozen may have lost its lock, and must not undo a logout or a new login.
    const latest = await this.#vault.grant(source);
    if (!isSameGrant(latest, stored)) return latest;
    await this.#vault.save(fresh);
    this.#unsaved = undefined;
    return fresh;
  }

  async #obtain(stored: TokenSet | undefined, source: Source): Promise<TokenSet | undefined> {
    if (isUnattended(this.#web.context)) {
      const { scope } = source;
      return requestTokens(this.#web, source, { grant_type: "client_credentials", scope }, { scope });
    }
    if (!stored?.refreshToken) return undefined;
    try {
      const form = { grant_type: "refresh_token", refresh_token: stored.refreshToken };
      return await requestTokens(this.#web, stored, form, stored);
    } catch (error) {
      // Only `invalid_grant` means that the login has ended. A rejected client may be just a mistyped secret.
      const isOver = oauthCodeOf(error) === "invalid_grant";
      // The tokens are read again in case this process was frozen for so long that its lock was taken over.
      if (isOver && isSameGrant(await this.#vault.grant(stored), stored)) await this.#vault.forget(stored);
      throw error;
    }
  }
}

type Source = Authority & Pick<TokenSet, "scope">;
