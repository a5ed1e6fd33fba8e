// When a server that is connected counts as failing, going by its calls and by its health check. Neither changes its
// state or restarts it: what fails is usually behind the server, and a restart would only cost its clients their state.
// Where each caller brings its own credentials, it also tells one caller's trouble from the server's.
import type { Cause } from "./cause.ts";
import { isDown, type State } from "./state.ts";

/** Since when a server has been failing, and why. Only a success of what has failed ends this. */
export interface Failing {
  /** ISO 8601. */
  readonly since: string;
  readonly cause: Cause;
}

/** How a call has ended, where that counts against the server. */
export type CallFailure =
  /** The server gave no answer: a 5xx, a 403 or a timeout. */
  | "unanswered"
  /** The answer was an error, which may just as well be the caller's fault. */
  | "error";

/** The calls that have failed since the last one that succeeded. */
export interface FailedCalls extends Readonly<Record<CallFailure, number>> {
  readonly firstAt: number;
  readonly lastAt: number;
}

const UNANSWERED_LIMIT = 3;
const FAILURE_LIMIT = 10;
/** A failure from before a pause this long still counts, but does not date the outage. */
const PAUSE_MS = 600_000;

/**
 * Errors that blame the request: an unknown method, bad arguments or an unknown tool, an unknown resource, a URL that
 * the user must open, stale headers, and a capability that the client lacks.
 */
const CALLERS_ERRORS: readonly (number | undefined)[] = [-32601, -32602, -32002, -32042, -32020, -32021];

/** The calls that do a server's work. Others, such as completions, may succeed or fail whatever its health. */
export const showsHealth = (method: string): boolean =>
  method === "tools/call" || method === "resources/read" || method === "prompts/get";

/** `code` is undefined for a tool's result with `isError`. */
export const judgeErrorAnswer = (code: number | undefined): CallFailure | undefined =>
  CALLERS_ERRORS.includes(code) ? undefined : "error";

/** Judges a fault that the connection has outlived. */
export const judgeCallFault = (cause: Cause): CallFailure | undefined =>
  needsSuccessfulCall(cause) || cause.kind === "timeout" ? "unanswered" : undefined;

/** A server may answer every probe and still give each call this status, so only a call can show that it is over. */
export const needsSuccessfulCall = (cause: Cause): boolean =>
  cause.kind === "http" && (cause.status >= 500 || cause.status === 403);

export function afterFailure(before: FailedCalls | undefined, failure: CallFailure, now: number): FailedCalls {
  const calls = before ?? { unanswered: 0, error: 0, firstAt: now, lastAt: now };
  const firstAt = now - calls.lastAt > PAUSE_MS ? now : calls.firstAt;
  return { ...calls, [failure]: calls[failure] + 1, firstAt, lastAt: now };
}

export const isFailing = ({ unanswered, error }: FailedCalls): boolean =>
  unanswered >= UNANSWERED_LIMIT || unanswered + error >= FAILURE_LIMIT;

export interface CheckFacts {
  /** The server may be working on a call, even one that was given up. */
  readonly busy: boolean;
  /** A probe is overdue. */
  readonly silent: boolean;
  readonly lastHeardAt: number;
  /** The end of the server's Retry-After. */
  readonly throttledUntil: number;
}

/** A call may be blocking the server, so a busy one gets the check only once it has spoken since that fell due. */
export function maySendCheck(facts: CheckFacts, dueAt: number, now: number): boolean {
  return !facts.silent && now >= facts.throttledUntil && (!facts.busy || facts.lastHeardAt >= dueAt);
}

/** A timer this late means that upkeep was paused, and the answer may be waiting to be read. */
const PAUSED_MS = 1_000;

/**
 * Whether a check has failed by missing its deadline. If a call may have held it up, as the time began or as it ended,
 * it gets that time again, and no other check is sent. A server that is silent is left to the probes.
 */
export function hasCheckTimedOut(atStart: CheckFacts, atEnd: CheckFacts, lateBy: number): boolean {
  return !atStart.busy && !atEnd.busy && !atEnd.silent && lateBy < PAUSED_MS;
}

const CHECK_TIMEOUT_MS = 30_000;

/** `override` is the `callTimeout` of the check's own tool. */
export const checkTimeout = (callTimeout: number, override: number | undefined): number =>
  override ?? Math.min(callTimeout, CHECK_TIMEOUT_MS);

/** The statuses with which a server refuses or limits one key. */
const ABOUT_THE_KEY = new Set([402, 403, 429]);

/**
 * Whether a fault says nothing of how the server does for other callers. A process that is given a bad key just exits,
 * as a broken one would, so a failed start is the caller's own only if the server works for someone else, or did
 * and has failed nobody else since. `others` are the states of the other callers' instances.
 */
export function isCallersOwn(cause: Cause, others: readonly State[], hasFailedOthers: boolean): boolean {
  if (cause.kind === "unauthorized" || cause.kind === "config" || cause.kind === "unhealthy") return true;
  if (cause.kind === "http" && ABOUT_THE_KEY.has(cause.status)) return true;
  // No caller's value chooses the host.
  if (cause.phase === "ready" || cause.kind === "unreachable" || cause.kind === "tls") return false;
  if (others.some(({ stage }) => stage.name === "ready")) return true;
  return others.some(hasRunBefore) && !hasFailedOthers;
}

const hasRunBefore = ({ stage, epoch }: State): boolean => epoch > (stage.name === "starting" ? 1 : 0);

/** Whether an instance is down, is retrying, or has been stopped after a start that failed. */
export function hasFailed({ stage, epoch, failures, cause }: State): boolean {
  if (stage.name === "starting") return failures > 0;
  return isDown(stage) || (stage.name !== "ready" && cause?.epoch === epoch && cause.phase !== "ready");
}

/** One caller whose calls fail may only have a bad key. The server is failing if they fail for several, and for all. */
export const failsForAll = (failing: number, active: number): boolean => failing > 1 && failing >= active;
