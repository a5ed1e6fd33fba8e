// What one failed request says about its connection. Only types and statuses count, never the text of an error.
import type { Fault } from "./cause.ts";

export interface Evidence {
  readonly fault: Fault;
  /** The HTTP status of the request's own POST, where that refused it. */
  readonly status?: number;
  /** The credentials could not be renewed. */
  readonly lockedOut?: boolean;
}

export type FailureClass =
  /** The connection is gone. */
  | "hard"
  | "expired"
  /** It may be a lost session. It is one if a probe is refused too. */
  | "refused"
  /** The request fails, and a probe is asked for. */
  | "soft"
  /** The request fails; the server is plainly there. */
  | "isolated";

export function classifyFailure({ fault, status, lockedOut }: Evidence, hasSession: boolean): FailureClass {
  if (lockedOut || fault.kind === "unreachable" || fault.kind === "tls") return "hard";
  if (fault.kind === "too-large" || status === 403 || status === 413 || status === 429) return "isolated";
  if (status === 404 && hasSession) return "expired";
  return status !== undefined && status >= 400 && status < 500 && status !== 408 ? "refused" : "soft";
}
