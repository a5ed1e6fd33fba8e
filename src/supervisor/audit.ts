// What the audit log is told. An entry has no place for arguments or results.
import type { Delivery } from "../lifecycle/cause.ts";
import type { Outcome } from "./calls/call.ts";

export interface AuditEntry {
  /** It is undefined if the request had no valid token. */
  readonly caller?: string;
  /** An MCP method, an HTTP request's method and path, or an admin action such as "restart". */
  readonly action: string;
  readonly server?: string;
  /** The tool, prompt or resource. */
  readonly tool?: string;
  readonly outcome: Outcome | "refused" | "input-required";
  readonly reason?: string;
  readonly delivery?: Delivery | "answered";
  readonly durationMs?: number;
  /** The HTTP status of a refusal. */
  readonly status?: number;
  /** The peer's IP address. */
  readonly address?: string;
  /** The name of the token that was created or revoked. */
  readonly name?: string;
  /** How many requests with no valid token this line stands for, if it is more than one. */
  readonly count?: number;
}

export interface AuditStatus {
  /** The file's path, or "log". */
  target: string;
  /** How many lines could not be written. */
  lost: number;
  /** Why the last write failed, until one succeeds. */
  problem?: string;
}

export interface Audit {
  readonly status: AuditStatus;
  record(entry: AuditEntry): void;
  /** Holds those that have unsettled calls, so that each call gets its line even if the process exits first. */
  readonly inProgress: Set<() => AuditEntry[]>;
}

/** The caller who needs no token: a client on stdio, a command, or the config file. */
export const LOCAL_CALLER = "local";

/** A token or a person may be named as one of upkeep's own callers is, and must not pass for it. */
export const tokenCaller = (name: string): string =>
  name === "admin" || name === LOCAL_CALLER ? `${name} (token)` : name;
