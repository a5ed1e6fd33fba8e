// Decides which authorization server a login goes to, and whose word is taken for its endpoints.
import { FaultError } from "../../lifecycle/cause.ts";
import { quote } from "../../transports/http/faults.ts";
import { isSameIssuer, settingsOf, unauthorizedError } from "./context.ts";
import type { OAuthHttp } from "./http.ts";
import { defaultMetadata, fetchMetadata, type Metadata } from "./metadata.ts";
import type { Binding } from "./token-store.ts";

/** How many of a server's authorization servers are asked whether they go by the configured issuer's name. */
const MAX_CANDIDATES = 5;

export const KEY_HINT = 'The server may want a key instead of a login. If so, put it under "headers".';

/**
 * `listed` is what the server names as its authorization servers. A configured client's secret goes only to the issuer
 * that is configured, or else to the one it first went to.
 */
export async function findIssuer(http: OAuthHttp, listed: readonly string[], binding: Binding): Promise<Metadata> {
  const { launch, redact } = http.context;
  const { origin } = new URL(launch.url);
  const { issuer, clientId, clientSecret } = settingsOf(http.context);
  if (binding.isDamaged && clientSecret && issuer === undefined) {
    const message = "The stored record of which authorization server may get oauth.clientSecret is damaged";
    throw unauthorizedError(message, "Set oauth.issuer to that server's address.");
  }
  const wanted = issuer ?? (binding.client?.id === clientId ? binding.client?.issuer : undefined);
  if (listed.length === 0) return findUnlisted(http, wanted ?? origin, origin);
  const chosen = listed.find((candidate) => wanted === undefined || isSameIssuer(candidate, wanted));
  if (chosen !== undefined) return ownMetadata(http, chosen);
  const shared = issuer === undefined ? undefined : await findShared(http, issuer, listed);
  if (shared) return shared;
  throw unauthorizedError(
    `${origin} names ${quote(listed.join(", "), redact)} as its authorization server, and not ${wanted}`,
    "If that is right, register a client there, and set oauth.issuer and oauth.clientId.",
  );
}

/** Under the 2025-03-26 revision a server names no authorization server, and need not publish metadata. */
async function findUnlisted(http: OAuthHttp, issuer: string, origin: string): Promise<Metadata> {
  if (isSameIssuer(issuer, origin)) return ownMetadata(http, origin, defaultMetadata(origin));
  try {
    return await ownMetadata(http, issuer);
  } catch (error) {
    const isConfigured = error instanceof FaultError && settingsOf(http.context).issuer !== undefined;
    const shared = isConfigured && (await findShared(http, issuer, [origin]));
    if (shared) return shared;
    throw error;
  }
}

/** The metadata at an issuer's own address, which must name that issuer. */
async function ownMetadata(http: OAuthHttp, issuer: string, fallback?: Metadata): Promise<Metadata> {
  const metadata = (await fetchMetadata(http, issuer)) ?? fallback;
  if (metadata && isSameIssuer(metadata.issuer, issuer)) return metadata;
  const [expected, named] = [issuer, metadata?.issuer ?? ""].map((text) => quote(text, http.context.redact));
  if (!metadata) throw unauthorizedError(`${expected} publishes no OAuth metadata`, KEY_HINT);
  throw unauthorizedError(
    `Issuer mismatch: the metadata of ${expected} names ${named} as its issuer`,
    `Some providers share one issuer among their tenants. If you trust ${named} with this login, set oauth.issuer or --issuer to it.`,
  );
}

/** Looks for metadata that names the configured issuer at another address, such as a tenant's. */
async function findShared(
  http: OAuthHttp,
  issuer: string,
  addresses: readonly string[],
): Promise<Metadata | undefined> {
  const { clientSecret, privateKey } = settingsOf(http.context);
  const isIssuers = (url: string | undefined) => url === undefined || new URL(url).origin === new URL(issuer).origin;
  for (const address of addresses.slice(0, MAX_CANDIDATES)) {
    const metadata = await fetchMetadata(http, address);
    if (!metadata || !isSameIssuer(metadata.issuer, issuer)) continue;
    // Anyone can claim an issuer's name, so only the issuer itself can have its codes or a client's secret sent elsewhere.
    const { endpoints, deviceEndpoint, authorizationEndpoint } = metadata;
    const hasIssuersCodes = [authorizationEndpoint, deviceEndpoint].some((url) => url !== undefined && isIssuers(url));
    const staysWithIssuer = [endpoints.token, endpoints.revocation, deviceEndpoint].every(isIssuers);
    if (!(clientSecret || privateKey || hasIssuersCodes) || isIssuers(address) || staysWithIssuer) return metadata;
    const own = await fetchMetadata(http, issuer);
    if (own && isSameIssuer(own.issuer, issuer)) return own;
    throw unauthorizedError(
      `${quote(address, http.context.redact)} claims to be ${issuer}, but would have the login's credentials sent to another origin`,
      "One server may be posing as another. Check oauth.issuer, or tell whoever runs them.",
    );
  }
  return undefined;
}
