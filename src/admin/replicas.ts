// What the API says of an upkeep process that is one of several replicas.
import type { ServerStatus } from "../supervisor/status.ts";

/** A restart is `failed` until the server is back, and the other replicas wait meanwhile. */
export type TurnState = "waiting" | "restarting" | "failed";

export interface ReplicaStatus {
  id: string;
  host: string;
  pid: number;
  /** A `silent` one has not been heard of lately: it has died, or it or Redis is cut off. */
  state: "serving" | "leaving" | "silent";
  startedAt: string;
  seenAt: string;
  /** Whether it waits its turn to restart a server. The first release does not. */
  takesTurns?: boolean;
  servers: (Pick<ServerStatus, "name" | "state" | "pid" | "restarts" | "inFlight"> & {
    turn?: TurnState;
    /** Equal for replicas that start the server in the same way. */
    entryDigest?: string;
    /** The callers for whom it is down, where each brings its own values. */
    downFor?: string[];
  })[];
}

export interface StoreStatus {
  /** Without its credentials. */
  address: string;
  state: "connected" | "down";
  since: string;
  problem?: string;
  /** What does not work until it is back. */
  degraded: string[];
}

export interface Replication {
  /** The id of the replica that answers. */
  replica: string;
  replicas: ReplicaStatus[];
  store: StoreStatus;
}

/** What the API needs of the replica that it runs in. */
export interface ReplicaSource {
  readonly replication: Replication;
  readonly turns: { unlessHeld<T>(server: string, restart: Promise<T>): Promise<T | string> };
}
