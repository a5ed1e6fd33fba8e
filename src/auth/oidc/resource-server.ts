import { isDeepStrictEqual } from "node:util";
import { setCapped } from "../../base/capped.ts";
import type { OidcSettings } from "../../config/oidc.ts";
import type { ActiveToken } from "../active-token.ts";
import { isSameIssuer } from "../oauth/context.ts";
import { grantedScopes, matchingGrants, nameOf, readClaims, whyNoGrant } from "./claims.ts";
import { People, type PeopleServices } from "./people.ts";
import { type KeyServices, ProviderKeys } from "./provider-keys.ts";
import { Resource } from "./resource.ts";
import { EXPIRED, invalid, type Rejection, readJwt, verifyJwt } from "./verify.ts";

const MAX_VERIFIED = 10_000;
const BEARER_JWT = /^bearer +([\w-]+\.[\w-]+\.[\w-]*)$/i;
const FULL: Rejection = { status: 503, why: "Too many people have signed in to this upkeep process." };
const CHANGED: Rejection = { status: 503, why: "upkeep is stopping, or its sign-in has just changed. Try again." };

/** The end of a signature is as good a key as the whole header, and much quicker to hash. */
const keyOf = (authorization: string) => authorization.slice(-12);

interface Verified {
  readonly authorization: string;
  readonly token: ActiveToken;
  readonly expiresAt: number;
  /** Set if the JWT is good for this one endpoint. */
  readonly path: string | undefined;
}

/** Turns an identity provider's JWTs into tokens with grants. */
export class ResourceServer {
  resource: Resource;
  readonly #services: KeyServices & PeopleServices;
  readonly #people: People;
  /** Checking a signature costs more CPU than all the rest of a call. */
  readonly #verified = new Map<string, Verified>();
  #settings: OidcSettings;
  #keys: ProviderKeys;
  #isClosed = false;

  constructor(settings: OidcSettings, services: KeyServices & PeopleServices) {
    this.#settings = settings;
    this.#services = services;
    this.#people = new People(services);
    this.#keys = this.#openKeys();
    this.resource = new Resource(settings.audience);
  }

  get issuer(): string {
    return this.#keys.issuer;
  }

  /** The scopes that clients are told to ask for. */
  get scopes(): readonly string[] {
    return this.#settings.scopes ?? grantedScopes(this.#settings);
  }

  /** Whether a token with more scopes could match a grant. */
  get grantsByScope(): boolean {
    return grantedScopes(this.#settings).length > 0;
  }

  /** Returns the token for a JWT that has been verified before, and still holds. */
  known(authorization: string, path: string): ActiveToken | undefined {
    const verified = this.#verified.get(keyOf(authorization));
    if (verified?.authorization !== authorization) return undefined;
    const { token, expiresAt } = verified;
    if (expiresAt > this.#services.clock.date() && !token.isSuspended && !token.isRevoked)
      return (verified.path ?? path) === path ? token : undefined;
    this.#verified.delete(keyOf(authorization));
    return undefined;
  }

  /** Returns undefined if the header holds no JWT. The promise never rejects. */
  check(authorization: string, path: string): Promise<ActiveToken | Rejection> | undefined {
    const text = BEARER_JWT.exec(authorization)?.[1];
    return text === undefined ? undefined : this.#check(text, authorization, path);
  }

  /** Applies a changed config. People whose grants stay the same notice nothing. */
  update(settings: OidcSettings): void {
    const before = this.#settings;
    this.#settings = settings;
    this.resource = new Resource(settings.audience);
    this.#verified.clear();
    if (settings.issuer !== before.issuer || settings.ca !== before.ca) {
      this.#keys.close();
      this.#keys = this.#openKeys();
    }
    if (!isSameIssuer(settings.issuer, before.issuer)) this.#people.revokeAll();
    const hasLostAudience = before.audience.some((each) => !settings.audience.includes(each));
    this.#people.expire(
      ({ claims, grants }) => hasLostAudience || !isDeepStrictEqual(matchingGrants(settings.grants, claims), grants),
    );
  }

  /** Ends everyone's sessions and calls. */
  revokeAll(): void {
    this.#people.revokeAll();
  }

  close(): void {
    this.#isClosed = true;
    this.#keys.close();
    this.#people.close();
  }

  async #check(text: string, authorization: string, path: string): Promise<ActiveToken | Rejection> {
    const { clock } = this.#services;
    const settings = this.#settings;
    const jwt = readJwt(text, settings.issuer, clock);
    if ("why" in jwt) return jwt;
    const isForAll = this.resource.isNamedIn(jwt.audiences);
    if (!isForAll && !this.resource.isEndpointNamedIn(jwt.audiences, path))
      return invalid(`The token's audience is not ${settings.audience.join(" or ")}.`);
    const rejection = await verifyJwt(text, this.#keys, clock);
    if (this.#isClosed || settings !== this.#settings) return CHANGED;
    if (rejection) return rejection;
    if (jwt.expiresAt <= clock.date()) return EXPIRED;

    const claims = readClaims(jwt.claims);
    const grants = matchingGrants(settings.grants, claims);
    if (grants.length === 0)
      return { status: 403, why: whyNoGrant(settings.grants, claims), caller: nameOf(jwt.subject, claims) };
    const token = this.#people.admit(settings.issuer, jwt, claims, grants);
    if (!token) return FULL;
    this.#remember({ authorization, token, expiresAt: jwt.expiresAt, path: isForAll ? undefined : path });
    return token;
  }

  #remember(verified: Verified): void {
    const now = this.#services.clock.date();
    // A provider's tokens mostly last equally long, so those that have expired are at the front.
    for (const [oldest, { expiresAt }] of this.#verified) {
      if (expiresAt > now) break;
      this.#verified.delete(oldest);
    }
    setCapped(this.#verified, keyOf(verified.authorization), verified, MAX_VERIFIED);
  }

  #openKeys(): ProviderKeys {
    const keys = new ProviderKeys(this.#settings, this.#services);
    keys.changes.add(() => {
      this.#verified.clear();
      this.#people.expire(({ keyId }) => keyId !== undefined && !keys.has(keyId));
    });
    return keys;
  }
}
