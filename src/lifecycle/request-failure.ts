// What a failed request means for its call and for its connection. Types and statuses decide. The text of an error
// counts only where it is exactly what a known SDK sends.
import type { Fault } from "./cause.ts";

export interface FailedRequest {
  readonly fault: Fault;
  /** The HTTP status of the request's own POST, where that refused it. */
  readonly status?: number;
  /** The credentials could not be renewed. */
  readonly lockedOut?: boolean;
  /** The headers callback has failed, which says nothing of the server or its session. */
  readonly lacksHeaders?: boolean;
}

export type FailureClass =
  /** The connection is gone. */
  | "hard"
  /** The server no longer knows the session. */
  | "expired"
  /** The session may have expired. It has if a probe is refused too. */
  | "refused"
  /** Only the request fails, but a probe checks that the server is still there. */
  | "soft"
  /** Only the request fails, and the failure gives no reason to doubt the server. */
  | "isolated";

export function classifyFailure(failure: FailedRequest, hasSession: boolean): FailureClass {
  const { fault, status, lockedOut, lacksHeaders } = failure;
  if (lacksHeaders) return "isolated";
  if (lockedOut || fault.kind === "unreachable" || fault.kind === "tls") return "hard";
  if (fault.kind === "too-large" || status === 403 || status === 413 || status === 429) return "isolated";
  if (status === 404 && hasSession) return "expired";
  return status !== undefined && status >= 400 && status < 500 && status !== 408 ? "refused" : "soft";
}

export interface RequestFailureFacts {
  readonly failureClass: FailureClass;
  /** The HTTP status of the request's own POST, where that refused it. */
  readonly status: number | undefined;
  /** The refusal carries a JSON-RPC error that the server wrote for this very request. */
  readonly ownError: "unknown-method" | "other" | undefined;
  /** The code of the JSON-RPC error in the refusal, whatever its id. */
  readonly code: number | undefined;
  /** The message of that error, or else the refusal's plain text. */
  readonly reason: string | undefined;
  /** The response broke off. */
  readonly cutOff: boolean;
  readonly repeatable: boolean;
  readonly modern: boolean;
  /** The connection has already ended, and the call's response was left open to finish. */
  readonly lingering: boolean;
}

export type FailureAction =
  /** The connection has failed, and the call is lost with it. */
  | "fail-connection"
  /** The session has expired, and the call is lost with it. */
  | "expire-session"
  /** The call is lost with a connection whose end is known. */
  | "lose"
  /** Only this call is over. */
  | "settle"
  /** Only this call is over, and a probe checks the connection. */
  | "settle-and-probe"
  /** Whether the call may be replayed depends on whether the connection is gone, which only a probe can tell. */
  | "probe-first";

/** A server's own error is its answer, whatever status came with it, unless that status is for upkeep to act on. */
export function isAnswer({ ownError, failureClass, status }: RequestFailureFacts): boolean {
  return ownError !== undefined && failureClass !== "isolated" && status !== 401;
}

export function actionFor(facts: RequestFailureFacts): FailureAction {
  const { failureClass, ownError, modern, cutOff, repeatable, lingering } = facts;
  if (failureClass === "hard") return "fail-connection";
  if (failureClass === "isolated") return "settle";
  // Legacy servers may report a lost session as a JSON-RPC error, but never as an unknown method.
  if (isAnswer(facts) && (modern || ownError === "unknown-method")) return "settle";
  if (failureClass === "expired") return "expire-session";
  if (failureClass === "refused") return "probe-first";
  if (cutOff && lingering) return "lose";
  return cutOff && repeatable ? "probe-first" : "settle-and-probe";
}

/** What a probe adds: whether the connection is lost, and the status with which the probe was refused, if it was. */
export interface ProbeResult {
  readonly lost: boolean;
  readonly status: number | undefined;
}

/** The 400s with which known SDKs answer an unknown session, before they dispatch. Those without a code are plain text. */
const SDK_REFUSALS: readonly { readonly code?: number; readonly reason: string }[] = [
  // The TypeScript SDK's transport, in 1.x and 2.x.
  { code: -32000, reason: "Bad Request: Server not initialized" },
  // Its examples, and the many servers made from them, such as the reference "everything" server.
  { code: -32000, reason: "Bad Request: No valid session ID provided" },
  // Its example for HTTP+SSE.
  { reason: "No transport found for sessionId" },
  // The Python SDK, before it changed to 404.
  { reason: "Bad Request: No valid session ID provided" },
];

/** The words must match too, since servers use -32000 for errors of every kind. */
function isSdkRefusal({ status, code, reason }: RequestFailureFacts): boolean {
  return status === 400 && SDK_REFUSALS.some((known) => known.code === code && known.reason === reason);
}

/**
 * A refusal that the probe gets too shows that the session is gone, but not that the call did not run: the session may
 * have ended while it ran. So only an SDK's own refusal makes it `rejected`. Otherwise it keeps the delivery that its
 * transport reported.
 */
export function actionAfterProbe(
  facts: RequestFailureFacts,
  probe: ProbeResult,
): "rejected" | "expire-session" | "lose" | "settle" {
  if (!probe.lost) return "settle";
  if (facts.failureClass !== "refused" || probe.status !== facts.status) return "lose";
  return isSdkRefusal(facts) ? "rejected" : "expire-session";
}
