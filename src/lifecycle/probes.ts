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
  readonly misses: number;
  /** A failed request has asked for a probe since the server's last message. */
  readonly wanted: boolean;
}

export function probeDueAt({ lastHeardAt, lastProbeAt, misses, wanted }: ProbeTiming, rules: ProbeRules): number {
  if (misses > 0) return lastProbeAt + rules.probeTimeout;
  if (wanted) return lastProbeAt + Math.min(MIN_SPACING_MS, rules.probeInterval);
  return Math.max(lastHeardAt, lastProbeAt) + rules.probeInterval;
}

export interface ProbeFailure extends FailedRequest {
  /** The whole connection has ended, not just this request. */
  readonly final?: boolean;
}

/** What a probe found. Any JSON-RPC response means `alive`, but for an error that shows a lost session. */
export type ProbeFinding<Failure = ProbeFailure> =
  | { readonly kind: "alive" }
  /** No sign of life came back. `judgeSilence` decides whether that counts against the server. */
  | { readonly kind: "silent"; readonly fault: Fault; readonly lateBy: number }
  /** `gone`: the connection has ended. `expired`: the server is up, but no longer accepts the connection. */
  | { readonly kind: "gone" | "expired" | "throttled"; readonly failure: Failure };

/** Judges a probe that got no JSON-RPC response. `lateBy` is how long after its deadline it failed. */
export function findingOf<F extends ProbeFailure>(failure: F, hasSession: boolean, lateBy: number): ProbeFinding<F> {
  const failureClass = classifyFailure(failure, hasSession);
  if (failure.final || failureClass === "hard") return { kind: "gone", failure };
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

export interface UnansweredProbe {
  /** How long after its deadline the probe's timer fired. */
  readonly lateBy: number;
  /** Some other message arrived meanwhile. */
  readonly heard: boolean;
  /** A call that defers probes was sent meanwhile. */
  readonly deferred: boolean;
}

/** Judges a `silent` finding: returns the new count of misses in a row, and whether to give the server up. */
export function judgeSilence(
  probe: UnansweredProbe,
  misses: number,
  style: ProbeStyle,
  rules: ProbeRules,
): { misses: number; unresponsive: boolean } {
  if (!isMiss(probe)) return { misses, unresponsive: false };
  return { misses: misses + 1, unresponsive: isUnresponsive(misses + 1, style, rules) };
}

export function isMiss({ lateBy, heard, deferred }: UnansweredProbe): boolean {
  return lateBy <= SUSPENDED_MS && !heard && !deferred;
}

/** Some servers ignore or refuse `ping`, so the two methods alternate, starting with the remembered one. */
export function probeMethod({ method }: ProbeStyle, misses: number): ProbeMethod {
  return misses % 2 === 0 ? method : otherMethod(method);
}

export const otherMethod = (method: ProbeMethod): ProbeMethod => (method === "native" ? "listing" : "native");

/** No server is given up before both methods have been tried, unless one is known to work. */
export function isUnresponsive(misses: number, style: ProbeStyle, rules: ProbeRules): boolean {
  return misses >= Math.max(rules.probeMisses, style.proven ? 1 : 2);
}

/** A call that the server has not answered. Ids grow, so a smaller one is older. */
export interface Unanswered {
  readonly id: number;
  /** For a cancelled call, how many messages the server had sent when it was cancelled. */
  readonly heardAtCancel?: number;
}

/** The oldest call that timed out with no message from the server, while it ran or since. */
export interface Silence {
  readonly id: number;
  readonly heard: number;
}

/**
 * A single-threaded server can't answer a probe while it works on a call, even a cancelled one. But a frozen server
 * must not hide behind a stream of new calls. `heard` is how many messages the server has sent.
 */
export function defersProbes(call: Unanswered, silence: Silence | undefined, heard: number): boolean {
  if (call.heardAtCancel !== undefined && call.heardAtCancel !== heard) return false;
  return silence?.heard !== heard || call.id < silence.id;
}

/** Records that call `id` has timed out while the server's message count stood still at `heard`. */
export function silenceAfter(silence: Silence | undefined, id: number, heard: number): Silence {
  return silence?.heard === heard && silence.id < id ? silence : { id, heard };
}
