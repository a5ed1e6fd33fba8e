// The device flow (RFC 8628), which the SDK lacks.
import { once } from "node:events";
import { within } from "../../base/clock.ts";
import { secondsIn, textIn } from "./answer.ts";
import { unauthorizedError } from "./context.ts";
import type { Discovery } from "./discovery.ts";
import { oauthCodeOf, oauthFault } from "./faults.ts";
import type { OAuthHttp } from "./http.ts";
import type { LoginPrompt } from "./login-prompt.ts";
import { resolveClient } from "./registration.ts";
import type { TokenSet } from "./token-set.ts";
import { postAsClient, requestTokens, resourceParameter } from "./tokens.ts";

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
  const endpoint = found.deviceEndpoint;
  if (endpoint === undefined) {
    throw unauthorizedError(
      `${found.issuer} does not offer the device flow`,
      "Use --no-browser, and paste the address back.",
    );
  }
  const authority = await resolveClient(http, found, { grantType: GRANT_TYPE, scope });
  const resource = resourceParameter(http.context, authority);
  const answer = await postAsClient(http, authority, endpoint, { scope, resource });
  const device_code = textIn(answer.device_code);
  const userCode = textIn(answer.user_code);
  // Google has the name from a draft of the RFC.
  const page =
    textIn(answer.verification_uri) ?? textIn(answer.verification_url) ?? textIn(answer.verification_uri_complete);
  if (device_code === undefined || userCode === undefined || page === undefined) {
    throw unauthorizedError(`${found.issuer} sent no device code`, "Use --no-browser, and paste the address back.");
  }
  http.context.learn([device_code]);
  // The address is meant to be typed, so some leave out its scheme.
  prompt.enterCode(http.requireSecureUrl(URL.canParse(page) ? page : `https://${page}`), userCode);

  let seconds = Math.min(Math.max(secondsIn(answer.interval) ?? STEP_S, 1), MAX_INTERVAL_S);
  const aborted = once(http.signal, "abort");
  for (;;) {
    http.signal.throwIfAborted();
    await within(http.context.clock, seconds * 1_000, aborted);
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
