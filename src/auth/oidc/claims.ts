// What a token's claims mean to upkeep: which grants hold, what the person is called, and their values.

import type { Rate } from "../../base/rate.ts";
import { oneLine } from "../../base/text.ts";
import { type ClaimGrant, type OidcSettings, SCOPE } from "../../config/oidc.ts";
import { isObject, type JsonObject } from "../../protocol/json.ts";

/** Only these are split at spaces. The group "former admins" must not count as "admins". */
const SCOPE_CLAIMS = ["scope", "scp"];
const NAME_CLAIMS = ["email", "preferred_username", "upn"];
const MAX_DEPTH = 8;

/** Each claim's values as text. A nested claim is named by its path, as in `realm_access.roles`. */
export type Claims = ReadonlyMap<string, readonly string[]>;

export function readClaims(payload: JsonObject): Claims {
  const claims = new Map<string, readonly string[]>();
  const add = (members: JsonObject, prefix: string, depth: number) => {
    const entries = Object.entries(members);
    for (const [name, value] of entries)
      if (isObject(value) && depth < MAX_DEPTH) add(value, `${prefix}${name}.`, depth + 1);
    // These come last, so that a name with dots in it wins over a path that is spelt the same.
    for (const [name, value] of entries) {
      const texts = [value].flat().filter(isScalar).map(String);
      if (texts.length > 0) claims.set(prefix + name, texts);
    }
  };
  add(payload, "", 0);
  // Some providers let people type in any address.
  if (claims.get("email_verified")?.[0] === "false") claims.delete("email");
  return claims;
}

const isScalar = (value: unknown) => ["string", "number", "boolean"].includes(typeof value);

export function matchingGrants(grants: readonly ClaimGrant[], claims: Claims): ClaimGrant[] {
  return grants.filter(({ claim, value }) => {
    const texts = claims.get(claim) ?? [];
    return (SCOPE_CLAIMS.includes(claim) ? texts.flatMap((text) => text.split(" ")) : texts).includes(value);
  });
}

/** Most providers put groups into an access token only once told to, so a claim that is absent is named. */
export function whyNoGrant(grants: readonly ClaimGrant[], claims: Claims): string {
  const absent = [...new Set(grants.map(({ claim }) => claim))].filter((claim) => !claims.has(claim));
  const lack = absent.length > 0 ? `, which has no value for the claim "${absent.join('" or "')}"` : "";
  return `You have signed in, but none of upkeep's "oidc.grants" matches your token${lack}. Ask whoever runs upkeep.`;
}

/** A further grant never takes anything away, so the highest rate holds, and a grant without one lifts the limit. */
export function highestRate(grants: readonly ClaimGrant[]): Rate | undefined {
  const rates = grants.flatMap(({ rate }) => rate ?? []);
  if (rates.length < grants.length) return undefined;
  return rates.sort((a, b) => b.requests / b.perMs - a.requests / a.perMs || b.requests - a.requests)[0];
}

/** The subject is always part of the name, because people can often change the other claims. */
export function nameOf(subject: string, claims: Claims): string {
  const known = NAME_CLAIMS.map((name) => claims.get(name)?.[0]).find(Boolean);
  return known && known !== subject ? `${oneLine(known, 100)} (${oneLine(subject, 255)})` : oneLine(subject, 255);
}

/** What `${caller:NAME}` stands for. A list is joined with commas. */
export const valuesOf = (claims: Claims): Record<string, string> =>
  Object.fromEntries([...claims].map(([name, texts]) => [name, texts.join(",")]));

/** The scopes that grants depend on. */
export function grantedScopes({ grants }: OidcSettings): string[] {
  const scopes = grants.filter(({ claim, value }) => SCOPE_CLAIMS.includes(claim) && SCOPE.test(value));
  return [...new Set(scopes.map(({ value }) => value))];
}
