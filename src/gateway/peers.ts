// What a gateway needs of the other replicas, where it is one of several.
import type { Body } from "../protocol/body.ts";
import type { Server } from "../supervisor/server/server.ts";
import type { MessageReceiver, SessionHandle } from "./types.ts";

export const AFFINITY_HINT = "Have the balancer send each token's requests to one replica: see docs/deployment.md.";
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

/** This replica's part of a session. */
export interface LocalSession {
  readonly session: SessionHandle;
  readonly stream: { end(): void } | undefined;
  readonly usedAt: number;
}

/** Stands between a session and its client, and tells the other replicas what they need to know. */
export interface SharedSession extends MessageReceiver {
  /** Takes over a session whose `initialize` went to another replica. */
  adopt(): void;
  /** The client has opened its GET stream here. */
  streamOpened(): void;
  /** Ends the session on every replica. */
  end(): Promise<void>;
  /** This replica has let go of its part. */
  release(): void;
}

export interface SessionSharing {
  /** Makes a new session known to all. `params` are those of `initialize`. Never rejects. */
  announce(id: string, binding: Binding, params: Body): Promise<void>;
  /** Whether any replica has made such a session. Throws if that can't be known just now. */
  exists(id: string, binding: Binding): Promise<boolean>;
  /** `end` ends this replica's part. */
  share(local: LocalSession, end: () => void): SharedSession;
}
