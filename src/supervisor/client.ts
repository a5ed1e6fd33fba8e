// The supervisor's view of clients and their calls. The gateway and the library implement these interfaces.
import type { Listeners } from "../base/listeners.ts";
import type { Workspace } from "../config/settings.ts";
import type { Failure } from "../lifecycle/cause.ts";
import type { Body } from "../protocol/body.ts";
import type { Profile } from "../protocol/eras.ts";
import type { Json } from "../protocol/json.ts";
import type { ResponseBody } from "../protocol/message.ts";

/** A notification from a server. */
export interface ServerNotification {
  readonly server: string;
  /** The index of the instance that sent it. Absent if upkeep made it. */
  readonly instance?: number;
  readonly method: string;
  readonly params: Body;
}

/** A request from a server: for elicitation, sampling or roots. */
export interface ServerRequest extends ServerNotification {
  /** Only the first answer counts. */
  answer(answer: ResponseBody): void;
  /**
   * Set where the server was told of more capabilities than the client declares. Whoever refuses the request for that
   * reason calls it, and adds the advice that it returns to the refusal.
   */
  readonly explainUndeclared?: () => string;
  /** Set by whoever takes the request. It is called if the request no longer needs an answer. */
  onWithdrawn?: () => void;
}

export interface Recipient {
  notified(notification: ServerNotification): void;
  asked(request: ServerRequest): void;
}

/** Where a client with a session works. It is the same object for as long as the client stays. */
export interface ClientWorkspace {
  /** Only an attached client brings its folder and variables. */
  readonly attached: Workspace | undefined;
  /** The array in the client's latest answer to `roots/list`, if it has given one. */
  readonly roots: Json | undefined;
  readonly hasLeft: boolean;
}

/** A named token or a signed-in person, with the values that fill `${caller:NAME}`. */
export interface CallerToken {
  readonly name: string;
  readonly isRevoked: boolean;
  readonly revocation: Listeners;
  readonly valuesChanged: Listeners;
  value(name: string): string | undefined;
}

/** A stdio connection, a legacy session, or else a token. It receives what belongs to none of its calls. */
export interface Client extends Recipient {
  /** Calls with the same id are one client's, even if they come with different objects. */
  readonly id: string;
  /** What its requests have in common where each has an id of its own. */
  readonly key?: string;
  /** Who is behind it: its token, or undefined for a client that needs none. */
  readonly user?: string;
  /** Whether it can still be asked about a call that it has given up. Without this, it can. */
  readonly presence?: { readonly hasLeft: boolean };
  readonly profile: Profile;
  /** Undefined for the admin token, and for a client that needs none. */
  readonly token?: CallerToken;
  readonly workspace?: ClientWorkspace;
  /** The client has neither a session nor a token, so its next request can't be told from another client's. */
  readonly anonymous?: boolean;
  /**
   * Set where a client outlives upkeep. It is called at the client's first call to each process or session of a server,
   * and returns true, once, if the client had used that server under an earlier upkeep process.
   */
  readonly recordUse?: (server: string) => boolean;
}

/** What decides which pool serves a client. */
export type ClientIdentity = Pick<Client, "id" | "profile" | "workspace" | "anonymous" | "token">;

/** Whoever waits for one call. Unless it cancels, it gets exactly one of `answered` and `failed`. */
export interface Caller extends Recipient {
  readonly client: Client;
  /** The caller handles a modern server's `input_required` itself. Otherwise it gets each input as a request. */
  readonly takesInputRequired: boolean;
  /** The caller shows results to a model, so a notice of a restart goes into their text too. */
  readonly showsNotices?: boolean;
  /** The least severe log messages that it wants; undefined for none. */
  readonly logLevel: string | undefined;
  answered(answer: ResponseBody): void;
  failed(failure: Failure, error: unknown): void;
}
