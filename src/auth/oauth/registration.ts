import { VERSION } from "../../base/version.ts";
import { quote } from "../../transports/http/faults.ts";
import { membersOf, textIn } from "./answer.ts";
import { settingsOf, unauthorizedError } from "./context.ts";
import type { Discovery } from "./discovery.ts";
import type { OAuthHttp } from "./http.ts";
import { KEY_HINT } from "./issuer.ts";
import type { Authority, Registration } from "./token-set.ts";

const CLIENT_HINT = "Register a client with it yourself, and give its id as oauth.clientId or --client-id.";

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
  const { issuer, resource, endpoints, takesMetadataDocuments } = discovery;
  const { clientId, clientSecret, clientMetadataUrl } = settingsOf(http.context);
  const documentUrl = takesMetadataDocuments ? clientMetadataUrl : undefined;
  const id = clientId ?? documentUrl;
  const client = id === undefined ? await register(http, discovery, options) : { id, secret: clientSecret };
  return { issuer, resource, endpoints, client };
}

/**
 * Registers again for each login, because a server reports a dropped registration or a changed port only in the
 * browser.
 */
async function register(http: OAuthHttp, discovery: Discovery, options: RegistrationOptions): Promise<Registration> {
  const { issuer, registrationEndpoint, isAssumed } = discovery;
  if (!registrationEndpoint) throw unauthorizedError(`${issuer} does not let clients register themselves`, CLIENT_HINT);
  const response = await http.fetch(registrationEndpoint, {
    method: "POST",
    headers: { "content-type": "application/json", accept: "application/json" },
    body: JSON.stringify(describeClient(discovery, options)),
  });
  const body = await response.text();
  const registered = (response.ok && membersOf(body)) || {};
  const id = textIn(registered.client_id);
  if (id === undefined) {
    // The body of a 2xx may hold a secret.
    const reason = quote(
      `HTTP ${response.status}${response.ok ? ", with no client id" : ` ${body}`}`,
      http.context.redact,
    );
    const problem = isAssumed ? "publishes no OAuth metadata, and registered no client" : "registered no client";
    throw unauthorizedError(
      `${issuer} ${problem} (${reason})`,
      isAssumed ? `${KEY_HINT} Otherwise: ${CLIENT_HINT}` : CLIENT_HINT,
    );
  }
  const secret = textIn(registered.client_secret);
  if (secret) http.context.learn([secret]);
  return { id, secret, authMethod: secret ? textIn(registered.token_endpoint_auth_method) : "none" };
}

function describeClient({ endpoints, grantTypes }: Discovery, { grantType, redirectUri, scope }: RegistrationOptions) {
  return {
    client_name: "upkeep",
    software_version: VERSION,
    application_type: "native",
    redirect_uris: redirectUri ? [redirectUri] : [],
    response_types: redirectUri ? ["code"] : [],
    grant_types: grantTypes?.includes("refresh_token") === false ? [grantType] : [grantType, "refresh_token"],
    token_endpoint_auth_method: ["none", "client_secret_basic", "client_secret_post"].find(
      (method) => endpoints.authMethods?.includes(method) ?? true,
    ),
    scope,
  };
}
