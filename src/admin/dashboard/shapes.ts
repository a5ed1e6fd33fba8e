// The routes under /api/dashboard, and what they send.

export const LINKS_ROUTE = "/api/dashboard/links";
export const TICKETS_ROUTE = "/api/dashboard/tickets";
/** Answers 200 to whoever may use the controls. */
export const ACCESS_ROUTE = "/api/dashboard/access";
export const LOGINS_ROUTE = "/api/dashboard/logins/";

/** `POST /api/dashboard/links`. */
export interface SignInLink {
  /** Its fragment holds a code that works once. A browser sends no fragment, so no proxy's log can have it. */
  readonly url: string;
  readonly expiresAt: string;
}

/** `POST /api/dashboard/tickets`, with a link's code as the bearer token. */
export interface Ticket {
  /** A bearer token for /api, at the host and port where it was issued. */
  readonly ticket: string;
  readonly expiresAt: string;
}

/** `POST /api/dashboard/logins/NAME` answers with one of these a line: where to go, and then how it ended. */
export type LoginStep =
  /** A login may send the user to the provider a second time, and then `note` says why. */
  | { readonly visit: string; readonly note?: string }
  /** `note` says how the login falls short. */
  | { readonly done: true; readonly note?: string }
  | { readonly error: string };
