// When a silent server is probed, and how the outcome of each probe is judged.
import type { Fault } from "./cause.ts";
import { classifyFailure, type FailedRequest } from "./request-failure.ts";

export interface ProbeRules {
  readonly probeInterval: number;
  readonly probeTimeout: number;
  readonly probeMisses: number;
}

/** The request that a probe sends. `native` is `ping` in the legacy era and `server/discover` in the modern one. */
export type ProbeMethod = "native" | "listing";

/** The probe method that is remembered for a server from one connection to the next. */
export interface ProbeStyle {
  readonly method: ProbeMethod;
  /** The server has answered a probe of this method. */
  readonly proven: boolean;
}

export const FIRST_STYLE: ProbeStyle = { method: "native", proven: false };

/** A timer this late means that the machine slept, which is not the server's fault. */
const SUSPENDED_MS = 2_000;
/** However many requests fail, the probes that they ask for are at least this far apart. */
const MIN_SPACING_MS = 1_000;
const USUAL_ERROR_MS = 60_000;

export interface ProbeTiming {
  readonly lastHeardAt: number;
  readonly lastProbeAt: number;
  /** How many probes have gone unanswered since the server's last message. */
  readonly unanswered: number;
  /** A failed request has asked for a probe since the server's last message. */
  readonly wanted: boolean;
  /** The server may be busy, and has been asked in every way that is safe. */
  readonly excused: boolean;
  /** A pipe loses nothing, so a probe that is in it will be read. */
  readonly overPipe: boolean;
}

export function probeDueAt(timing: ProbeTiming, rules: ProbeRules): number {
  const { lastHeardAt, lastProbeAt } = timing;
  if (timing.excused) return timing.overPipe ? Infinity : lastProbeAt + rules.probeInterval;
  if (timing.unanswered > 0) return lastProbeAt + rules.probeTimeout;
  if (timing.wanted) return lastProbeAt + Math.min(MIN_SPACING_MS, rules.probeInterval);
  return Math.max(lastHeardAt, lastProbeAt) + rules.probeInterval;
}

export interface ProbeFailure extends FailedRequest {
  /** The whole connection has ended, not just this request. */
  readonly final?: boolean;
}

/** What a probe found. Any JSON-RPC response means `alive`, but for an error that shows a lost session. */
export type ProbeFinding<Failure = ProbeFailure> =
  | { readonly kind: "alive" }
  /** No sign of life came back. lifecycle/silence.ts decides whether that counts against the server. */
  | { readonly kind: "silent"; readonly fault: Fault; readonly lateBy: number }
  /** `gone`: the connection has ended. `expired`: the server is up, but no longer accepts the connection. */
  | { readonly kind: "gone" | "expired" | "throttled"; readonly failure: Failure };

/** Judges a probe that got no JSON-RPC response. `lateBy` is how long after its deadline it failed. */
export function findingOf<F extends ProbeFailure>(failure: F, hasSession: boolean, lateBy: number): ProbeFinding<F> {
  const failureClass = classifyFailure(failure, hasSession);
  // A server that can't even be probed is not `ready`.
  if (failure.final || failure.lacksHeaders || failureClass === "hard") return { kind: "gone", failure };
  if (failureClass === "soft") return { kind: "silent", fault: failure.fault, lateBy };
  if (failureClass === "isolated") return failure.status === 429 ? { kind: "throttled", failure } : { kind: "alive" };
  return { kind: "expired", failure };
}

/** A server that rejects only `ping` has not lost the session, so only a method known to work can show an expiry. */
export function needsOtherMethod({ kind }: ProbeFinding, method: ProbeMethod, style: ProbeStyle): boolean {
  return kind === "expired" && !(style.proven && style.method === method);
}

/** What is known of a probe that a legacy server over HTTP has answered with an error other than "unknown method". */
export interface ProbeError {
  /** In this session, the server has answered the same request without such an error. */
  readonly workedBefore: boolean;
  /** The server has given this probe the same error while the other method still worked. */
  readonly isUsual: boolean;
  /** A call has been answered with an error since the last probe. */
  readonly callErred: boolean;
}

/** A server's usual error may be the very one that it gives for a lost session, so it is trusted only this long. */
export const isStillUsual = (ageMs: number): boolean => ageMs < USUAL_ERROR_MS;

/** Some servers answer a lost session with HTTP 200 and an error, and others always answer `ping` with one. */
export function judgeError({ workedBefore, isUsual, callErred }: ProbeError): "expired" | "alive" | "try-other" {
  if (workedBefore) return "expired";
  return isUsual && !callErred ? "alive" : "try-other";
}

/**
 * Both methods have erred, and neither has worked in this session, which may have been lost before either was tried. A
 * new session is worth one try, and no more if the server is like that in every session.
 */
export function renewsUnproven(codes: readonly (number | undefined)[], wasTried: boolean): boolean {
  return !wasTried && codes.every(maySignalLostSession);
}

/** Calls that err prompt probes no closer than this. A listing costs the server more than a ping. */
export const errorCheckSpacing = (needsListing: boolean): number => (needsListing ? 5 : 1) * MIN_SPACING_MS;

/** The errors that servers are known to give for a lost session. */
export const maySignalLostSession = (code: number | undefined): boolean =>
  code === -32600 || code === -32000 || code === -32001;

/** Whether an unanswered probe says anything of the server. `heard` means that some other message came meanwhile. */
export const showsSilence = (lateBy: number, heard: boolean): boolean => lateBy <= SUSPENDED_MS && !heard;

/**
 * Whether a finding may end a connection on which calls are wanted. Some servers refuse a second request while they
 * work, and without upkeep none would have come. `lingers` means that the calls could outlive the connection.
 */
export function endsUnderCalls({ kind }: ProbeFinding, prompted: boolean, lingers: boolean): boolean {
  return prompted || (kind === "gone" && lingers);
}

/**
 * The method for a server that has calls, which an untried `ping` might destroy. `native` is tried already in the modern
 * era, where it is the handshake. `hasListed` means that this connection has answered the listing.
 */
export function cautiousMethod(style: ProbeStyle, era: "legacy" | "modern", hasListed: boolean): ProbeMethod {
  return style.proven || era === "modern" || !hasListed ? style.method : "listing";
}

/** Some servers ignore or refuse `ping`, so the two methods alternate, starting with the remembered one. */
export function probeMethod({ method }: ProbeStyle, unanswered: number): ProbeMethod {
  return unanswered % 2 === 0 ? method : otherMethod(method);
}

export const otherMethod = (method: ProbeMethod): ProbeMethod => (method === "native" ? "listing" : "native");

/** No server is given up before both methods have been tried, unless one is known to work. */
export function isUnresponsive(misses: number, style: ProbeStyle, rules: ProbeRules): boolean {
  return misses >= Math.max(rules.probeMisses, style.proven ? 1 : 2);
}
