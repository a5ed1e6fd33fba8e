// Requests to an authorization server's token and revocation endpoints.
import {
  type AddClientAuthentication,
  type AuthorizationServerMetadata,
  assertSecureTokenEndpoint,
  createPrivateKeyJwtAuth,
  fetchToken,
  type OAuthClientProvider,
  parseErrorResponse,
  selectClientAuthMethod,
} from "@modelcontextprotocol/client";
import { allowsIssuer, settingsOf, unauthorizedError } from "./context.ts";
import type { OAuthHttp } from "./http.ts";
import { type Authority, secretsOf, type TokenSet } from "./token-set.ts";

type Form = Readonly<Record<string, string | undefined>>;

/** `before` supplies the fields that the response omits, since omitted fields are unchanged. */
export async function requestTokens(
  http: OAuthHttp,
  authority: Authority,
  form: Form,
  before: Pick<TokenSet, "refreshToken" | "scope">,
): Promise<TokenSet> {
  const { clock, learn } = http.context;
  const { issuer, resource, endpoints, client } = authority;
  // `fetchToken` takes any kind of grant, and reads no more of a provider or of the metadata than this.
  const provider: Partial<OAuthClientProvider> = {
    clientMetadata: { redirect_uris: [] },
    clientInformation: () => ({ client_id: client.id, issuer }),
    prepareTokenRequest: () => encodeForm(form),
    addClientAuthentication: authentication(http, authority),
  };
  const metadata = { issuer, token_endpoint: endpoints.token } as AuthorizationServerMetadata;
  const obtainedAt = clock.date();
  const tokens = await fetchToken(provider as OAuthClientProvider, issuer, { metadata, resource, fetchFn: http.fetch });
  const { expires_in: lifetime = 0 } = tokens;
  const tokenSet: TokenSet = {
    issuer,
    resource,
    endpoints,
    client,
    accessToken: tokens.access_token,
    refreshToken: tokens.refresh_token || before.refreshToken,
    scope: tokens.scope ?? before.scope,
    obtainedAt,
    expiresAt: lifetime > 0 ? obtainedAt + lifetime * 1_000 : undefined,
  };
  learn(secretsOf(tokenSet));
  if (/^[!-~]+$/.test(tokenSet.accessToken) && tokens.token_type.toLowerCase() !== "dpop") return tokenSet;
  throw unauthorizedError(
    "The authorization server issued something other than a bearer token",
    "Check the client's settings there.",
  );
}

/** Revoking the refresh token ends its access tokens too, where the server can do that (RFC 7009). */
export async function revoke(http: OAuthHttp, tokenSet: TokenSet, endpoint: string): Promise<void> {
  const { refreshToken, accessToken } = tokenSet;
  const form = { token: refreshToken ?? accessToken, token_type_hint: refreshToken ? "refresh_token" : "access_token" };
  await postAsClient(http, tokenSet, endpoint, form);
}

/** Sends an authenticated form to an endpoint that the SDK has no function for. */
export async function postAsClient(
  http: OAuthHttp,
  authority: Authority,
  endpoint: string,
  form: Form,
): Promise<Response> {
  const url = assertSecureTokenEndpoint(endpoint);
  const headers = new Headers({ "content-type": "application/x-www-form-urlencoded", accept: "application/json" });
  const body = encodeForm(form);
  await authentication(http, authority)(headers, body, url);
  const response = await http.fetch(url, { method: "POST", headers, body });
  if (!response.ok) throw await parseErrorResponse(response);
  return response;
}

/**
 * A configured secret or key overrides a stored one, so that it can be changed without a new login. But if the entry
 * now names another issuer, they belong to that issuer and are not used, even under the same client id.
 */
function authentication({ context }: OAuthHttp, { issuer, client, endpoints }: Authority): AddClientAuthentication {
  const settings = settingsOf(context);
  const isConfigured = settings.clientId === client.id && allowsIssuer(context, issuer);
  const { clientSecret = client.secret, privateKey } = isConfigured ? settings : {};
  const known = { client_id: client.id, client_secret: clientSecret, token_endpoint_auth_method: client.authMethod };
  const method = selectClientAuthMethod(known, endpoints.authMethods ?? []);
  return async (headers, form, url) => {
    if (!privateKey && method === "client_secret_basic") {
      // RFC 6749 has both parts escaped first, which the SDK leaves out.
      const pair = btoa(`${encodeURIComponent(client.id)}:${encodeURIComponent(clientSecret ?? "")}`);
      context.learn([pair]);
      headers.set("authorization", `Basic ${pair}`);
      return;
    }
    form.set("client_id", client.id);
    if (privateKey) {
      const claims = { issuer: client.id, subject: client.id, audience: issuer };
      const sign = createPrivateKeyJwtAuth({ ...claims, privateKey: privateKey.pem, alg: privateKey.algorithm });
      await sign(headers, form, url);
      context.learn(form.getAll("client_assertion"));
    } else if (method === "client_secret_post" && clientSecret) {
      form.set("client_secret", clientSecret);
    }
  };
}

function encodeForm(form: Form): URLSearchParams {
  const encoded = new URLSearchParams();
  for (const [name, value] of Object.entries(form)) if (value !== undefined) encoded.set(name, value);
  return encoded;
}
