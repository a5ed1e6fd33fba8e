/** Who issued the tokens, and for which resource. */
export interface Audience {
  readonly issuer: string;
  readonly resource: string;
}

/** The part of an authorization server's metadata that is needed after the login. */
export interface Endpoints {
  readonly token: string;
  readonly revocation?: string;
  readonly authMethods?: string[];
}

/** upkeep's client registration at one authorization server. */
export interface Registration {
  readonly id: string;
  readonly secret?: string;
  readonly authMethod?: string;
}

/** Everything that is needed to request tokens. */
export interface Authority extends Audience {
  readonly endpoints: Endpoints;
  readonly client: Registration;
  /** The login was made with `oauth.resource: false`, which holds for whoever refreshes it. */
  readonly omitsResource?: boolean;
}

/** The tokens of one login. Times are milliseconds since 1970, since they pass between processes. */
export interface TokenSet extends Authority {
  readonly accessToken: string;
  readonly refreshToken?: string;
  readonly scope?: string;
  /** The `scope` that a refresh sends first, if any. */
  readonly refreshScope?: string;
  readonly obtainedAt: number;
  readonly expiresAt?: number;
}

const REFRESH_MARGIN_MS = 60_000;

export const hasExpired = ({ expiresAt = Infinity }: TokenSet, date: number): boolean => date >= expiresAt;

/** A token is refreshed in its last minute, or in the last quarter of its lifetime if that is shorter. */
export function needsRefresh({ obtainedAt, expiresAt = Infinity }: TokenSet, date: number): boolean {
  return date >= expiresAt - Math.min(REFRESH_MARGIN_MS, (expiresAt - obtainedAt) / 4);
}

/** The time counts too, since a refresh may hand out the same access token again. */
export function isSameTokenSet(a: TokenSet | undefined, b: TokenSet | undefined): boolean {
  return a?.accessToken === b?.accessToken && a?.obtainedAt === b?.obtainedAt;
}

export const authorizationOf = (tokenSet: TokenSet | undefined): string | undefined =>
  tokenSet && `Bearer ${tokenSet.accessToken}`;

export function secretsOf({ accessToken, refreshToken, client }: TokenSet): string[] {
  return [accessToken, refreshToken ?? [], client.secret ?? []].flat();
}
