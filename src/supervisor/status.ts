import type { Cause } from "../lifecycle/cause.ts";
import type { Failing } from "../lifecycle/health.ts";
import type { StateName } from "../lifecycle/state.ts";
import type { TransportName } from "../transports/name.ts";

/** Times are ISO 8601 strings. */
export interface InstanceStatus {
  state: StateName;
  since: string;
  epoch: number;
  /** Present while the instance is ready. */
  protocolVersion?: string;
  pid?: number;
  /** The last sign of life, while a probe is unanswered past `probeTimeout`. */
  silentSince?: string;
  /** Failures in a row. */
  failures: number;
  /** The next attempt, or the end of a Retry-After. */
  retryAt?: string;
  inFlight: number;
  /** The memory of its process and all descendants, as last measured. A server's is the sum over its instances. */
  memoryBytes?: number;
  /** Its process is older than its script or its entry. */
  stale?: boolean;
  /** With `overlap`, the process that was to replace this one has failed to start. */
  restartFailed?: boolean;
  /** With `isolation: "project"`, the folder of the clients that it serves. */
  project?: string;
}

/** How many of each kind clients can see. A kind that has never been listed is absent. */
export interface CatalogStatus {
  tools?: number;
  prompts?: number;
  resources?: number;
  templates?: number;
  /** With `pin: true`, the tools that wait for `upkeep approve`. */
  held?: string[];
  /** Entries that were skipped or repaired, and listings that failed or ended early. */
  problems: string[];
}

/** The package that upkeep has installed for an `npx` or `uvx` entry. */
export interface PackageStatus {
  name: string;
  version: string;
  /** A newer install that is not used, and why. Its version is the same if only its dependencies are newer. */
  heldBack?: { version: string; cause: Cause };
}

/** A fault that stops only some callers, such as a key that the server refuses. */
export interface CallerFault {
  /** The names of their tokens. */
  callers: string[];
  cause: Cause;
}

/** A server has the state of its best instance; `inFlight` and `restarts` count them all. */
export interface ServerStatus extends InstanceStatus {
  name: string;
  /** Absent for an entry that can't be read. */
  transport?: TransportName;
  restarts: number;
  /** Calls that wait for a connection or a slot. */
  queued: number;
  /** Lines of output that were skipped for not being JSON-RPC. */
  noise: number;
  instances: InstanceStatus[];
  catalog: CatalogStatus;
  /** The last fault, kept after recovery; absent if there was none. */
  cause?: Cause;
  /** Present while the server fails its calls or its health check, whatever its state. */
  failing?: Failing;
  /** Present once the server has been started from a managed install. */
  package?: PackageStatus;
  /** Present if the entry uses `${caller:NAME}`. */
  perCaller?: {
    /** Those names. */
    values: string[];
    /** The faults that are left out of the other fields. */
    faults: CallerFault[];
    /** The callers whose failures do count in the other fields, since nothing shows their values to be at fault. */
    downFor?: string[];
  };
}
