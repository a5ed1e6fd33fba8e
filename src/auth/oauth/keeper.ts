import { within } from "../../base/clock.ts";
import { type Fault, faultOf } from "../../lifecycle/cause.ts";
import type { Credentials, Denial, RequestFailure } from "../../transports/connection.ts";
import { type Challenge, joinScopes, readChallenge } from "./challenge.ts";
import { isUnattended, type OAuthContext } from "./context.ts";
import { type Grant, hasExpired, headerOf, isDue, isSameGrant } from "./grant.ts";
import type { Renewal } from "./renewal.ts";
import { Vault } from "./vault.ts";

/** Tokens are read again when they are this old, so that a logout or a new login elsewhere takes effect. */
const REREAD_AFTER_MS = 1_000;
const STORE_TIMEOUT_MS = 2_000;
/** After a failed renewal: the least pause, and the pause where another try will hardly help. */
const PAUSE_MS = 1_000;
const LONG_PAUSE_MS = 30_000;

interface Setback {
  readonly until: number;
  /** Undefined where the renewal worked, but the server refused the new token too. */
  readonly fault?: Fault;
}

/** One server's tokens within one process. It has no timer: calls and probes are what keep the tokens fresh. */
export class Keeper implements Credentials {
  /** The server's last demand for a scope that the tokens lack. */
  scopeChallenge: string | undefined;
  readonly #context: OAuthContext;
  readonly #loginCommand: string;
  readonly #vault: Vault;
  readonly #closing = new AbortController();
  readonly #closed = new AbortController();
  #grant: Grant | undefined;
  #readAt: number | undefined;
  #reading: Promise<void> | undefined;
  #storeTrouble: string | undefined;
  #renewal: Renewal | undefined;
  #flight: Promise<void> | undefined;
  #setback: Setback | undefined;
  /** The header that was last turned away for good. */
  #denied: string | undefined;

  constructor(context: OAuthContext, loginCommand: string) {
    this.#context = context;
    this.#loginCommand = loginCommand;
    this.#vault = new Vault(context);
  }

