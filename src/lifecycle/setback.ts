// What becomes of a call whose request has failed, and of the connection that it was on.
import type { Verdict } from "./verdict.ts";

export interface Setback {
  readonly verdict: Verdict;
  /** The HTTP status of the request's own POST, where that refused it. */
  readonly status: number | undefined;
  /** The refusal carries a JSON-RPC error that the server wrote for this very request. */
  readonly ownError: "unknown-method" | "other" | undefined;
  /** The response broke off. */
  readonly cutOff: boolean;
  readonly repeatable: boolean;
  readonly modern: boolean;
  /** The epoch has ended already, and the call was left to settle by itself. */
  readonly lingering: boolean;
}

export type Ruling =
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
export function isAnswer({ ownError, verdict, status }: Setback): boolean {
  return ownError !== undefined && verdict !== "isolated" && status !== 401;
}

export function rulingOn(setback: Setback): Ruling {
  const { verdict, ownError, modern, cutOff, repeatable, lingering } = setback;
  if (verdict === "hard") return "fail-connection";
  if (verdict === "isolated") return "settle";
  // Legacy servers also spell a lost session as an error of the request, but never as an unknown method.
  if (isAnswer(setback) && (modern || ownError === "unknown-method")) return "settle";
  if (verdict === "expired") return "expire-session";
  if (verdict === "refused") return "probe-first";
  if (cutOff && lingering) return "lose";
  return cutOff && repeatable ? "probe-first" : "settle-and-probe";
}

/** What a probe adds: whether the connection is lost, and the status with which the probe was refused, if it was. */
export interface Sounding {
  readonly lost: boolean;
  readonly status: number | undefined;
}

/** Only a refusal that the probe gets too shows that the call was turned away unrun. */
export function rulingAfterProbe({ verdict, status }: Setback, probe: Sounding): "rejected" | "lose" | "settle" {
  if (!probe.lost) return "settle";
  return verdict === "refused" && probe.status === status ? "rejected" : "lose";
}
