import type { Cause, Fault } from "./cause.ts";

/** The settings that the machine reads. Durations are in milliseconds. */
export interface Rules {
  readonly backoff: { readonly initial: number; readonly max: number };
  readonly maxFailures: number;
  readonly parkedInterval: number;
  readonly stableAfter: number;
  readonly drainTimeout: number;
  /** Whether a server that exits cleanly stays idle until the next call. */
  readonly lazy: boolean;
  /** Whether a planned restart starts the new connection before it stops the old one. */
  readonly overlap?: boolean;
  /** Whether an attempt reads the server's secrets again, and so may have better ones than the last. */
  readonly rereadsSecrets?: boolean;
}

/** Where an instance is in its life. Each variant holds only its own data. */
export type Stage =
  | { readonly name: "idle" | "stopped" }
  /** `renewal` is set when the attempt replaces an expired session, which did not count as a failure. */
  | { readonly name: "starting"; readonly renewal: boolean }
  | Ready
  | Down
  | Stopping;

export interface Ready {
  readonly name: "ready";
  readonly renewal: boolean;
  readonly readyAt: number;
  readonly silence?: Silence;
  /** The epoch of the attempt that is starting beside this connection, to replace it. */
  readonly successor?: number;
  /** Such an attempt has failed. A later one proves nothing until it has taken over, so this stays set meanwhile. */
  readonly restartFailed?: boolean;
}

/** The server has yet to show that it can answer, and new calls wait until it has. */
export interface Silence {
  /** Its last sign of life, once a probe has gone unanswered. Before that it is only in doubt, and no status says so. */
  readonly since: number | undefined;
}

export interface Down {
  readonly name: "backoff" | "parked" | "unauthorized";
  readonly failedAt: number;
  readonly retryAt: number;
  /** Whether the failed connection has closed and its processes are gone. No attempt starts before that. */
  readonly cleanedUp: boolean;
}

export interface Stopping {
  readonly name: "stopping";
  readonly next: "starting" | "idle" | "stopped";
  /** Until when running calls may finish; undefined once the connection is being closed. */
  readonly drainBy: number | undefined;
  /** The stop is for a fault, so the start that follows it has to wait. */
  readonly backoff?: readonly [name: Down["name"], delay: number];
}

export type StateName = Stage["name"];

export interface State {
  readonly stage: Stage;
  /** The number of the connection in use, or else of the latest attempt; 0 before the first. */
  readonly epoch: number;
  /** The number of the latest attempt that was made beside a connection in use. */
  readonly lastSuccessor?: number;
  /** With `overlap`, a process that is over `maxMemory` serves on until this time, which is how it backs off. */
  readonly toleratedUntil?: number;
  /** Failures in a row. In `ready` this is the count from before the connection: see `failuresAt`. */
  readonly failures: number;
  /** Attempts that followed a fault or a requested restart. */
  readonly restarts: number;
  /** The last fault. Only another fault replaces it. */
  readonly cause: Cause | undefined;
  /** The end of the server's Retry-After. */
  readonly throttledUntil: number;
  /** Whether the instance is closed for good, so that nothing starts it again. */
  readonly closed: boolean;
  /** An earlier process may still be finishing a write. */
  readonly hasRetired?: boolean;
}

/** What users and calls ask of an instance. A command applies to whichever epoch is current. */
export type Command =
  | { readonly type: "start" | "stop" | "close" }
  /** `reason` is for the clients that lose their state, where it is not a request or a reload. */
  | { readonly type: "restart"; readonly reason?: Fault }
  /** A call or a listing needs the server, or it is not `lazy` and should be running. */
  | { readonly type: "call-arrived" }
  /** Nothing has used the server for `idleTimeout`. */
  | { readonly type: "idle" }
  /** Another caller needs its slot. Unlike `idle`, this also ends the retries of an instance that is down. */
  | { readonly type: "evict" }
  | { readonly type: "credentials" };

/** Another instance of the same server has received a Retry-After. */
export interface Throttle {
  readonly type: "throttle";
  readonly until: number;
  readonly cause: Cause;
}

/** What happened to the connection of one epoch. */
export type ConnectionEvent = { readonly epoch: number } & (
  | { readonly type: "connected" | "drained" | "closed" | "due" }
  | { readonly type: "silence"; readonly silence: Silence | undefined }
  /** One request has failed, and the connection stays in use. */
  | { readonly type: "call-failed"; readonly cause: Cause }
  | ({ readonly type: "failed" | "expired"; readonly cause: Cause } & FailureFacts)
  /** The processes are over `maxMemory`. `aliveUntil` is when they were last seen within it. */
  | ({ readonly type: "over-memory"; readonly cause: Cause } & Pick<FailureFacts, "aliveUntil" | "random">)
);

export interface FailureFacts {
  /** When the server last counted as alive. Time spent frozen is not uptime. */
  readonly aliveUntil: number;
  /** Calls were running. */
  readonly busy: boolean;
  /** One call has crashed or blocked the server, which says nothing of how it would serve others. */
  readonly byCall?: boolean;
  /** The process is to be replaced, but not ended yet. */
  readonly mayFinish?: boolean;
  /** The connection has answered a caller. */
  readonly served: boolean;
  /** A random number from 0 up to 1, for jitter. */
  readonly random: number;
}

export type Event = (Command | Throttle | ConnectionEvent) & { readonly now: number };

export type Effect =
  /** Make the attempt that `state.epoch` names. Answered by `connected` or `failed`. */
  | "connect"
  /** Let running calls finish. Answered by `drained`. */
  | "drain"
  /** Drop the broken connection at once. Answered by `closed`. */
  | "discard"
  /** Leave the process to finish its writes, and go on without it. Answered by `closed`. */
  | "retire"
  /** End the processes that were left to finish. Answered by `closed`. */
  | "discard-retired"
  /** Make the attempt that `stage.successor` names, beside the connection in use. Answered like `connect`. */
  | "connect-successor"
  /** Drop that attempt at once. Answered by `closed`. */
  | "discard-successor"
  /** Use that attempt from now on, and close the connection before it once its calls have drained. */
  | "promote-successor"
  /** Close every connection gracefully. Answered by `closed`. */
  | "close";

export function initialState(enabled: boolean): State {
  const stage: Stage = { name: enabled ? "idle" : "stopped" };
  return { stage, epoch: 0, failures: 0, restarts: 0, cause: undefined, throttledUntil: -Infinity, closed: false };
}

export const successorOf = ({ stage }: State): number | undefined =>
  stage.name === "ready" ? stage.successor : undefined;

export const hasFailedRestart = ({ stage }: State): boolean => stage.name === "ready" && stage.restartFailed === true;

export function isDownState(name: StateName): boolean {
  return name === "backoff" || name === "parked" || name === "unauthorized";
}

export function isDown(stage: Stage): stage is Down {
  return isDownState(stage.name);
}