  header(): string | undefined | Promise<string | undefined> {
    if (this.#readAt !== undefined && !this.#grant) return undefined;
    const isRecent = this.#context.clock.now() - (this.#readAt ?? -Infinity) < REREAD_AFTER_MS;
    return isRecent ? this.#freshHeader() : this.#read().then(() => this.#freshHeader());
  }

  async denied({ failure, challenge: header, sent, repeated }: Denial): Promise<"resend" | RequestFailure> {
    const challenge = readChallenge(header);
    const lacksScope = challenge.error === "insufficient_scope";
    if (failure.status === 403 && !lacksScope) return failure;
    if (!repeated) {
      const hasBetter = () => this.#grant !== undefined && headerOf(this.#grant) !== sent;
      await this.#read();
      if (!hasBetter() && !lacksScope) await this.#renew(challenge);
      if (hasBetter()) return "resend";
    } else if (!lacksScope && this.#isBrandNew(sent)) {
      this.#setback ??= { until: this.#context.clock.now() + LONG_PAUSE_MS };
    }
    this.#denied = sent;
    if (!lacksScope) return this.#explain(failure, sent);
    this.scopeChallenge = header;
    return this.#askForScope(failure, challenge);
  }

  /** Whether tokens have been stored that the server has yet to see. It says so once for each. */
  async hasNews(): Promise<boolean> {
    await this.#read();
    const header = headerOf(this.#grant);
    if (header === undefined || header === this.#denied) return false;
    this.#denied = header;
    return true;
  }

  /** A refresh that is under way gets time to finish, since its answer may be the only token that still works. */
  async close(limitMs: number): Promise<void> {
    this.#closing.abort();
    if (this.#flight) await within(this.#context.clock, limitMs, this.#flight);
    this.#closed.abort();
  }

  /** A token that could not be renewed is still sent: whether it is good is for the server to say. */
  #freshHeader(): string | undefined | Promise<string | undefined> {
    const grant = this.#grant;
    const date = this.#context.clock.date();
    if (!grant || !isDue(grant, date)) return headerOf(grant);
    const flight = this.#renew(undefined);
    return flight && hasExpired(grant, date) && !this.#setback
      ? flight.then(() => headerOf(this.#grant))
      : headerOf(grant);
  }

  #read(): Promise<void> {
    this.#reading ??= this.#readStore().finally(() => {
      this.#reading = undefined;
      this.#readAt = this.#context.clock.now();
    });
    return this.#reading;
  }

  /** While the store fails, the tokens at hand are used. */
  async #readStore(): Promise<void> {
    const before = this.#grant;
    const reading = this.#vault.current().then((grant) => ({ grant }));
    try {
      const found = await within(this.#context.clock, STORE_TIMEOUT_MS, reading);
      this.#storeTrouble = found ? undefined : "the store did not answer";
      if (found && this.#grant === before) this.#adopt(found.grant);
    } catch (error) {
      this.#storeTrouble = String(error);
    }
  }

  /** If such a token is refused, so would the next one be. */
  #isBrandNew(header: string | undefined): boolean {
    const ageMs = this.#context.clock.date() - (this.#grant?.obtainedAt ?? -Infinity);
    return header === headerOf(this.#grant) && ageMs < LONG_PAUSE_MS;
  }

  #adopt(grant: Grant | undefined): void {
    if (isSameGrant(grant, this.#grant)) return;
    this.#grant = grant;
    // That the refresh token was refused is why there is none.
    if (!grant && this.#setback?.fault?.kind === "unauthorized") return;
    this.#setback = undefined;
    this.scopeChallenge = undefined;
  }

  /** Returns the one flight that all callers share, unless there is no point in one now. */
  #renew(challenge: Challenge | undefined): Promise<void> | undefined {
    const canRenew = this.#grant?.refreshToken !== undefined || isUnattended(this.#context);
    const isPaused = this.#context.clock.now() < (this.#setback?.until ?? -Infinity);
    if (this.#flight || !canRenew || isPaused || this.#closing.signal.aborted) return this.#flight;
    this.#flight = this.#fly(this.#grant, challenge).finally(() => {
      this.#flight = undefined;
    });
    return this.#flight;
  }

  async #fly(stale: Grant | undefined, challenge: Challenge | undefined): Promise<void> {
    try {
      // Only now, since it loads the SDK.
      const { Renewal } = await import("./renewal.ts");
      this.#renewal ??= new Renewal(this.#vault, this.#context, this.#closing.signal, this.#closed.signal);
      this.#adopt(await this.#renewal.replace(stale, challenge));
    } catch (error) {
      const fault = faultOf(error);
      const askedMs = fault.kind === "http" ? (fault.retryAfterMs ?? 0) : 0;
      const pauseMs = fault.kind === "unauthorized" ? LONG_PAUSE_MS : Math.max(PAUSE_MS, askedMs);
      this.#setback = { fault, until: this.#context.clock.now() + pauseMs };
    }
  }

  /** A 401 asks for a login only if one would help: an authorization server that is down is a fault of its own. */
  #explain(failure: RequestFailure, sent: string | undefined): RequestFailure {
    const trouble = this.#setback?.fault;
    if (trouble && trouble.kind !== "unauthorized") {
      const fault = { ...trouble, message: `Can't get a new access token. ${trouble.message}` };
      return { fault, delivery: failure.delivery, lockedOut: true };
    }
    const reason = trouble?.message ?? (this.#storeTrouble && `The stored login can't be read: ${this.#storeTrouble}`);
    const message = reason ? `${failure.fault.message.replace(/\.$/, "")}. ${reason}` : failure.fault.message;
    return { ...failure, fault: { ...failure.fault, message, hint: trouble?.hint ?? this.#loginHint(sent) } };
  }

  #loginHint(sent: string | undefined): string {
    if (isUnattended(this.#context)) return "Check the client's id, its secret or key, and its scopes.";
    if (sent !== undefined) return `The login no longer works. Run \`${this.#loginCommand}\`.`;
    return `To log in, run \`${this.#loginCommand}\`. If the server takes a key instead, put it in an Authorization header.`;
  }

  async #askForScope(failure: RequestFailure, { scope }: Challenge): Promise<RequestFailure> {
    const needs = `This needs ${scope ? `the scope "${scope}"` : "a wider scope"}.`;
    const withHint = (mend: string) => ({ ...failure, fault: { ...failure.fault, hint: `${needs} ${mend}` } });
    if (isUnattended(this.#context)) return withHint("Add it to the client's scopes.");
    const remembered = await this.#remember(scope).catch(() => false);
    return withHint(`To grant it, run \`${this.#loginCommand}\`${remembered ? "" : " with --scope"}.`);
  }

  /** Leaves the scope where the next login looks for it. */
  async #remember(scope: string | undefined): Promise<boolean> {
    const { scope: known } = await this.#vault.binding();
    if (joinScopes(known, scope) !== known) {
      await this.#vault.amend(
        (binding) => ({ ...binding, scope: joinScopes(binding.scope, scope) }),
        this.#closing.signal,
      );
    }
    return scope !== undefined;
  }
}
