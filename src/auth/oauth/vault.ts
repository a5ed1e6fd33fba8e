import { createHash } from "node:crypto";
import { formatDuration } from "../../base/text.ts";
import { FaultError } from "../../lifecycle/cause.ts";
import { asObject } from "../../protocol/json.ts";
import { isUnattended, type OAuthContext, settingsOf } from "./context.ts";
import { type Audience, type Grant, secretsOf } from "./grant.ts";

const SERVERS = "oauth-servers";
const TOKENS = "oauth-tokens";
const FORMAT_VERSION = 1;
/** Longer than a refresh may take, and than a dead holder's lock lasts. */
const LOCK_WAIT_MS = 25_000;

/** What is known of one server's URL. It leads to the tokens without a word on the network. */
export interface Binding {
  readonly audience?: Audience;
  /** The configured client that was used with that issuer, and must not be shown to another. */
  readonly clientId?: string;
  /** What has been asked for so far, and what the server has since found lacking. */
  readonly scope?: string;
}

/** One server's records in the store. Tokens are keyed by issuer and resource, so several URLs may share them. */
export class Vault {
  readonly #context: OAuthContext;
  /** Tells apart clients that act for themselves, from each other and from the person who logs in. */
  readonly #account: readonly unknown[];
  readonly #serverKey: string;

  constructor(context: OAuthContext) {
    const { clientId, scope } = settingsOf(context);
    this.#context = context;
    this.#account = isUnattended(context) ? [clientId, scope] : [];
    this.#serverKey = this.#key(context.launch.url);
  }

  async binding(): Promise<Binding> {
    return (await this.#read(SERVERS, this.#serverKey)) ?? {};
  }

  amend(change: (binding: Binding) => Binding, signal: AbortSignal): Promise<void> {
    return this.#lock(SERVERS, this.#serverKey, signal, async () =>
      this.#write(SERVERS, this.#serverKey, change(await this.binding())),
    );
  }

  unbind(): Promise<void> {
    return this.#context.store.delete(SERVERS, this.#serverKey);
  }

  /** The server's tokens, unless they come from an issuer that its entry rules out. */
  async current(): Promise<Grant | undefined> {
    const { audience } = await this.binding();
    const { issuer = audience?.issuer } = settingsOf(this.#context);
    return audience && isSameIssuer(audience.issuer, issuer) ? this.grant(audience) : undefined;
  }

  async grant(audience: Audience): Promise<Grant | undefined> {
    const record = await this.#read(TOKENS, this.#tokenKey(audience));
    if (!isGrant(record)) return undefined;
    this.#context.learn(secretsOf(record));
    return record;
  }

  save(grant: Grant): Promise<void> {
    return this.#write(TOKENS, this.#tokenKey(grant), grant);
  }

  forget(audience: Audience): Promise<void> {
    return this.#context.store.delete(TOKENS, this.#tokenKey(audience));
  }

  /** Whoever saves or forgets tokens does it in here. `signal` ends only the wait. */
  exclusively<T>(audience: Audience, signal: AbortSignal, work: () => Promise<T>): Promise<T> {
    return this.#lock(TOKENS, this.#tokenKey(audience), signal, work);
  }

  async #lock<T>(space: string, key: string, signal: AbortSignal, work: () => Promise<T>): Promise<T> {
    const { clock, store } = this.#context;
    const patience = new AbortController();
    const message = `Another upkeep has held the lock on this login for ${formatDuration(LOCK_WAIT_MS)}`;
    const fault = { kind: "overloaded", message, hint: "If it lasts, look for an upkeep that is stuck." } as const;
    const timer = clock.after(LOCK_WAIT_MS, () => patience.abort(new FaultError(fault)));
    try {
      return await store.lock(space, key, AbortSignal.any([signal, patience.signal]), work);
    } finally {
      timer.cancel();
    }
  }

  #tokenKey({ issuer, resource }: Audience): string {
    return this.#key(resource, issuer);
  }

  /** A key may show in a file's name, and a URL may hold a secret. */
  #key(url: string, issuer?: string): string {
    const facts = JSON.stringify([url, issuer, ...this.#account]);
    return `${new URL(this.#context.launch.url).host} ${createHash("sha256").update(facts).digest("hex")}`;
  }

  /** A record that is damaged or of another version counts as absent, and stays until a login replaces it. */
  async #read(space: string, key: string): Promise<Record<string, unknown> | undefined> {
    const text = await this.#context.store.get(space, key);
    try {
      const { version, ...record } = asObject(JSON.parse(text ?? "{}"));
      return version === FORMAT_VERSION ? record : undefined;
    } catch {
      return undefined;
    }
  }

  #write(space: string, key: string, record: Binding | Grant): Promise<void> {
    return this.#context.store.set(space, key, JSON.stringify({ version: FORMAT_VERSION, ...record }));
  }
}

/** For an issuer as a person writes it. What a server says is compared exactly. */
export const isSameIssuer = (a: string, b = ""): boolean => a.replace(/\/$/, "") === b.replace(/\/$/, "");

function isGrant(record: unknown): record is Grant {
  const { issuer, resource, accessToken, endpoints, client } = asObject(record);
  const required = [issuer, resource, accessToken, asObject(endpoints).token, asObject(client).id];
  return required.every((value) => typeof value === "string");
}
