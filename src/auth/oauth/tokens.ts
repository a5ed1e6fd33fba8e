// Requests to an authorization server's token and revocation endpoints.
import {
  type AddClientAuthentication,
  assertSecureTokenEndpoint,
  createPrivateKeyJwtAuth,
  OAuthError,
  selectClientAuthMethod,
} from "@modelcontextprotocol/client";
import { asObject } from "../../protocol/json.ts";
import { BadRequestError, listIn, type Members, malformedError, readAnswer, secondsIn, textIn } from "./answer.ts";
import { asksOffline, joinScopes } from "./challenge.ts";
import { allowsIssuer, type OAuthContext, settingsOf, unauthorizedError } from "./context.ts";
import { isTransient } from "./faults.ts";
import type { OAuthHttp } from "./http.ts";
import { type Authority, secretsOf, type TokenSet } from "./token-set.ts";

type Form = Readonly<Record<string, string | undefined>>;

/** The `resource` parameter (RFC 8707), unless the entry or the login has turned it off. */
export function resourceParameter(context: OAuthContext, { resource, omitsResource }: Authority): string | undefined {
  return (settingsOf(context).resource ?? !omitsResource) ? resource : undefined;
}

/** `before` supplies the fields that the response omits, since omitted fields are unchanged. */
export async function requestTokens(
  http: OAuthHttp,
  authority: Authority,
  form: Form,
  before: Pick<TokenSet, "refreshToken" | "scope">,
): Promise<TokenSet> {
  const { issuer, resource, endpoints, client } = authority;
  const sentResource = resourceParameter(http.context, authority);
  const obtainedAt = http.context.clock.date();
  const answer = await postAsClient(http, authority, endpoints.token, { ...form, resource: sentResource });
  // Slack puts a user's tokens in a member of their own.
  const tokens = "access_token" in answer ? answer : asObject(answer.authed_user);
  const accessToken = textIn(tokens.access_token);
  if (accessToken === undefined) throw malformedError();
  const lifetime = secondsIn(tokens.expires_in) ?? 0;
  const tokenSet: TokenSet = {
    issuer,
    resource,
    endpoints,
    client,
    ...(sentResource === undefined && { omitsResource: true }),
    accessToken,
    refreshToken: textIn(tokens.refresh_token) ?? before.refreshToken,
    scope: listIn(tokens.scope)?.join(" ") ?? before.scope,
    obtainedAt,
    expiresAt: lifetime > 0 ? obtainedAt + lifetime * 1_000 : undefined,
  };
  http.context.learn(secretsOf(tokenSet));
  if (/^[!-~]+$/.test(accessToken) && textIn(tokens.token_type)?.toLowerCase() !== "dpop") return tokenSet;
  throw unauthorizedError(
    "The authorization server issued something other than a bearer token",
    "Check the client's settings there.",
  );
}

/** Has a new login's refreshes ask for what was granted. Answers often leave `offline_access` out of that. */
export function withRefreshScope(tokenSet: TokenSet, requested: string | undefined): TokenSet {
  const offline = asksOffline(requested) ? "offline_access" : undefined;
  return { ...tokenSet, refreshScope: joinScopes(tokenSet.scope, offline) };
}

/**
 * `scope` is optional in a refresh, but Entra requires it and others refuse it. So a refusal that may be about it is
 * followed by a request the other way, and the way that has worked is stored.
 */
export async function refreshTokens(http: OAuthHttp, stored: TokenSet): Promise<TokenSet> {
  const refresh = async (scope: string | undefined): Promise<TokenSet> => {
    const form = { grant_type: "refresh_token", refresh_token: stored.refreshToken, scope };
    return { ...(await requestTokens(http, stored, form, stored)), refreshScope: scope };
  };
  try {
    return await refresh(stored.refreshScope);
  } catch (error) {
    const other = stored.refreshScope === undefined ? stored.scope || undefined : undefined;
    if (other === stored.refreshScope || !mayConcernScope(error)) throw error;
    return refresh(other);
  }
}

function mayConcernScope(error: unknown): boolean {
  if (!(error instanceof OAuthError)) return error instanceof BadRequestError;
  const blamesOther = isTransient(error) || error.code === "invalid_grant" || error.code === "invalid_client";
  return !blamesOther || /scope|AADSTS90009\b/i.test(error.message);
}

/** Revoking the refresh token ends its access tokens too, where the server can do that (RFC 7009). */
export async function revoke(http: OAuthHttp, tokenSet: TokenSet, endpoint: string): Promise<void> {
  const { refreshToken, accessToken } = tokenSet;
  const form = { token: refreshToken ?? accessToken, token_type_hint: refreshToken ? "refresh_token" : "access_token" };
  await postAsClient(http, tokenSet, endpoint, form);
}

/** Sends an authenticated form, and returns the members of its answer. */
export async function postAsClient(
  http: OAuthHttp,
  authority: Authority,
  endpoint: string,
  form: Form,
): Promise<Members> {
  const url = assertSecureTokenEndpoint(endpoint);
  const headers = new Headers({ "content-type": "application/x-www-form-urlencoded", accept: "application/json" });
  const body = encodeForm(form);
  await authentication(http, authority)(headers, body, url);
  return readAnswer(await http.fetch(url, { method: "POST", headers, body }), http.context.redact);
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
