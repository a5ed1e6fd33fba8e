// Validates the top-level `oidc`: the identity provider, and what its tokens are granted.
import { matchesGlob } from "../base/glob.ts";
import { isLoopback } from "../base/loopback.ts";
import { oneLine } from "../base/text.ts";
import { readCa } from "./access.ts";
import { KeyError, type Locate } from "./error.ts";
import type { FLEET_KEYS } from "./keys/definition.ts";
import type { OutputOf } from "./keys/field.ts";
import type { Environment } from "./variables/environment.ts";
import { Variables } from "./variables/variables.ts";

/** Variables are expanded, and `ca` is PEM text. */
export type OidcSettings = NonNullable<OutputOf<typeof FLEET_KEYS>["oidc"]>;
export type ClaimGrant = OidcSettings["grants"][number];

/** The characters that RFC 6749 allows in a scope. They need no escaping in a header. */
export const SCOPE = /^[!#-[\]-~]+$/;

/** Whoever could change the provider's keys on their way could sign in as anyone. */
export const isSecure = ({ protocol, hostname }: URL): boolean =>
  protocol === "https:" || (protocol === "http:" && isLoopback(hostname));

/** A server's name that is misspelt grants nothing, and its people would only see that tools are missing. */
export function unknownServerWarnings(
  oidc: OidcSettings | undefined,
  servers: readonly string[],
  locate: Locate,
): string[] {
  return (oidc?.grants ?? []).flatMap(({ allow }, index) =>
    allow
      .filter(({ server }) => server !== "*" && !servers.some((name) => matchesGlob(name, server)))
      .map(
        ({ server }) =>
          `${locate(["oidc", "grants", index, "allow"])} names "${oneLine(server, 80)}", which is no server of this config`,
      ),
  );
}

export function readOidc(given: OidcSettings, env: Environment, folder: string): OidcSettings {
  const variables = new Variables(env, { folder });
  const expand = (text: string, ...path: (string | number)[]) => {
    const expanded = variables.expand(text, ["oidc", ...path]).trim();
    if (expanded === "") throw new KeyError(["oidc", ...path], "is empty", "Give it a value.");
    return expanded;
  };
  const issuer = expand(given.issuer, "issuer");
  if (!URL.canParse(issuer) || !isSecure(new URL(issuer)) || /[?#]|\/\/[^/]*@/.test(issuer)) {
    const hint = 'Write it as the "iss" of the provider\'s tokens, such as https://login.example.com/realms/team.';
    throw new KeyError(["oidc", "issuer"], "must be an https URL (or http on loopback) with no query", hint);
  }
  if (given.audience.length === 0) throw new KeyError(["oidc", "audience"], "is empty", "Give upkeep's public URL.");
  const scopes = given.scopes?.flatMap((text) => expand(text, "scopes").split(/\s+/));
  if (scopes?.some((scope) => !SCOPE.test(scope)))
    throw new KeyError(["oidc", "scopes"], "must be ASCII with no quotes or backslashes", "Correct the scope.");
  return {
    issuer,
    audience: given.audience.map((text) => expand(text, "audience")),
    grants: given.grants.map((grant, index) => ({ ...grant, value: expand(grant.value, "grants", index, "value") })),
    scopes,
    ca: readCa(given.ca, ["oidc", "ca"], variables),
  };
}
