// What becomes of a call whose request has failed, and of the connection that it was on.
import type { FailureClass } from "./failure-class.ts";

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
  /** The epoch has ended already, and the call was left to settle by itself. */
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
  | "settle-and-probe"
  /** Whether the call may go again depends on whether the connection is gone, which only a probe can tell. */
  | "probe-first";

/** A server's own error is its answer, whatever status came with it, unless that status is for upkeep to act on. */
export function isAnswer({ ownError, failureClass, status }: RequestFailureFacts): boolean {
  return ownError !== undefined && failureClass !== "isolated" && status !== 401;
}

export function actionFor(setback: RequestFailureFacts): FailureAction {
  const { failureClass, ownError, modern, cutOff, repeatable, lingering } = setback;
  if (failureClass === "hard") return "fail-connection";
  if (failureClass === "isolated") return "settle";
  // Legacy servers also spell a lost session as an error of the request, but never as an unknown method.
  if (isAnswer(setback) && (modern || ownError === "unknown-method")) return "settle";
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
  setback: RequestFailureFacts,
  probe: ProbeResult,
): "rejected" | "expire-session" | "lose" | "settle" {
  if (!probe.lost) return "settle";
  if (setback.failureClass !== "refused" || probe.status !== setback.status) return "lose";
  return isSdkRefusal(setback) ? "rejected" : "expire-session";
}
