// What a server's silence means. Silence alone can't tell a deadlock from a long synchronous call, so these rules weigh
// who still wants an answer and what the system reports of the process.

export interface SilenceRules {
  readonly probeInterval: number;
  readonly probeTimeout: number;
  readonly callTimeout: number;
}

/** `debugged` is a stop by a debugger. `runnable` includes waiting for a disk. */
export type ProcessState = "sleeping" | "runnable" | "stopped" | "debugged";

/** One reading of a server's processes. The counters only grow. */
export interface Activity {
  readonly at: number;
  /** Undefined where the system does not report it. */
  readonly cpuMs: number | undefined;
  readonly stderrBytes: number;
}

/** The calls that were cancelled or have timed out, and that the server has not answered. */
export interface Abandoned {
  /** When the oldest was sent, or last reported progress. */
  readonly since: number;
  /** The last of their deadlines, and the last deadline of one that may be a write. */
  readonly until: number;
  readonly writesUntil: number;
}

export interface SilenceFacts {
  readonly now: number;
  readonly lastHeardAt: number;
  /** A probe has gone unanswered past `probeTimeout`, and not just a `ping` that the server may ignore. */
  readonly silent: boolean;
  /** Someone still waits for a call that the server has been sent. */
  readonly hasWantedCalls: boolean;
  readonly abandoned: Abandoned | undefined;
  /** A call waits unsent. */
  readonly hasWaitingCalls: boolean;
  readonly debugged: boolean;
  readonly stoppedSince: number | undefined;
  /** When the process last showed work. */
  readonly workedAt: number;
}

/** A shorter stop may be a profiler or a tool that limits CPU use. */
export const STOPPED_LIMIT_MS = 5_000;
/** How often a process is checked for a stop, so that it is replaced within 10 s even if it ignores SIGTERM. */
export const STOP_CHECK_MS = 2_000;
/** The most processes of one instance that may be finishing writes beside their successor. */
export const MAX_RETIRED = 4;

/** A runtime's own timers use some CPU even in a deadlock, and the system counts in steps of 10 ms. */
const LEAST_WORK = { cpuMs: 20, share: 0.02 };

/** All servers are checked at the same moments, which wakes upkeep once and not once for each. */
export const nextStopCheck = (after: number): number => (Math.floor(after / STOP_CHECK_MS) + 1) * STOP_CHECK_MS;

export function showsWork(before: Activity, after: Activity): boolean {
  if (after.stderrBytes > before.stderrBytes) return true;
  const usedMs = (after.cpuMs ?? 0) - (before.cpuMs ?? Infinity);
  return usedMs >= Math.max(LEAST_WORK.cpuMs, LEAST_WORK.share * (after.at - before.at));
}

/** Whether something other than a freeze may explain the silence, in which case unanswered probes don't count. */
export function isExcused(facts: SilenceFacts, { probeTimeout, callTimeout }: SilenceRules): boolean {
  const { now, abandoned } = facts;
  if (facts.debugged || facts.hasWantedCalls || (abandoned && now < abandoned.until)) return true;
  return now - facts.workedAt <= probeTimeout && now - facts.lastHeardAt < callTimeout;
}

/** Why the server is given up at once, if it is. Otherwise it takes `probeMisses` probes that nothing excuses. */
export function reasonToReplace(facts: SilenceFacts, rules: SilenceRules): "stopped" | "abandoned" | undefined {
  const { now, stoppedSince, abandoned } = facts;
  if (facts.debugged) return undefined;
  if (stoppedSince !== undefined && now - stoppedSince >= STOPPED_LIMIT_MS) return "stopped";
  if (!facts.silent || facts.hasWantedCalls || !abandoned || !facts.hasWaitingCalls) return undefined;
  // A waiting call prompts a probe at once, which must not cost a briefly blocked server its state.
  const patience = Math.min(rules.probeInterval + rules.probeTimeout, rules.callTimeout);
  return now - Math.max(facts.lastHeardAt, abandoned.since) >= patience ? "abandoned" : undefined;
}

/** Whether a process that is replaced runs on beside its successor, so that no write is cut in half. */
export function mayFinish({ abandoned, now }: Pick<SilenceFacts, "abandoned" | "now">): boolean {
  return abandoned !== undefined && now < abandoned.writesUntil;
}

/** How long the server may go on with a call that was given up. A write that has timed out gets that long again. */
export function abandonedDeadline(deadline: number, mayWrite: boolean, now: number, callTimeout: number): number {
  return mayWrite && deadline <= now ? now + callTimeout : deadline;
}

/** This long before a call times out in silence, a probe goes out, so that its failure can tell slow from frozen. */
export function probeLead(callTimeout: number, probeTimeout: number): number {
  return Math.min(probeTimeout, callTimeout / 2);
}
