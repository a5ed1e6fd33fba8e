import { decodeJwt, decodeProtectedHeader, errors, type JWTPayload, type JWTVerifyOptions, jwtVerify } from "jose";
import type { Clock } from "../../base/clock.ts";
import { oneLine } from "../../base/text.ts";
import { isSameIssuer } from "../oauth/context.ts";
import type { ProviderKeys } from "./provider-keys.ts";

/** Only public-key algorithms. With HS256, anyone could sign with the published key as the secret. */
const ALGORITHMS = "RS256 RS384 RS512 PS256 PS384 PS512 ES256 ES384 ES512 EdDSA Ed25519".split(" ");
/** A new token's `nbf` may be ahead of this machine's clock. `exp` gets no leeway, as a client then just refreshes. */
const CLOCK_SKEW_S = 30;

export interface Jwt {
  readonly subject: string;
  readonly audiences: readonly unknown[];
  /** In milliseconds since 1970. */
  readonly expiresAt: number;
  readonly keyId: string | undefined;
  readonly claims: JWTPayload;
}

/** Its text is for the caller, and never quotes the token. */
export interface Rejection {
  readonly status: 401 | 403 | 503;
  readonly why: string;
  /** The person's name, if the token itself is good. */
  readonly caller?: string;
}

export const invalid = (why: string): Rejection => ({ status: 401, why });
export const EXPIRED = invalid("The token has expired.");
const BAD_SIGNATURE = invalid("The token is not signed by a key of the identity provider.");
const UNCHECKABLE: Rejection = {
  status: 503,
  why: "upkeep can't fetch the identity provider's keys, and so can't check this token. Keep it, and try again.",
};

/** Checks all that needs no key, so that a token that could never pass causes no request to the provider. */
export function readJwt(text: string, issuer: string, clock: Clock): Jwt | Rejection {
  const decoded = decode(text);
  if (!decoded) return invalid("The token is not a well-formed JWT.");
  const { header, claims } = decoded;
  const { iss, sub, exp, aud } = claims;
  if (!ALGORITHMS.includes(header.alg ?? "")) return invalid("The token is not signed with a public-key algorithm.");
  if (typeof iss !== "string" || !isSameIssuer(iss, issuer))
    return invalid(`The token's issuer is not ${oneLine(issuer)}.`);
  if (typeof sub !== "string" || sub === "") return invalid('The token has no "sub" claim.');
  if (typeof exp !== "number" || !Number.isFinite(exp)) return invalid('The token has no "exp" claim.');
  if (exp * 1_000 <= clock.date()) return EXPIRED;
  if (claims.cnf) return invalid("The token is bound to a client's key, and upkeep takes only bearer tokens.");
  return { subject: sub, audiences: [aud].flat(), expiresAt: exp * 1_000, keyId: header.kid, claims };
}

function decode(text: string) {
  try {
    return { header: decodeProtectedHeader(text), claims: decodeJwt(text) };
  } catch {
    return undefined;
  }
}

/** Checks the signature and `nbf`. Resolves to undefined if they hold, and never rejects. */
export async function verifyJwt(text: string, keys: ProviderKeys, clock: Clock): Promise<Rejection | undefined> {
  const tried = keys.find;
  let outcome = await verifyWith(text, tried, clock);
  // Some providers give a new key the id of the old one, or none, so a bad signature may be a rotation too.
  if (outcome === "no key" || outcome === BAD_SIGNATURE) {
    if (keys.find === tried) await keys.lookAgain();
    if (keys.find !== tried) outcome = await verifyWith(text, keys.find, clock);
  }
  if (outcome !== "no key") return outcome;
  return keys.problem || !keys.find ? UNCHECKABLE : BAD_SIGNATURE;
}

async function verifyWith(
  text: string,
  find: ProviderKeys["find"],
  clock: Clock,
): Promise<Rejection | "no key" | undefined> {
  if (!find) return "no key";
  const options = { algorithms: ALGORITHMS, clockTolerance: CLOCK_SKEW_S, currentDate: new Date(clock.date()) };
  try {
    await jwtVerify(text, find, options).catch((error) => verifyWithEach(text, error, options));
    return undefined;
  } catch (error) {
    if (error instanceof errors.JWKSNoMatchingKey) return "no key";
    if (error instanceof errors.JWTExpired) return EXPIRED;
    if (!(error instanceof errors.JWTClaimValidationFailed)) return BAD_SIGNATURE;
    return invalid(`The token is not valid yet, or its "${error.claim}" claim is malformed. Compare the clocks.`);
  }
}

/** Several keys fit a token that names none. */
async function verifyWithEach(text: string, error: unknown, options: JWTVerifyOptions): Promise<unknown> {
  if (!(error instanceof errors.JWKSMultipleMatchingKeys)) throw error;
  for await (const key of error) {
    try {
      return await jwtVerify(text, key, options);
    } catch (failure) {
      if (!(failure instanceof errors.JWSSignatureVerificationFailed)) throw failure;
    }
  }
  throw error;
}
