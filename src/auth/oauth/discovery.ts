import {
  type AuthorizationServerMetadata,
  checkResourceAllowed,
  discoverAuthorizationServerMetadata,
  discoverOAuthProtectedResourceMetadata,
  type OAuthProtectedResourceMetadata,
} from "@modelcontextprotocol/client";
import { FaultError } from "../../lifecycle/cause.ts";
import { asObject } from "../../protocol/json.ts";
import { quote } from "../../transports/http/faults.ts";
import type { Challenge } from "./challenge.ts";
import { isSameIssuer, settingsOf, unauthorizedError } from "./context.ts";
import type { OAuthHttp } from "./http.ts";
import type { Audience, Endpoints } from "./token-set.ts";
import type { Binding } from "./token-store.ts";

export interface Discovery extends Audience {
  readonly metadata: AuthorizationServerMetadata & Readonly<Record<string, unknown>>;
  readonly endpoints: Endpoints;
  /** The scope that the server suggests, which is used when none is configured. */
  readonly scope: string | undefined;
}

/** Finds a server's authorization server, and checks that the metadata of each matches its address. */
export async function discover(http: OAuthHttp, challenge: Challenge, binding: Binding): Promise<Discovery> {
  const { launch, redact } = http.context;
  const { origin, pathname } = new URL(launch.url);
  const described = await describeResource(http, challenge);
  const resource = described?.resource ?? origin + pathname.replace(/^\/$/, "");
  if (!checkResourceAllowed({ requestedResource: launch.url, configuredResource: resource })) {
    const hint = 'Use the address that the server calls itself by as "url", if you trust it.';
    throw unauthorizedError(`${origin} asks for a token for ${quote(resource, redact)}, which is another server`, hint);
  }
  const metadata = await describeIssuer(http, chooseIssuer(http, described?.authorization_servers, binding));
  const { issuer, token_endpoint, revocation_endpoint, token_endpoint_auth_methods_supported } = metadata;
  const endpoints = {
    token: token_endpoint,
    revocation: typeof revocation_endpoint === "string" ? revocation_endpoint : undefined,
    authMethods: token_endpoint_auth_methods_supported,
  };
  return { issuer, resource, metadata, endpoints, scope: challenge.scope ?? described?.scopes_supported?.join(" ") };
}

/**
 * Fetches the protected resource metadata. Returns undefined for a server of the 2025-03-26 revision, which has none.
 */
async function describeResource(
  http: OAuthHttp,
  challenge: Challenge,
): Promise<OAuthProtectedResourceMetadata | undefined> {
  const { url } = http.context.launch;
  const resourceMetadataUrl = challenge.metadataUrl && new URL(challenge.metadataUrl, url);
  try {
    return await discoverOAuthProtectedResourceMetadata(url, { resourceMetadataUrl }, http.fetch);
  } catch (error) {
    if (error instanceof FaultError || resourceMetadataUrl || http.signal.aborted) throw error;
    return undefined;
  }
}

/** A configured client's secret goes only to the issuer that is configured, or else to the one it first went to. */
function chooseIssuer({ context }: OAuthHttp, listed: readonly string[] = [], { client, isDamaged }: Binding): string {
  const { origin } = new URL(context.launch.url);
  const { issuer, clientId, clientSecret } = settingsOf(context);
  if (isDamaged && clientSecret && issuer === undefined) {
    const message = "The stored record of which authorization server may get oauth.clientSecret is damaged";
    throw unauthorizedError(message, "Set oauth.issuer to that server's address.");
  }
  const wanted = issuer ?? (client?.id === clientId ? client?.issuer : undefined);
  if (listed.length === 0) return wanted ?? origin;
  const chosen = listed.find((candidate) => wanted === undefined || isSameIssuer(candidate, wanted));
  if (chosen !== undefined) return chosen;
  throw unauthorizedError(
    `${origin} names ${quote(listed.join(", "), context.redact)} as its authorization server, and not ${wanted}`,
    "If that is right, register a client there, and set oauth.issuer and oauth.clientId.",
  );
}

async function describeIssuer(http: OAuthHttp, issuer: string): Promise<Discovery["metadata"]> {
  // The SDK drops the keys of an OpenID document that it doesn't know, including the device and revocation endpoints.
  let last: Response | undefined;
  const fetchFn: typeof http.fetch = async (url, init) => {
    last = await http.fetch(url, init);
    return last.clone();
  };
  const metadata = await discoverAuthorizationServerMetadata(issuer, { fetchFn });
  if (metadata) return { ...asObject(await last?.json()), ...metadata };
  throw unauthorizedError(
    `${quote(issuer, http.context.redact)} publishes no OAuth metadata`,
    'The server may want a key instead of a login. If so, put it under "headers".',
  );
}
