import type { UrlLaunch } from "./settings.ts";

export interface LoginObstacle {
  /** This completes a sentence that begins with the server's name. */
  readonly why: string;
  readonly hint: string;
}

/** Returns the setting in a server's entry that prevents an OAuth login, if there is one. */
export function loginObstacle({ oauth, headers }: UrlLaunch): LoginObstacle | undefined {
  if (oauth === false) return { why: 'has "oauth": false', hint: "Remove that to log in." };
  if ("authorization" in headers) {
    return { why: "has an Authorization header of its own", hint: "Correct it, or remove it to use a login instead." };
  }
  return undefined;
}
