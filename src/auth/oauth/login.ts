// What `upkeep login` and `upkeep logout` do. Both throw `FaultError`, or the reason of their signal.
import { FaultError } from "../../lifecycle/cause.ts";
import { challengeOf, EVENT_STREAM, headerOf, resolveUrl } from "../../transports/http/head.ts";
import { asksOffline, type Challenge, joinScopes, readChallenge } from "./challenge.ts";
import { codeFlow } from "./code-flow.ts";
import { type OAuthContext, settingsOf, usesClientCredentials } from "./context.ts";
import { deviceFlow } from "./device-flow.ts";
import { type Discovery, discover } from "./discovery.ts";
import { oauthFault } from "./faults.ts";
import { OAuthHttp } from "./http.ts";
import type { LoginPrompt } from "./login-prompt.ts";
import { Renewal } from "./renewal.ts";
import type { TokenSet } from "./token-set.ts";
import { TokenStore } from "./token-store.ts";
import { revoke, withRefreshScope } from "./tokens.ts";

export interface LoginOptions {
  readonly prompt: LoginPrompt;
  readonly device: boolean;
  readonly signal: AbortSignal;
}

export interface Logout {
  readonly issuer: string;
  /** Why the tokens may still work for whoever has a copy. */
  readonly unrevoked?: string;
}

/** The POST is a listing, because some servers accept `initialize` without a token, and a listing opens no session. */
const CHALLENGE_REQUESTS: readonly RequestInit[] = [
  {
    method: "POST",
    headers: { "content-type": "application/json", accept: `application/json, ${EVENT_STREAM}` },
    body: JSON.stringify({ jsonrpc: "2.0", id: 1, method: "tools/list" }),
  },
  { method: "GET", headers: { accept: EVENT_STREAM } },
];

/** Any earlier login stays in place until the new one has succeeded. */
export function logIn(context: OAuthContext, { prompt, device, signal }: LoginOptions): Promise<TokenSet | undefined> {
  return withFaults(context, signal, async (http, tokenStore) => {
    const challenge = await requestChallenge(http);
    if (usesClientCredentials(context))
      return new Renewal(tokenStore, context, signal, signal).replace(await tokenStore.current(), challenge);

    const { scope: configured } = settingsOf(context);
    const binding = await tokenStore.binding();
    const found = await discover(http, challenge, binding);
    const { issuer, resource, scopes } = found;
    const earlier = (binding.audience?.issuer ?? issuer) === issuer ? binding.scope : undefined;
    const wanted = joinScopes(earlier, configured ?? found.scope);
    // If `offline_access` were the only scope requested, it would replace the server's default scopes.
    const offline = wanted && scopes?.includes("offline_access") ? "offline_access" : undefined;
    const scope = joinScopes(wanted, offline);
    const authorize = async (discovery: Discovery) => {
      const granted = withRefreshScope(await (device ? deviceFlow : codeFlow)(http, discovery, scope, prompt), scope);
      await tokenStore.withLock(granted, signal, () => tokenStore.save(granted));
      return granted;
    };
    const tokenSet = await authorize(found);
    await tokenStore.bind(tokenSet, wanted, signal);
    // The resource has moved to another issuer, so no logout would find its old tokens again.
    const { audience: former } = binding;
    if (former?.resource === resource && former.issuer !== issuer) await tokenStore.take(former, signal);
    if (tokenSet.refreshToken || device || found.wantsConsent || !asksOffline(scope)) return tokenSet;

    // OpenID Connect lets a provider ignore `offline_access` without `prompt=consent`, and no metadata says which do.
    prompt.note?.("You are logged in, but with no refresh token. To stay logged in, consent once more.");
    return authorize({ ...found, wantsConsent: true }).catch((error) => {
      const reason = signal.aborted ? "" : ` ${oauthFault(error, context.redact).message}`;
      prompt.note?.(`This login lasts only until its token expires.${reason}`);
      return tokenSet;
    });
  });
}

/** Resolves to undefined if there was no login. The tokens are deleted whether or not their issuer can be told. */
export function logOut(context: OAuthContext, signal: AbortSignal): Promise<Logout | undefined> {
  return withFaults(context, signal, async (http, tokenStore) => {
    const { audience } = await tokenStore.binding();
    const tokenSet = audience && (await tokenStore.take(audience, signal));
    await tokenStore.unbind(signal);
    if (!tokenSet) return undefined;
    const { issuer, endpoints } = tokenSet;
    if (!endpoints.revocation) return { issuer, unrevoked: "It offers no way to revoke them" };
    return revoke(http, tokenSet, endpoints.revocation).then(
      () => ({ issuer }),
      (error) => ({ issuer, unrevoked: oauthFault(error, context.redact).message }),
    );
  });
}

async function withFaults<T>(
  context: OAuthContext,
  signal: AbortSignal,
  work: (http: OAuthHttp, tokenStore: TokenStore) => Promise<T>,
): Promise<T> {
  try {
    return await work(new OAuthHttp(context, signal), new TokenStore(context));
  } catch (error) {
    signal.throwIfAborted();
    throw new FaultError(oauthFault(error, context.redact));
  }
}

/**
 * Sends requests without a token to get the server's challenge. A server that accepts them may still publish metadata.
 */
async function requestChallenge(http: OAuthHttp): Promise<Challenge> {
  const url = new URL(http.context.launch.url);
  for (const request of CHALLENGE_REQUESTS) {
    const first = await http.peek(url, request);
    const moved = resolveUrl(headerOf(first, "location"), url);
    const head = moved?.origin === url.origin ? await http.peek(moved, request) : first;
    if (head.status === 401 || head.status === 403) return readChallenge(challengeOf(head));
  }
  return {};
}
