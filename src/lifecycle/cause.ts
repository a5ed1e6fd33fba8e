/** The config keys whose time can run out. */
export type Budget = "startTimeout" | "callTimeout" | "maxCallTime" | "waitTimeout" | "probeTimeout" | "drainTimeout";

type Details =
  | { kind: "exited"; exitCode: number | null; signal: string | null; stderr: string }
  | { kind: "spawn-failed" | "unreachable" | "tls"; code: string }
  | { kind: "stream-closed"; code?: string; stderr?: string }
  | { kind: "unresponsive"; misses: number; silentSince?: string; stderr?: string }
  /** The server is connected, but its health check has failed, or many calls in a row have. */
  | { kind: "unhealthy" }
  | { kind: "memory"; memoryBytes: number; maxMemory: number }
  | { kind: "http"; status: number; retryAfterMs?: number }
  | { kind: "unauthorized"; challenge?: string }
  | { kind: "session-expired"; status: number }
  | { kind: "timeout"; budget: Budget; budgetMs: number; stderr?: string }
  | { kind: "protocol" | "too-large" | "overloaded" | "config" | "internal" }
  /** This kind is never in a status, since a requested stop is not the server's fault. */
  | { kind: "stopped" };

export type Phase = "spawn" | "discover" | "initialize" | "initialized" | "catalog" | "ready" | "close";

/** What went wrong, as whoever saw it reports it. The supervisor turns it into a `Cause`. */
export type Fault = Details & {
  message: string;
  /** Replaces the default hint for the kind, where the reporter has better advice. */
  hint?: string;
  /** The underlying error. Library callers get it as `Error.cause`, but it appears in no status or log. */
  error?: unknown;
};

/** A fault together with when and where it happened. It is plain data, with secrets masked. */
export type Cause = Details & {
  phase: Phase;
  /** ISO 8601. */
  at: string;
  epoch: number;
  message: string;
  hint: string;
  /** An earlier cause that led to this one, such as the failure that prompted a fallback. */
  previous?: Cause;
};

/** How far a failed call got: it was never written, was rejected without running, or may have run. */
export type Delivery = "not-sent" | "rejected" | "unknown";

/** Describes a call that upkeep could not complete. */
export interface Failure {
  server: string;
  delivery: Delivery;
  cause: Cause;
  /** ISO 8601: the next attempt, or the end of a Retry-After. */
  retryAt?: string;
}

/** Tells a client that the process or session which it had used is gone. */
export interface Restart {
  server: string;
  /** ISO 8601. */
  at: string;
  /** Of the kind `stopped` if no fault was the reason. */
  cause: Cause;
}

/** Carries a fault through a promise. */
export class FaultError extends Error {
  readonly fault: Fault;

  constructor(fault: Fault) {
    super(fault.message);
    this.fault = fault;
  }
}

export const CALLBACK_TIMEOUT = "HEADERS_CALLBACK_TIMEOUT";

/** A headers callback has used up its time, and no caller is made to wait that long again. */
export const isCallbackTimeout = (fault: Fault | Cause): boolean =>
  fault.kind === "unreachable" && fault.code === CALLBACK_TIMEOUT;

/** The fault in anything thrown. What was not thrown as a fault is a bug in upkeep. */
export function faultOf(error: unknown): Fault {
  if (error instanceof FaultError) return error.fault;
  return { kind: "internal", message: `upkeep failed: ${String(error)}`, error };
}
