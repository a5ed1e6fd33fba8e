// What a gateway needs of other processes: the other replicas, and those that run before and after a restart.
import type { Body } from "../protocol/body.ts";
import type { JsonObject } from "../protocol/json.ts";
import type { Server } from "../supervisor/server/server.ts";
import type { MessageReceiver, SessionHandle } from "./types.ts";

export const AFFINITY_HINT =
  "Have the balancer send each token's requests to one replica, by hashing the Authorization header. " +
  "In nginx, add `hash $http_authorization consistent;` to the upstream. " +
  "With single sign-on that header changes at each refresh, so hash the client's address.";
export const OTHER_REPLICA_HINT = `It may belong to another replica. ${AFFINITY_HINT}`;

export interface Peers {
  /** This replica's id. No other replica ever has the same one. */
  readonly id: string;
  /** Claims a client's own instance for this replica, or names the one that runs it already. */
  claim(server: Server, clientId: string): string | undefined;
  readonly sessions: SessionSharing;
}

/** The token and the endpoint that created a session. No other token or endpoint may use it. */
export interface Binding {
  readonly principal: string | undefined;
  readonly server: string | undefined;
}

/** This process's part of a session. */
export interface LocalSession {
  readonly session: SessionHandle;
  readonly stream: { end(): void } | undefined;
  readonly usedAt: number;
}

/** Stands between a session and its client, and tells other processes what they need to know. */
export interface SharedSession extends MessageReceiver {
  /** Makes a new session known to all. `params` are those of `initialize`. Never rejects. */
  announce(params: Body): Promise<void>;
  /** Takes over a session whose `initialize` went to another process. */
  adopt(record: JsonObject): void;
  /** The client has opened its GET stream here. */
  streamOpened(): void;
  /** Ends the session in every process. */
  end(): Promise<void>;
  /** This process has let go of its part. `hasEnded` is false if it has only left the session to another. */
  release(hasEnded: boolean): void;
}

export interface SessionSharing {
  /** The record of such a session, if any process has made one. Throws if that can't be known just now. */
  find(id: string, binding: Binding): Promise<JsonObject | undefined>;
  /** `unload` drops this process's part. */
  share(local: LocalSession, binding: Binding, unload: () => void): SharedSession;
}
