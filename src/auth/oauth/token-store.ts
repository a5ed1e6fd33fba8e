import { createHash } from "node:crypto";
import { type Clock, within } from "../../base/clock.ts";
import { coalesced } from "../../base/coalesce.ts";
import { formatDuration, oneLine } from "../../base/text.ts";
import { FaultError } from "../../lifecycle/cause.ts";
import { asObject } from "../../protocol/json.ts";
import { errorCode } from "../../store/home.ts";
import { KeepingStore } from "../../store/keeping-store.ts";
import type { Store } from "../../store/store.ts";
import { joinScopes } from "./challenge.ts";
import { allowsIssuer, type OAuthContext, settingsOf, usesClientCredentials } from "./context.ts";
import { type Audience, secretsOf, type TokenSet } from "./token-set.ts";

const SERVERS = "oauth-servers";
const TOKENS = "oauth-tokens";
const FORMAT_VERSION = 1;
/** This is longer than a refresh may take, and longer than a dead holder's lock lasts. */
const LOCK_WAIT_MS = 25_000;
const STORE_TIMEOUT_MS = 5_000;

/** The stored record for one server URL. It locates the tokens without any network request. */
export interface Binding {
  readonly audience?: Audience;
  /**
   * The configured client and the issuer that it was used with. Its secret goes to no other issuer, even after a
   * logout.
   */
  readonly client?: { readonly id: string; readonly issuer: string };
  /** The scopes requested so far, plus any that the server has since reported as missing. */
  readonly scope?: string;
  /** The stored record can't be read, so it is not known where the configured client's secret may go. */
  readonly isDamaged?: boolean;
}

export interface TokenStoreOptions {
  /** What can't be written is kept in memory and used, until `saveUnsaved` succeeds. Commands fail instead. */
  readonly keepsUnsaved?: boolean;
}

/** One server's records in the store. Tokens are keyed by issuer and resource, so several URLs may share them. */
export class TokenStore {
  readonly #context: OAuthContext;
  /** Keeps the tokens of client credentials grants apart from each other, and from those of a user's login. */
  readonly #account: readonly unknown[];
  readonly #serverKey: string;
  readonly #keeping: KeepingStore | undefined;
  readonly #store: Store;

  constructor(context: OAuthContext, { keepsUnsaved }: TokenStoreOptions = {}) {
    const { clientId, scope } = settingsOf(context);
    this.#context = context;
    const store = withTimeout(context.store, context.clock);
    this.#keeping = keepsUnsaved
      ? new KeepingStore(store, context.store, (error) => this.#warnUnsaved(error))
      : undefined;
    this.#store = this.#keeping ?? store;
    this.#account = usesClientCredentials(context) ? [clientId, scope] : [];
    this.#serverKey = this.#key(context.launch.url);
  }

  async binding(): Promise<Binding> {
    const record = await this.#read(SERVERS, this.#serverKey);
    return record === "damaged" ? { isDamaged: true } : (record ?? {});
  }

  /** Points the server's URL at the tokens of this issuer and resource. */
  bind({ issuer, resource }: Audience, scope: string | undefined, signal: AbortSignal): Promise<void> {
    const { clientId: id } = settingsOf(this.#context);
    const audience = { issuer, resource };
    return this.#updateBinding(({ client }) => ({ audience, client: id ? { id, issuer } : client, scope }), signal);
  }

  async unbind(signal: AbortSignal): Promise<void> {
    const { client } = await this.binding();
    if (client) await this.#updateBinding((binding) => ({ client: binding.client }), signal);
    else await this.#store.delete(SERVERS, this.#serverKey);
  }

  /** Adds a scope for the next login to request. */
  async addScope(scope: string, signal: AbortSignal): Promise<void> {
    const { scope: known } = await this.binding();
    if (joinScopes(known, scope) === known) return;
    await this.#updateBinding((binding) => ({ ...binding, scope: joinScopes(binding.scope, scope) }), signal);
  }

  /** The server's tokens, unless they come from an issuer that its entry rules out. */
  async current(): Promise<TokenSet | undefined> {
    const { audience } = await this.binding();
    return audience && allowsIssuer(this.#context, audience.issuer) ? this.tokenSet(audience) : undefined;
  }

  async tokenSet(audience: Audience): Promise<TokenSet | undefined> {
    const record = await this.#read(TOKENS, this.#tokenKey(audience));
    if (!isTokenSet(record)) return undefined;
    this.#context.learn(secretsOf(record));
    return record;
  }

  save(tokenSet: TokenSet): Promise<void> {
    return this.#write(TOKENS, this.#tokenKey(tokenSet), tokenSet);
  }

  delete(audience: Audience): Promise<void> {
    return this.#store.delete(TOKENS, this.#tokenKey(audience));
  }

  get hasUnsaved(): boolean {
    return this.#keeping?.hasUnsaved ?? false;
  }

  /** Tries again to write what is kept in memory. Never rejects. */
  readonly saveUnsaved = coalesced(async () => this.#keeping?.saveUnsaved(AbortSignal.timeout(STORE_TIMEOUT_MS)));

  /** Deletes the tokens, and returns what they were. */
  take(audience: Audience, signal: AbortSignal): Promise<TokenSet | undefined> {
    return this.withLock(audience, signal, async () => {
      const stored = await this.tokenSet(audience);
      await this.delete(audience);
      return stored;
    });
  }

  /** Watches the binding and also its tokens, which a login to another URL may replace without changing the binding. */
  watch(changed: () => void): () => void {
    const { store } = this.#context;
    let tokens: { readonly key: string; readonly unwatch: () => void } | undefined;
    let isOver = false;
    const follow = ({ audience }: Binding) => {
      const key = audience && this.#tokenKey(audience);
      if (isOver || key === undefined || key === tokens?.key) return;
      tokens?.unwatch();
      tokens = { key, unwatch: store.watch(TOKENS, key, changed) };
    };
    const unwatch = store.watch(SERVERS, this.#serverKey, () => {
      // A failed read is ignored here, because the listener's own read meets the same failure and reports it.
      this.binding().then(follow, () => {});
      changed();
    });
    return () => {
      isOver = true;
      unwatch();
      tokens?.unwatch();
    };
  }

  /** Runs `work` under the lock that saving or deleting tokens requires. `signal` aborts only the wait for the lock. */
  withLock<T>(audience: Audience, signal: AbortSignal, work: () => Promise<T>): Promise<T> {
    return this.#lock(TOKENS, this.#tokenKey(audience), signal, work);
  }

  #updateBinding(change: (binding: Binding) => Binding, signal: AbortSignal): Promise<void> {
    return this.#lock(SERVERS, this.#serverKey, signal, async () =>
      this.#write(SERVERS, this.#serverKey, change(await this.binding())),
    );
  }

  async #lock<T>(space: string, key: string, signal: AbortSignal, work: () => Promise<T>): Promise<T> {
    const { clock } = this.#context;
    const timeout = new AbortController();
    const message = `Another upkeep process has held the lock on this login for ${formatDuration(LOCK_WAIT_MS)}`;
    const fault = {
      kind: "overloaded",
      message,
      hint: "If it lasts, look for an upkeep process that is stuck.",
    } as const;
    const timer = clock.after(LOCK_WAIT_MS, () => timeout.abort(new FaultError(fault)));
    try {
      return await this.#store.lock(space, key, AbortSignal.any([signal, timeout.signal]), work);
    } finally {
      timer.cancel();
    }
  }

