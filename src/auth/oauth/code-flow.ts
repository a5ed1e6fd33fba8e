// The authorization code flow, with PKCE and a loopback redirect.
import { randomBytes } from "node:crypto";
import { OAuthError, startAuthorization, validateAuthorizationResponseIssuer } from "@modelcontextprotocol/client";
import { CallbackServer } from "./callback.ts";
import { settingsOf, unauthorizedError } from "./context.ts";
import type { Discovery } from "./discovery.ts";
import type { OAuthHttp } from "./http.ts";
import type { LoginPrompt } from "./login-prompt.ts";
import { resolveClient } from "./registration.ts";
import type { TokenSet } from "./token-set.ts";
import { requestTokens } from "./tokens.ts";

const GRANT_TYPE = "authorization_code";

export async function codeFlow(
  http: OAuthHttp,
  found: Discovery,
  scope: string | undefined,
  prompt: LoginPrompt,
): Promise<TokenSet> {
  const { issuer, resource, metadata } = found;
  if (!metadata.code_challenge_methods_supported?.includes("S256")) {
    throw unauthorizedError(`${issuer} does not offer PKCE with S256, which MCP requires`, "Tell whoever runs it.");
  }
  http.requireSecureUrl(metadata.authorization_endpoint);
  const response = new AuthorizationResponse(http.signal);
  const callback = await CallbackServer.open(settingsOf(http.context).redirectUri, (query) => response.take(query));
  try {
    const redirectUri = callback.uri;
    const authority = await resolveClient(http, found, { grantType: GRANT_TYPE, redirectUri, scope });
    const { authorizationUrl, codeVerifier } = await startAuthorization(issuer, {
      metadata,
      clientInformation: { client_id: authority.client.id },
      redirectUrl: redirectUri,
      state: response.state,
      scope,
      resource,
    });
    const takePasted = (address: string) => response.take(new URLSearchParams(address.replace(/^[^?]*\?|#.*$/g, "")));
    const stopListening = prompt.openUrl(authorizationUrl, takePasted, "device_authorization_endpoint" in metadata);
    const code = codeIn(await response.query.finally(stopListening), found);
    http.context.learn([code, codeVerifier]);
    const form = { grant_type: GRANT_TYPE, code, code_verifier: codeVerifier, redirect_uri: redirectUri };
    return await requestTokens(http, authority, form, { scope });
  } finally {
    callback.close();
  }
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
function codeIn(query: URLSearchParams, { issuer, metadata }: Discovery): string {
  validateAuthorizationResponseIssuer({
    iss: query.get("iss") ?? undefined,
    expectedIssuer: issuer,
    issParameterSupported: metadata.authorization_response_iss_parameter_supported === true,
  });
  const error = query.get("error");
  if (error !== null) throw new OAuthError(error, query.get("error_description") ?? error);
  return query.get("code") ?? "";
}
