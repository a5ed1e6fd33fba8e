// An authorization server's metadata (RFC 8414 or OpenID Connect), as far as a login needs it.
import { buildDiscoveryUrls, LATEST_PROTOCOL_VERSION } from "@modelcontextprotocol/client";
import { listIn, type Members, membersOf, textIn } from "./answer.ts";
import type { OAuthHttp } from "./http.ts";
import type { Endpoints } from "./token-set.ts";

export interface Metadata {
  readonly issuer: string;
  readonly endpoints: Endpoints;
  readonly authorizationEndpoint?: string;
  readonly deviceEndpoint?: string;
  readonly registrationEndpoint?: string;
  readonly scopes?: readonly string[];
  readonly grantTypes?: readonly string[];
  readonly pkceMethods?: readonly string[];
  readonly takesMetadataDocuments?: boolean;
  /** Its authorization responses name their issuer (RFC 9207). */
  readonly sendsIss?: boolean;
  /** It is taken to ignore `offline_access` unless the request has `prompt=consent`. */
  readonly wantsConsent?: boolean;
  /** Nothing was published, and the endpoints are the default ones. */
  readonly isAssumed?: boolean;
}

const HEADERS = { accept: "application/json", "mcp-protocol-version": LATEST_PROTOCOL_VERSION };

/** Fetches the metadata that belongs to an issuer's address. The caller checks which issuer it names. */
export async function fetchMetadata(http: OAuthHttp, address: string): Promise<Metadata | undefined> {
  for (const { url } of buildDiscoveryUrls(address)) {
    const response = await http.fetch(url, { headers: HEADERS });
    // Some sites answer every path with a web page.
    const metadata = response.ok ? readMetadata(membersOf(await response.text()) ?? {}) : undefined;
    if (metadata) return metadata;
  }
  return undefined;
}

/** The endpoints that the 2025-03-26 revision gives a server without metadata. That revision requires PKCE. */
export function defaultMetadata(origin: string): Metadata {
  return {
    issuer: origin,
    endpoints: { token: `${origin}/token` },
    authorizationEndpoint: `${origin}/authorize`,
    registrationEndpoint: `${origin}/register`,
    pkceMethods: ["S256"],
    isAssumed: true,
  };
}

function readMetadata(members: Members): Metadata | undefined {
  const issuer = textIn(members.issuer);
  const token = urlIn(members.token_endpoint);
  if (issuer === undefined || token === undefined) return undefined;
  return {
    issuer,
    endpoints: {
      token,
      revocation: urlIn(members.revocation_endpoint),
      authMethods: listIn(members.token_endpoint_auth_methods_supported),
    },
    authorizationEndpoint: urlIn(members.authorization_endpoint),
    deviceEndpoint: urlIn(members.device_authorization_endpoint),
    registrationEndpoint: urlIn(members.registration_endpoint),
    scopes: listIn(members.scopes_supported),
    grantTypes: listIn(members.grant_types_supported),
    pkceMethods: listIn(members.code_challenge_methods_supported),
    takesMetadataDocuments: members.client_id_metadata_document_supported === true,
    sendsIss: members.authorization_response_iss_parameter_supported === true,
    // No member says so. Providers that keep to OpenID Connect's letter, like oidc-provider, have this one. Entra, which
    // answers `prompt=consent` by asking for an administrator, does not.
    wantsConsent: "claims_parameter_supported" in members,
  };
}

function urlIn(value: unknown): string | undefined {
  const text = textIn(value);
  return text !== undefined && URL.canParse(text) ? text : undefined;
}