  #tokenKey({ issuer, resource }: Audience): string {
    return this.#key(resource, issuer);
  }

  /** The URL is hashed, because it may hold a secret and a key may show in a file name. */
  #key(url: string, issuer?: string): string {
    const facts = JSON.stringify([url, issuer, ...this.#account]);
    return `${new URL(this.#context.launch.url).host} ${createHash("sha256").update(facts).digest("hex")}`;
  }

  /** A record that is damaged or of another version stays until a login replaces it. */
  async #read(space: string, key: string): Promise<Record<string, unknown> | "damaged" | undefined> {
    const text = await this.#store.get(space, key);
    try {
      const { version, ...record } = asObject(JSON.parse(text ?? "{}"));
      return version === FORMAT_VERSION ? record : undefined;
    } catch {
      return "damaged";
    }
  }

  #write(space: string, key: string, record: Binding | TokenSet): Promise<void> {
    return this.#store.set(space, key, JSON.stringify({ version: FORMAT_VERSION, ...record }));
  }

  #warnUnsaved(error: unknown): void {
    const why = errorCode(error) ?? oneLine(error instanceof Error ? error.message : String(error));
    this.#context.warn?.(`The new OAuth tokens can't be saved (${why}), and are used from memory`, {
      hint: "They are saved once the store can be written. If upkeep stops before that, a new login may be needed.",
    });
  }
}

/** Without a timeout, a store that hangs would block the lock, and the renewal that all calls share, forever. */
function withTimeout(store: Store, clock: Clock): Store {
  async function timed<T>(operation: Promise<T>): Promise<T> {
    const finishing = operation.then((value) => ({ value }));
    const finished = await within(clock, STORE_TIMEOUT_MS, finishing);
    if (finished) return finished.value;
    const message = `The store did not answer within ${formatDuration(STORE_TIMEOUT_MS)}`;
    throw new FaultError({ kind: "internal", message, hint: "Check the disk that holds UPKEEP_HOME." });
  }
  return {
    get: (space, key) => timed(store.get(space, key)),
    set: (space, key, value) => timed(store.set(space, key, value)),
    delete: (space, key) => timed(store.delete(space, key)),
    lock: (...args) => store.lock(...args),
    watch: (...args) => store.watch(...args),
  };
}

function isTokenSet(record: unknown): record is TokenSet {
  const { issuer, resource, accessToken, endpoints, client } = asObject(record);
  const required = [issuer, resource, accessToken, asObject(endpoints).token, asObject(client).id];
  return required.every((value) => typeof value === "string");
}
