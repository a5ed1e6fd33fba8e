// Tells a person's edit from a server's own output, which would restart it for ever. No system says who wrote a file,
// so it goes by timing: a server writes as it starts, as it serves a call, or on a timer.

export interface FileChange {
  /** The file is source code, or `watch` names it exactly. */
  readonly isSource: boolean;
  readonly duringStart: boolean;
  readonly duringCall: boolean;
  /** How long the server had been running. */
  readonly uptimeMs: number;
  readonly now: number;
}

export interface FileRecord {
  /** Grows with each change in a row that the server may have made. */
  readonly suspicion: number;
  readonly uptimeMs: number;
  readonly changedAt: number;
}

const IGNORED_AT = 10;
const SOON_AFTER_START_MS = 2_000;
/** A timer of the server's fires at the same uptime after each restart, give or take this much. */
const TIMER_TOLERANCE_MS = 500;
/** A source file that was taken for output is watched again once it has been left alone for this long. */
const QUIET_MS = 10_000;

export const isOwnOutput = (record: FileRecord | undefined): boolean => (record?.suspicion ?? 0) >= IGNORED_AT;

/** Source code is given the most benefit of the doubt, since an editor may save it again at any moment. */
export function afterChange(before: FileRecord | undefined, change: FileChange): FileRecord {
  const { isSource, duringStart, duringCall, uptimeMs, now } = change;
  const record = (suspicion: number) => ({ suspicion, uptimeMs, changedAt: now });
  if (before && isOwnOutput(before))
    return record(isSource && !duringStart && now - before.changedAt >= QUIET_MS ? 0 : IGNORED_AT);
  const onTimer = before !== undefined && Math.abs(uptimeMs - before.uptimeMs) <= TIMER_TOLERANCE_MS;
  if (!duringStart && !duringCall && !onTimer && uptimeMs > SOON_AFTER_START_MS) return record(0);
  return record((before?.suspicion ?? 0) + (isSource ? 1 : duringStart ? 5 : 2));
}
