// What the API says of an upkeep process that is one of several replicas.
import type { ServerStatus } from "../supervisor/status.ts";

export interface ReplicaStatus {
  id: string;
  host: string;
  pid: number;
  /** A `silent` one has not been heard of lately: it has died, or it or Redis is cut off. */
  state: "serving" | "leaving" | "silent";
  startedAt: string;
  seenAt: string;
  servers: Pick<ServerStatus, "name" | "state" | "pid" | "restarts" | "inFlight">[];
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
