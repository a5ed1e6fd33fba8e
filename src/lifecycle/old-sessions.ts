// What becomes of a Streamable HTTP session when its connection ends. Some servers have room for one session, and
// refuse `initialize` until it is deleted. Others have one transport, which a DELETE closes for good.
import type { Fault } from "./cause.ts";
import type { Refusal } from "./eras.ts";
import type { Stage } from "./state.ts";

export type SessionStanding =
  /** Only the way to the server failed. A direct client would go on with the session, so it is tried first. */
  | "interrupted"
  /** A new session is wanted, and this one is deleted once there is one. */
  | "replaceable"
  /** The server has said that it is gone, which is doubted only if it then refuses a new one. */
  | "disowned";

/** `fault` is undefined after a requested stop or restart. */
export function standingAfter(fault: Fault | undefined): SessionStanding {
  if (fault?.kind === "session-expired") return "disowned";
  const isOutage = fault?.kind === "unreachable" || fault?.kind === "tls" || fault?.kind === "unresponsive";
  return isOutage ? "interrupted" : "replaceable";
}

/** Whether the instance has been stopped and its calls have ended, so that none of its sessions is needed again. */
export function needsNoSession(stage: Stage): boolean {
  return stage.name === "stopping" ? stage.next === "stopped" && stage.drainBy === undefined : stage.name === "stopped";
}

/** How a request on an old session failed. A JSON-RPC error with HTTP 200 has a `protocol` fault and no status. */
export type TrialFailure = Pick<Refusal, "fault" | "status" | "reason">;

const isPassing = (status = 0) => status === 408 || status === 429 || status > 500;

/** Whether the server has turned the request down as it does for an unknown session, and not for its credentials. */
export function deniesSession({ fault, status }: TrialFailure): boolean {
  if (status === undefined) return fault.kind === "protocol";
  return status < 500 && status !== 401 && status !== 403 && !isPassing(status);
}

/** Whether a server may have refused this opening because an old session takes up its room. */
export function mayBeCrowdedOut({ opening, fault, status }: Refusal): boolean {
  if (opening.transport !== "http" || opening.era !== "legacy") return false;
  return status === undefined ? fault.kind === "protocol" : status !== 401;
}

export interface CrowdedFacts {
  readonly standing: SessionStanding;
  /** The refusal of `initialize`. */
  readonly refusal: Pick<Refusal, "status" | "reason">;
  /** What became of a request on the old session since. It is `untried` if its handshake was never answered. */
  readonly trial: "works" | "untried" | TrialFailure;
  /** A call on the old session may still answer. */
  readonly busy: boolean;
}

/** What to do with the old session when the server refuses a new one. */
export function whenCrowdedOut({ standing, refusal, trial, busy }: CrowdedFacts): "resume" | "delete" | "keep" {
  // These are the words of the TypeScript SDK's transport, which can't be used again after a DELETE.
  const hasOneTransport = /already initialized/i.test(refusal.reason ?? "");
  if (trial === "works") return standing !== "replaceable" || hasOneTransport || busy ? "resume" : "delete";
  return busy || (trial !== "untried" && showsOutage(trial, refusal)) ? "keep" : "delete";
}

/** An outage says nothing about the session. A proxy that has lost its server gives every request the same answer. */
function showsOutage({ fault, status, reason }: TrialFailure, refusal: CrowdedFacts["refusal"]): boolean {
  if (status === undefined && fault.kind !== "protocol") return fault.kind !== "timeout";
  if (isPassing(status)) return true;
  const mayBeAboutSession = status === undefined || status === 400 || status === 409 || status === 500;
  return status === refusal.status && (!mayBeAboutSession || reason === refusal.reason);
}
