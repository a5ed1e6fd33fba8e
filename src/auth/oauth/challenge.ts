/** What a server asks for in the Bearer challenge of its `WWW-Authenticate` header. */
export interface Challenge {
  readonly error?: string;
  readonly scope?: string;
  readonly metadataUrl?: string;
}

/** A scheme, or a parameter with its quoted or bare value. */
const ELEMENT = /([\w!#$%&'*+.^`|~-]+)(?:\s*=\s*(?:"((?:[^"\\]|\\.)*)"|([^\s,]*)))?/g;
/** The characters that RFC 6749 allows. */
const SCOPE_NAME = /^[!#-[\]-~]{1,256}$/;
const MAX_SCOPES = 100;

/** The SDK's reader would have to be loaded for every 401, and misses a Bearer challenge that is not the first. */
export function readChallenge(header: string): Challenge {
  const parameters = new Map<string, string>();
  let scheme = "";
  for (const [, name = "", quoted, bare] of header.matchAll(ELEMENT)) {
    const value = quoted?.replace(/\\(.)/g, "$1") ?? bare;
    if (value === undefined) scheme = name.toLowerCase();
    else if (scheme === "bearer") parameters.set(name.toLowerCase(), value);
  }
  return {
    error: parameters.get("error"),
    scope: joinScopes(parameters.get("scope")),
    metadataUrl: parameters.get("resource_metadata"),
  };
}

/** Returns the union of the scopes. It is capped, since a server could ask for new ones without end. */
export function joinScopes(...scopes: readonly (string | undefined)[]): string | undefined {
  const names = scopes.flatMap((scope) => scope?.split(/\s+/) ?? []).filter((name) => SCOPE_NAME.test(name));
  return [...new Set(names)].slice(0, MAX_SCOPES).join(" ") || undefined;
}

export const asksOffline = (scope: string | undefined): boolean =>
  scope?.split(" ").includes("offline_access") ?? false;
