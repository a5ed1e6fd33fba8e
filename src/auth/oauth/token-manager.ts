import { within } from "../../base/clock.ts";
import { type Fault, faultOf } from "../../lifecycle/cause.ts";
import type { Credentials, Denial, RequestFailure } from "../../transports/transport.ts";
import { type Challenge, readChallenge } from "./challenge.ts";
import { type OAuthContext, usesClientCredentials } from "./context.ts";
import { explainRefusal, explainScope, type LoginCommand } from "./explain.ts";
import type { Renewal } from "./renewal.ts";
import { authorizationOf, hasExpired, isSameTokenSet, needsRefresh, type TokenSet } from "./token-set.ts";
import { TokenStore } from "./token-store.ts";

/** Tokens are read again when they are this old, so that a logout or a new login elsewhere takes effect. */
const REREAD_AFTER_MS = 1_000;
/** The minimum pause after a failed renewal, and the longer pause for when a retry is unlikely to help. */
const PAUSE_MS = 1_000;
const LONG_PAUSE_MS = 30_000;

interface RenewalPause {
  readonly until: number;
  /** Undefined where the renewal worked, but the server refused the new token too. */
  readonly fault?: Fault;
}

/**
 * Manages one server's tokens within one process. It has no timer: tokens are refreshed when a call or probe needs
 * them.
 */
export class TokenManager implements Credentials {
  /** The server's last `WWW-Authenticate` header that asked for a scope that the tokens lack. */
  scopeChallenge: string | undefined;
  readonly #context: OAuthContext;
  readonly #loginCommand: LoginCommand;
  readonly #tokenStore: TokenStore;
  readonly #closing = new AbortController();
  readonly #closed = new AbortController();
  #tokenSet: TokenSet | undefined;
  #readAt: number | undefined;
  #reading: Promise<void> | undefined;
  #storeError: string | undefined;
  #renewal: Renewal | undefined;
  #renewing: Promise<void> | undefined;
  #pause: RenewalPause | undefined;
  /** The last Authorization header that the server rejected with no resend to follow. */
  #denied: string | undefined;
  #unwatch: (() => void) | undefined;

  constructor(context: OAuthContext, loginCommand: string) {
    this.#context = context;
    this.#loginCommand = usesClientCredentials(context) ? undefined : loginCommand;
    this.#tokenStore = new TokenStore(context, { keepsUnsaved: true });
  }

