// Whom the supervisor works for. The gateway and the library implement these.
import type { Workspace } from "../config/settings.ts";
import type { Failure } from "../lifecycle/cause.ts";
import type { Body } from "../protocol/body.ts";
import type { Profile } from "../protocol/eras.ts";
import type { Json } from "../protocol/json.ts";
import type { ResponseBody } from "../protocol/message.ts";

/** A notification from a server. */
export interface ServerNotification {
  readonly server: string;
  /** The one that sent it, where a connection did. */
  readonly instance?: number;
  readonly method: string;
  readonly params: Body;
}

/** A request from a server: for elicitation, sampling or roots. */
export interface ServerRequest extends ServerNotification {
  /** Only the first answer counts. */
  answer(answer: ResponseBody): void;
  /** Set by whoever takes the question; called if it no longer needs an answer. */
  onWithdrawn?: () => void;
}

export interface Recipient {
  notified(notice: ServerNotification): void;
  asked(question: ServerRequest): void;
}

/** Where an attached client is. It is one object for as long as the client stays. */
export interface ClientWorkspace extends Workspace {
  /** The array in its latest answer to `roots/list`, if it has given one. */
  readonly roots: Json | undefined;
  readonly hasLeft: boolean;
}

/** A stdio connection, a legacy session, or else a token. It receives what belongs to none of its calls. */
export interface Client extends Recipient {
  /** Calls with the same id are one client's, even if they come with different objects. */
  readonly id: string;
  readonly profile: Profile;
  /** Of its named token, if it has one. Only for showing. */
  readonly tokenName?: string;
  readonly workspace?: ClientWorkspace;
}

/** The exchange that a call is made for. Unless it cancels, it hears `answered` or `failed`, exactly once. */
export interface Caller extends Recipient {
  readonly client: Client;
  /** It handles a modern server's `input_required` itself. Otherwise that is turned into questions. */
  readonly takesInputRequired: boolean;
  /** The least severe log messages that it wants; undefined for none. */
  readonly logLevel: string | undefined;
  answered(answer: ResponseBody): void;
  failed(failure: Failure, error: unknown): void;
}
