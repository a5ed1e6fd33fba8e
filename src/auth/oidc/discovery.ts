// The SDK's discovery is a client's, and insists on endpoints that a resource server has no use for.
import { oneLine } from "../../base/text.ts";
import { isSameIssuer } from "../oauth/context.ts";
import { type FetchContext, fetchJson, NoDocumentError } from "./fetch-json.ts";

export interface ProviderMetadata {
  /** As the provider spells it, which clients compare exactly. */
  readonly issuer: string;
  readonly jwksUrl: URL;
}

/** OpenID Connect puts its well-known path after the issuer's own path, and RFC 8414 puts it before. */
function metadataUrls(issuer: string): URL[] {
  const { origin, pathname } = new URL(issuer);
  const path = pathname.replace(/\/$/, "");
  const paths = [
    `${path}/.well-known/openid-configuration`,
    `/.well-known/oauth-authorization-server${path}`,
    `/.well-known/openid-configuration${path}`,
    `${path}/.well-known/oauth-authorization-server`,
  ];
  return [...new Set(paths)].map((each) => new URL(origin + each));
}

export async function discover(issuer: string, context: FetchContext): Promise<ProviderMetadata> {
  let absence: Error | undefined;
  let mismatch: Error | undefined;
  for (const url of metadataUrls(issuer)) {
    try {
      const { issuer: named, jwks_uri: jwksUri } = await fetchJson(url, context);
      if (typeof named !== "string" || typeof jwksUri !== "string" || !URL.canParse(jwksUri))
        absence ??= new Error(`${url} lacks "issuer" or "jwks_uri"`);
      else if (isSameIssuer(named, issuer)) return { issuer: named, jwksUrl: new URL(jwksUri) };
      else mismatch ??= new Error(`${url} names another issuer, ${oneLine(named, 200)}`);
    } catch (error) {
      if (!(error instanceof NoDocumentError)) throw error;
      absence ??= error;
    }
  }
  throw mismatch ?? absence;
}
