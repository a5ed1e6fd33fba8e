// Tells a person's edit from a server's own output, which would restart it for ever. No system says who wrote a file,
// so it goes by timing: a server writes as it starts, as it serves a call, or on a timer. A person's quick saves can
// look the same, so no file is ignored for good: after a pause, a change that fits none of these counts again.

export interface FileChange {
  /** The file is source code, or `watch` names it exactly. */
  readonly isSource: boolean;
  readonly duringStart: boolean;
  readonly duringCall: boolean;
  /** The time since a call last ended. */
  readonly sinceCallMs: number;
  /** How long the server had been running. */
  readonly uptimeMs: number;
  readonly now: number;
}

export interface FileRecord {
  /** Grows with each change in a row that the server may have made. */
  readonly suspicion: number;
  /** The uptime at its last change outside any start or call, before it was ignored. */
  readonly idleUptimeMs: number | undefined;
  /** How long it must be left alone, once it is ignored, before a change counts again. */
  readonly quietMs: number;
  readonly changedAt: number;
}

const IGNORED_AT = 10;
const SOON_AFTER_START_MS = 2_000;
/** A server may save what a call has changed a moment later. */
const SOON_AFTER_CALL_MS = 2_000;
/** A timer of the server's fires at the same uptime after each restart, give or take this much. */
const TIMER_TOLERANCE_MS = 500;
const FIRST_QUIET_MS = 10_000;
/**
 * The pause grows by this factor each time it is met, so that it soon exceeds any pause between a server's writes. For
 * source code it does not, since an editor that saves by itself meets it again and again.
 */
const QUIET_GROWTH = 4;

const UNSUSPECTED: FileRecord = { suspicion: 0, idleUptimeMs: undefined, quietMs: FIRST_QUIET_MS, changedAt: 0 };

export const isOwnOutput = (record: FileRecord | undefined): boolean => (record?.suspicion ?? 0) >= IGNORED_AT;

/** Source code is given the most benefit of the doubt, since an editor may save it again at any moment. */
export function afterChange(before: FileRecord | undefined, change: FileChange): FileRecord {
  const { isSource, duringStart, duringCall, sinceCallMs, uptimeMs, now } = change;
  const { suspicion, idleUptimeMs, quietMs, changedAt } = before ?? UNSUSPECTED;
  const record = { suspicion, idleUptimeMs, quietMs, changedAt: now };
  const nearStart = duringStart || uptimeMs <= SOON_AFTER_START_MS;
  const onTimer = idleUptimeMs !== undefined && Math.abs(uptimeMs - idleUptimeMs) <= TIMER_TOLERANCE_MS;
  const isAfterPause = now - changedAt >= quietMs;
  if (isOwnOutput(before)) {
    if (nearStart || onTimer || !isAfterPause) return record;
    if (isSource) return { ...record, suspicion: 0 };
    return sinceCallMs > SOON_AFTER_CALL_MS ? { ...record, suspicion: 0, quietMs: quietMs * QUIET_GROWTH } : record;
  }
  const suspected = { ...record, suspicion: suspicion + (isSource ? 1 : duringStart ? 5 : 2) };
  // Under steady traffic every edit falls in a call. A needless restart does less harm than old code that runs on.
  if (nearStart || (duringCall && !(isSource && isAfterPause))) return suspected;
  // The pause between two ticks of the timer must not pass for quiet.
  if (onTimer) return { ...suspected, idleUptimeMs: uptimeMs, quietMs: Math.max(quietMs, 2 * uptimeMs) };
  return { ...UNSUSPECTED, idleUptimeMs: uptimeMs, changedAt: now };
}
