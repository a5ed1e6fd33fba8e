/** Whose tokens, and for what. */
export interface Audience {
  readonly issuer: string;
  readonly resource: string;
}

/** As much of an authorization server as is needed after the login. */
export interface Endpoints {
  readonly token: string;
  readonly revocation?: string;
  readonly authMethods?: string[];
}

/** upkeep, as one authorization server knows it. */
export interface Registration {
  readonly id: string;
  readonly secret?: string;
  readonly authMethod?: string;
}

/** All that it takes to ask for tokens. */
export interface Authority extends Audience {
  readonly endpoints: Endpoints;
  readonly client: Registration;
}

/** A login. Times are milliseconds since 1970, since they pass between processes. */
export interface TokenSet extends Authority {
  readonly accessToken: string;
  readonly refreshToken?: string;
  readonly scope?: string;
  readonly obtainedAt: number;
  readonly expiresAt?: number;
}

const REFRESH_MARGIN_MS = 60_000;

export const hasExpired = ({ expiresAt = Infinity }: TokenSet, date: number): boolean => date >= expiresAt;

/** In its last minute, or the last quarter of a short life. */
export function isDue({ obtainedAt, expiresAt = Infinity }: TokenSet, date: number): boolean {
  return date >= expiresAt - Math.min(REFRESH_MARGIN_MS, (expiresAt - obtainedAt) / 4);
}

/** The time counts too, since a refresh may hand out the same access token again. */
export function isSameGrant(a: TokenSet | undefined, b: TokenSet | undefined): boolean {
  return a?.accessToken === b?.accessToken && a?.obtainedAt === b?.obtainedAt;
}

export const headerOf = (grant: TokenSet | undefined): string | undefined => grant && `Bearer ${grant.accessToken}`;

export function secretsOf({ accessToken, refreshToken, client }: TokenSet): string[] {
  return [accessToken, refreshToken ?? [], client.secret ?? []].flat();
}
