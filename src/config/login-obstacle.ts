import type { UrlLaunch } from "./settings.ts";

export interface LoginObstacle {
  /** Follows the server's name. */
  readonly why: string;
  readonly hint: string;
}

/** What in a server's entry keeps a login from being used, if anything does. */
export function loginObstacle({ oauth, headers }: UrlLaunch): LoginObstacle | undefined {
  if (oauth === false) return { why: 'has "oauth": false', hint: "Remove that to log in." };
  if ("authorization" in headers) {
    return { why: "has an Authorization header of its own", hint: "Correct it, or remove it to use a login instead." };
  }
  return undefined;
}