  header(): string | undefined | Promise<string | undefined> {
    if (this.#readAt !== undefined && !this.#tokenSet) return undefined;
    const isRecent = this.#context.clock.now() - (this.#readAt ?? -Infinity) < REREAD_AFTER_MS;
    return isRecent ? this.#freshHeader() : this.#read().then(() => this.#freshHeader());
  }

  async denied({ failure, challenge: header, sent, repeated }: Denial): Promise<"resend" | RequestFailure> {
    const challenge = readChallenge(header);
    const lacksScope = challenge.error === "insufficient_scope";
    if (failure.status === 403 && !lacksScope) return failure;
    if (!repeated && (await this.#findNewerToken(sent, lacksScope ? undefined : challenge))) return "resend";
    this.#denied = sent;
    if (lacksScope) {
      this.scopeChallenge = header;
      const { scope } = challenge;
      return explainScope(failure, { scope, isRemembered: await this.#remember(scope) }, this.#loginCommand);
    }
    if (repeated && sent === authorizationOf(this.#tokenSet)) this.#afterSecondRefusal(challenge);
    const state = {
      hadToken: sent !== undefined,
      renewalFault: this.#pause?.fault,
      storeError: this.#storeError,
    };
    return explainRefusal(failure, state, this.#loginCommand);
  }

  /**
   * Calls `onNewTokens` once each time tokens are stored that the server has yet to see. Pass undefined to stop
   * watching.
   */
  watch(onNewTokens: (() => void) | undefined): void {
    if (onNewTokens) {
      this.#unwatch ??= this.#tokenStore.watch(() => void this.#hasNewTokens().then((isNew) => isNew && onNewTokens()));
    } else {
      this.#unwatch?.();
      this.#unwatch = undefined;
    }
  }

  /** A refresh that is under way gets time to finish, since its answer may be the only token that still works. */
  async close(limitMs: number): Promise<void> {
    this.watch(undefined);
    this.#closing.abort();
    if (this.#renewing) await within(this.#context.clock, limitMs, this.#renewing);
    this.#closed.abort();
    await within(this.#context.clock, limitMs, this.#tokenStore.saveUnsaved());
  }

  /** A token that could not be renewed is still sent: whether it is good is for the server to say. */
  #freshHeader(): string | undefined | Promise<string | undefined> {
    const tokenSet = this.#tokenSet;
    const date = this.#context.clock.date();
    if (!tokenSet || !needsRefresh(tokenSet, date)) return authorizationOf(tokenSet);
    const renewing = this.#renew(undefined);
    return renewing && hasExpired(tokenSet, date) && !this.#pause
      ? renewing.then(() => authorizationOf(this.#tokenSet))
      : authorizationOf(tokenSet);
  }

  #read(): Promise<void> {
    this.#reading ??= this.#readStore().finally(() => {
      this.#reading = undefined;
      this.#readAt = this.#context.clock.now();
    });
    return this.#reading;
  }

  /** If the read fails, the tokens in memory stay in use. */
  async #readStore(): Promise<void> {
    const before = this.#tokenSet;
    if (this.#tokenStore.hasUnsaved) void this.#tokenStore.saveUnsaved();
    try {
      const stored = await this.#tokenStore.current();
      this.#storeError = undefined;
      if (this.#tokenSet === before) this.#setTokens(stored);
    } catch (error) {
      this.#storeError = error instanceof Error ? error.message : String(error);
    }
  }

  async #hasNewTokens(): Promise<boolean> {
    // A read that is under way may have begun before the change.
    await this.#reading;
    await this.#read();
    const header = authorizationOf(this.#tokenSet);
    if (header === undefined || header === this.#denied) return false;
    this.#denied = header;
    return true;
  }

  /**
   * Looks for a newer token in the store, and then renews if there is a challenge. A renewal may extend the same token.
   */
  async #findNewerToken(sent: string | undefined, challenge: Challenge | undefined): Promise<boolean> {
    await this.#read();
    const known = this.#tokenSet;
    if (known && authorizationOf(known) !== sent) return true;
    if (challenge) await this.#renew(challenge);
    return this.#tokenSet !== undefined && !isSameTokenSet(this.#tokenSet, known);
  }

  /**
   * If the server rejects a new token, it would reject the next one too, so renewals pause. An older token is renewed,
   * which notifies the watcher.
   */
  #afterSecondRefusal(challenge: Challenge): void {
    const { clock } = this.#context;
    const isNew = clock.date() - (this.#tokenSet?.obtainedAt ?? -Infinity) < LONG_PAUSE_MS;
    if (isNew) this.#pause ??= { until: clock.now() + LONG_PAUSE_MS };
    else void this.#renew(challenge);
  }

  #setTokens(tokenSet: TokenSet | undefined): void {
    if (isSameTokenSet(tokenSet, this.#tokenSet)) return;
    this.#tokenSet = tokenSet;
    // The tokens are gone because the refresh token was rejected, so that fault is kept as the cause.
    if (!tokenSet && this.#pause?.fault?.kind === "unauthorized") return;
    this.#pause = undefined;
    this.scopeChallenge = undefined;
  }

  /** Returns the renewal that all callers share, or undefined if none can be started now. */
  #renew(challenge: Challenge | undefined): Promise<void> | undefined {
    const canRenew = this.#tokenSet?.refreshToken !== undefined || usesClientCredentials(this.#context);
    const isPaused = this.#context.clock.now() < (this.#pause?.until ?? -Infinity);
    if (this.#renewing || !canRenew || isPaused || this.#closing.signal.aborted) return this.#renewing;
    this.#renewing = this.#runRenewal(this.#tokenSet, challenge).finally(() => {
      this.#renewing = undefined;
    });
    return this.#renewing;
  }

  async #runRenewal(stale: TokenSet | undefined, challenge: Challenge | undefined): Promise<void> {
    try {
      // This is imported lazily, because it loads the SDK.
      const { Renewal } = await import("./renewal.ts");
      this.#renewal ??= new Renewal(this.#tokenStore, this.#context, this.#closing.signal, this.#closed.signal);
      this.#setTokens(await this.#renewal.replace(stale, challenge));
    } catch (error) {
      const fault = faultOf(error);
      const askedMs = fault.kind === "http" ? (fault.retryAfterMs ?? 0) : 0;
      const pauseMs = fault.kind === "unauthorized" ? LONG_PAUSE_MS : Math.max(PAUSE_MS, askedMs);
      this.#pause = { fault, until: this.#context.clock.now() + pauseMs };
    }
  }

  /** Stores the scope for the next login to request. Returns whether it was stored. */
  async #remember(scope: string | undefined): Promise<boolean> {
    if (scope === undefined || usesClientCredentials(this.#context)) return false;
    try {
      await this.#tokenStore.addScope(scope, this.#closing.signal);
      return true;
    } catch {
      return false;
    }
  }
}
