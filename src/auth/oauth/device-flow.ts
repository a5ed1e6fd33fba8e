// The device flow (RFC 8628), which the SDK lacks.
import { setTimeout as delay } from "node:timers/promises";
import { asObject } from "../../protocol/json.ts";
import { unauthorizedError } from "./context.ts";
import type { Discovery } from "./discovery.ts";
import { oauthCodeOf, oauthFault } from "./faults.ts";
import type { OAuthHttp } from "./http.ts";
import type { LoginPrompt } from "./login-prompt.ts";
import { resolveClient } from "./registration.ts";
import type { TokenSet } from "./token-set.ts";
import { postAsClient, requestTokens } from "./tokens.ts";

const GRANT_TYPE = "urn:ietf:params:oauth:grant-type:device_code";
/** The RFC's default interval, and what it adds on `slow_down`. */
const STEP_S = 5;
const MAX_INTERVAL_S = 60;

/** Polls until the authorization server grants or denies the login, or `http.signal` aborts it. */
export async function deviceFlow(
  http: OAuthHttp,
  found: Discovery,
  scope: string | undefined,
  prompt: LoginPrompt,
): Promise<TokenSet> {
  const endpoint = found.metadata.device_authorization_endpoint;
  if (typeof endpoint !== "string") {
    throw unauthorizedError(
      `${found.issuer} does not offer the device flow`,
      "Use --no-browser, and paste the address back.",
    );
  }
  const authority = await resolveClient(http, found, { grantType: GRANT_TYPE, scope });
  const response = await postAsClient(http, authority, endpoint, { scope, resource: found.resource });
  const { device_code, user_code, verification_uri, interval } = asObject(await response.json());
  if (typeof device_code !== "string" || typeof user_code !== "string" || typeof verification_uri !== "string") {
    throw unauthorizedError(`${found.issuer} sent no device code`, "Use --no-browser, and paste the address back.");
  }
  http.context.learn([device_code]);
  prompt.enterCode(http.requireSecureUrl(verification_uri), user_code);

  let seconds = typeof interval === "number" ? Math.min(Math.max(interval, 1), MAX_INTERVAL_S) : STEP_S;
  for (;;) {
    await delay(seconds * 1_000, undefined, { signal: http.signal });
    try {
      return await requestTokens(http, authority, { grant_type: GRANT_TYPE, device_code }, { scope });
    } catch (error) {
      if (oauthCodeOf(error) === "authorization_pending") continue;
      if (oauthFault(error, http.context.redact).kind === "unauthorized") throw error;
      // The error is `slow_down` or a transient failure, so poll less often.
      seconds += STEP_S;
    }
  }
}
