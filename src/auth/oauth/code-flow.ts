// The authorization code flow, with PKCE and a loopback redirect.
import { createHash, randomBytes } from "node:crypto";
import { OAuthError, validateAuthorizationResponseIssuer } from "@modelcontextprotocol/client";
import { CallbackServer } from "./callback.ts";
import { asksOffline } from "./challenge.ts";
import { settingsOf, unauthorizedError } from "./context.ts";
import type { Discovery } from "./discovery.ts";
import type { OAuthHttp } from "./http.ts";
import type { LoginPrompt } from "./login-prompt.ts";
import { resolveClient } from "./registration.ts";
import type { TokenSet } from "./token-set.ts";
import { requestTokens, resourceParameter } from "./tokens.ts";

const GRANT_TYPE = "authorization_code";

export async function codeFlow(
  http: OAuthHttp,
  found: Discovery,
  scope: string | undefined,
  prompt: LoginPrompt,
): Promise<TokenSet> {
  const authorizationUrl = checkedEndpoint(http, found);
  const response = new AuthorizationResponse(http.signal);
  const callback = await CallbackServer.open(settingsOf(http.context).redirectUri, (query) => response.take(query));
  try {
    const redirectUri = callback.uri;
    const authority = await resolveClient(http, found, { grantType: GRANT_TYPE, redirectUri, scope });
    const codeVerifier = randomBytes(32).toString("base64url");
    const parameters = {
      response_type: "code",
      client_id: authority.client.id,
      code_challenge: createHash("sha256").update(codeVerifier).digest("base64url"),
      code_challenge_method: "S256",
      redirect_uri: redirectUri,
      state: response.state,
      scope,
      prompt: found.wantsConsent && asksOffline(scope) ? "consent" : undefined,
      resource: resourceParameter(http.context, authority),
    };
    for (const [name, value] of Object.entries(parameters)) if (value) authorizationUrl.searchParams.set(name, value);
    const takePasted = (address: string) => response.take(new URLSearchParams(address.replace(/^[^?]*\?|#.*$/g, "")));
    const stopListening = prompt.openUrl(authorizationUrl, takePasted, found.deviceEndpoint !== undefined);
    const code = codeIn(await response.query.finally(stopListening), found);
    http.context.learn([code, codeVerifier]);
    const form = { grant_type: GRANT_TYPE, code, code_verifier: codeVerifier, redirect_uri: redirectUri };
    return await requestTokens(http, authority, form, { scope });
  } finally {
    callback.close();
  }
}

/** A server that ignores PKCE can't be told from one that checks it, so the metadata or the user must vouch for it. */
function checkedEndpoint(http: OAuthHttp, { issuer, authorizationEndpoint, pkceMethods }: Discovery): URL {
  if (authorizationEndpoint === undefined) {
    throw unauthorizedError(`${issuer} offers no login in a browser`, "Try --device, or the client credentials grant.");
  }
  if (!(pkceMethods?.includes("S256") ?? settingsOf(http.context).issuer !== undefined)) {
    const hint = pkceMethods
      ? "Tell whoever runs it."
      : `Some, such as Entra and Cognito, support it without saying so. Set oauth.issuer or --issuer to ${issuer}, and S256 is sent anyway.`;
    throw unauthorizedError(`${issuer} does not offer PKCE with S256, which MCP requires`, hint);
  }
  return http.requireSecureUrl(authorizationEndpoint);
}

/**
 * Waits for the first response with this login's `state`. Others are ignored, so that an unrelated page can't end the
 * login.
 */
class AuthorizationResponse {
  readonly state = randomBytes(32).toString("base64url");
  readonly query: Promise<URLSearchParams>;
  #resolve: ((query: URLSearchParams) => void) | undefined;

  constructor(signal: AbortSignal) {
    this.query = new Promise((resolve, reject) => {
      this.#resolve = resolve;
      signal.addEventListener("abort", () => reject(signal.reason), { once: true });
    });
    // The login may have failed before anyone waits for this.
    this.query.catch(() => {});
  }

  take(query: URLSearchParams): boolean {
    const isOurs = query.get("state") === this.state && (query.has("code") || query.has("error"));
    if (isOurs) this.#resolve?.(query);
    return isOurs;
  }
}

/** Extracts the code. The issuer is checked first, so that not even an error from another issuer is shown. */
function codeIn(query: URLSearchParams, { issuer, sendsIss }: Discovery): string {
  validateAuthorizationResponseIssuer({
    iss: query.get("iss") ?? undefined,
    expectedIssuer: issuer,
    issParameterSupported: sendsIss === true,
  });
  const error = query.get("error");
  if (error !== null) throw new OAuthError(error, query.get("error_description") ?? error);
  return query.get("code") ?? "";
}
