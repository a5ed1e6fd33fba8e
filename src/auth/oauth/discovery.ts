import {
  checkResourceAllowed,
  discoverOAuthProtectedResourceMetadata,
  type OAuthProtectedResourceMetadata,
} from "@modelcontextprotocol/client";
import { FaultError } from "../../lifecycle/cause.ts";
import { quote } from "../../transports/http/faults.ts";
import { membersOf } from "./answer.ts";
import type { Challenge } from "./challenge.ts";
import { settingsOf, unauthorizedError } from "./context.ts";
import type { OAuthHttp } from "./http.ts";
import { findIssuer } from "./issuer.ts";
import type { Metadata } from "./metadata.ts";
import type { Audience } from "./token-set.ts";
import type { Binding } from "./token-store.ts";

export interface Discovery extends Metadata, Audience {
  /** The scope that the server suggests, which is used when none is configured. */
  readonly scope: string | undefined;
}

/** Finds a server's authorization server, and checks that the metadata of each is what is expected. */
export async function discover(http: OAuthHttp, challenge: Challenge, binding: Binding): Promise<Discovery> {
  const described = await describeResource(http, challenge);
  const resource = checkedResource(http, described?.resource);
  const metadata = await findIssuer(http, described?.authorization_servers ?? [], binding);
  return { ...metadata, resource, scope: challenge.scope ?? described?.scopes_supported?.join(" ") };
}

function checkedResource({ context }: OAuthHttp, named: string | undefined): string {
  const { url } = context.launch;
  const { origin, pathname } = new URL(url);
  // Entra knows a server by a name such as api://ID. That is no other server's address, and it is not to be sent.
  const isUnused = settingsOf(context).resource === false && !/^https?:/i.test(named ?? "");
  if (named === undefined || isUnused) return origin + pathname.replace(/^\/$/, "");
  if (checkResourceAllowed({ requestedResource: url, configuredResource: named })) return named;
  throw unauthorizedError(
    `${origin} asks for a token for ${quote(named, context.redact)}, which is another server`,
    /^https?:/i.test(named)
      ? 'Use the address that the server calls itself by as "url", if you trust it.'
      : "If you trust the server, set oauth.resource to false, or use --no-resource.",
  );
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
  // The SDK refuses a document with a member that is null.
  const fetchWithoutNulls: typeof http.fetch = async (address, init) => {
    const response = await http.fetch(address, init);
    return response.ok ? Response.json(membersOf(await response.text()) ?? {}) : response;
  };
  try {
    return await discoverOAuthProtectedResourceMetadata(url, { resourceMetadataUrl }, fetchWithoutNulls);
  } catch (error) {
    if (error instanceof FaultError || resourceMetadataUrl || http.signal.aborted) throw error;
    return undefined;
  }
}
