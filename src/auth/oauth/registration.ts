import { registerClient } from "@modelcontextprotocol/client";
import { VERSION } from "../../base/version.ts";
import { settingsOf, unauthorizedError } from "./context.ts";
import type { Discovery } from "./discovery.ts";
import type { OAuthHttp } from "./http.ts";
import type { Authority, Registration } from "./token-set.ts";

export interface RegistrationOptions {
  readonly grantType: string;
  readonly redirectUri?: string;
  readonly scope: string | undefined;
}

/** Picks a client id in the specification's order: a pre-registered client, a metadata document, a new registration. */
export async function resolveClient(
  http: OAuthHttp,
  discovery: Discovery,
  options: RegistrationOptions,
): Promise<Authority> {
  const { issuer, resource, endpoints, metadata } = discovery;
  const { clientId, clientSecret, clientMetadataUrl } = settingsOf(http.context);
  const documentUrl = metadata.client_id_metadata_document_supported === true ? clientMetadataUrl : undefined;
  const id = clientId ?? documentUrl;
  const client = id === undefined ? await register(http, discovery, options) : { id, secret: clientSecret };
  return { issuer, resource, endpoints, client };
}

/**
 * Registers again for each login, because a server reports a dropped registration or a changed port only in the
 * browser.
 */
async function register(
  http: OAuthHttp,
  { issuer, metadata }: Discovery,
  options: RegistrationOptions,
): Promise<Registration> {
  const { grantType, redirectUri, scope } = options;
  if (!metadata.registration_endpoint) {
    const hint = "Register a client with it yourself, and give its id as oauth.clientId or --client-id.";
    throw unauthorizedError(`${issuer} does not let clients register themselves`, hint);
  }
  const { token_endpoint_auth_methods_supported: methods, grant_types_supported: grants } = metadata;
  const registered = await registerClient(issuer, {
    metadata,
    scope,
    fetchFn: http.fetch,
    clientMetadata: {
      client_name: "upkeep",
      software_version: VERSION,
      application_type: "native",
      redirect_uris: redirectUri ? [redirectUri] : [],
      response_types: redirectUri ? ["code"] : [],
      grant_types: grants?.includes("refresh_token") === false ? [grantType] : [grantType, "refresh_token"],
      token_endpoint_auth_method: ["none", "client_secret_basic", "client_secret_post"].find(
        (method) => methods?.includes(method) ?? true,
      ),
    },
  });
  const secret = registered.client_secret || undefined;
  if (secret) http.context.learn([secret]);
  return { id: registered.client_id, secret, authMethod: secret ? registered.token_endpoint_auth_method : "none" };
}
