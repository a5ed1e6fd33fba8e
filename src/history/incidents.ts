import { type Clock, isoTime } from "../base/clock.ts";
import { DeadlineTimer } from "../base/deadline-timer.ts";
import { needsSuccessfulCall } from "../lifecycle/health.ts";
import { isDownState } from "../lifecycle/state.ts";
import type { CallRecord, Cause, Incident, InstanceStatus, ServerStatus } from "./shapes.ts";

export const INCIDENTS_KEPT = 100;
const FAILED_CALLS_KEPT = 50;
/** How often an incident that lacks only a sign of life looks for one. */
const RECHECK_MS = 1_000;

const ENDED_SILENCE = {
  kind: "unresponsive",
  phase: "ready",
  misses: 1,
  message: "The server was silent until it was restarted or stopped",
  hint: "It had frozen, or was too busy to answer. Its log may show what it was doing.",
} as const;

export interface IncidentContext {
  readonly clock: Clock;
  readonly server: string;
  /** Identifies this upkeep process among all that share a store. */
  readonly run: string;
  /** The server's `stableAfter`, which a reload may change. */
  stableAfter(): number;
  /** Whether the server has sent anything since this reading of `clock.now()`. */
  heardSince(time: number): boolean;
  /** The last reading of the process that had this fault. */
  memoryBytes?(cause: Cause): number | undefined;
  changed(incident: Incident): void;
}

const isDown = ({ state }: InstanceStatus) => isDownState(state);
const isRunning = ({ state }: InstanceStatus) => state === "starting" || state === "ready";
const isTransitioning = ({ state }: InstanceStatus) => state === "starting" || state === "stopping";

/**
 * Turns one server's statuses and calls into incidents.
 *
 * A fault opens an incident, dated from the server's last sign of life, and only proof ends it: every instance is back,
 * no failed restart is outstanding, and the server is not failing. If the connection survived the fault, the
 * proof is the next answer, or any message and `stableAfter` without another fault; after a 5xx, a 403 or a second
 * timeout in a row it is a call that succeeds.
 * A fault within `stableAfter` of the end reopens the incident, so a crash loop is one incident.
 */
export class Incidents {
  /** How many incidents there have been, including those that are no longer kept. */
  count: number;
  readonly #context: IncidentContext;
  /** Oldest first. Only the last one changes. */
  readonly #kept: Incident[];
  readonly #stableTimer: DeadlineTimer;
  #cause: Cause | undefined;
  #restarts: number;
  /** These are readings of `clock.now()`. */
  #startedAt = 0;
  #endedAt = -Infinity;
  /** When the fault stopped delaying calls. Set only while an incident is open for a fault that kept the connection. */
  #faultClearedAt: number | undefined;
  #faultAt = 0;
  #lostConnection = false;
  #isFailing = false;
  #isClosed = false;
  #awaitsSuccess = false;
  /** A call has timed out, and none has been answered since. */
  #hasTimedOut = false;
  /** As of the previous status. */
  #instances: readonly InstanceStatus[];

  /**
   * `status` is the server's current status. A fault that it has already recovered from opens no incident, since too
   * little is known about it. `earlier` is from a removed server of the same name, newest first.
   */
  constructor(
    context: IncidentContext,
    status: ServerStatus,
    earlier?: { incidents: Incident[]; incidentCount: number },
  ) {
    this.count = earlier?.incidentCount ?? 0;
    this.#kept = earlier?.incidents.toReversed() ?? [];
    this.#context = context;
    this.#restarts = status.restarts;
    this.#instances = status.instances;
    if (status.failures === 0 || status.state === "ready") this.#cause = status.cause;
    this.#stableTimer = new DeadlineTimer(context.clock, () => this.#endIfHeard());
  }

  /** Without its calls. */
  get latest(): Incident | undefined {
    const latest = this.#kept.at(-1);
    return latest && withoutCalls(this.#asOfNow(latest));
  }

  /** Newest first. */
  list(): Incident[] {
    return this.#kept.map((incident) => this.#asOfNow(incident)).reverse();
  }

  update({ cause, restarts, instances, retryAt, failing }: ServerStatus): void {
    if (this.#isClosed) return;
    const isFault = cause !== undefined && cause !== this.#cause;
    const attempts = Math.max(restarts - this.#restarts, 0);
    const wasFailing = this.#isFailing;
    // A server that was failing when it was stopped still is when it is started, but was not down in between.
    const resumes = !isFault && failing !== undefined && !this.#open;
    if (isFault) this.#fault(cause, this.#lastSignOfLife(cause));
    else if (resumes) this.#fault(failing.cause, isoTime(this.#context.clock));
    if (!isFault) this.#noteEndedSilence(instances);
    this.#cause = cause ?? this.#cause;
    this.#restarts = restarts;
    this.#instances = instances;
    this.#isFailing = failing !== undefined;
    const open = this.#open;
    if (!open) return;
    open.attempts += attempts;
    if (failing && !wasFailing && !resumes) this.#dateFrom(open, failing.since);
    const isTimeout = isFault && cause.kind === "timeout" && cause.phase === "ready";
    this.#awaitsSuccess ||= (isFault && needsSuccessfulCall(cause)) || (isTimeout && this.#hasTimedOut);
    this.#hasTimedOut ||= isTimeout;
    const lacksInstance = instances.some((instance) => isDown(instance) || instance.restartFailed);
    if (lacksInstance || (instances.some(isTransitioning) && (isFault || this.#lostConnection))) {
      this.#lostConnection = true;
      this.#awaitsSuccess = false;
      this.#awaitProof();
      if (isFault || attempts > 0) this.#changed(open);
    } else if (failing || (this.#awaitsSuccess && instances.some(isRunning))) {
      this.#lostConnection = false;
      this.#awaitProof();
      if (isFault || this.#isFailing !== wasFailing) this.#changed(open);
    } else if (!instances.some(({ state }) => state === "ready")) {
      this.#end("stopped");
    } else if (this.#lostConnection || wasFailing) {
      this.#end("recovered");
    } else if (isFault) {
      const { clock } = this.#context;
      this.#faultAt = clock.now();
      this.#faultClearedAt = clock.now() + (retryAt ? Math.max(Date.parse(retryAt) - clock.date(), 0) : 0);
      this.#stableTimer.clear();
      this.#stableTimer.scheduleBy(this.#faultClearedAt + this.#context.stableAfter());
      this.#changed(open);
    }
  }

  /** Called for every answered call, so it must stay cheap. */
  answered(startedAt: number, savedBy: CallRecord["savedBy"], succeeded: boolean): void {
    this.#hasTimedOut = false;
    const isProof = this.#awaitsSuccess ? succeeded : this.#faultClearedAt !== undefined;
    if (isProof) this.#awaitsSuccess = false;
    if (isProof && !this.#isFailing) this.#end("recovered");
    const latest = savedBy && this.#kept.at(-1);
    if (!latest || (latest.outcome !== "open" && startedAt > this.#endedAt)) return;
    if (savedBy === "replay") latest.callsSavedByReplay++;
    else latest.callsSavedByWaiting++;
    this.#changed(latest);
  }

  /** Without a `cause`, the server answered with an error while it was failing. `call` is asked only if it is kept. */
  failed(call: () => CallRecord, cause?: Cause): void {
    const latest = this.#kept.at(-1);
    if (!latest || (latest.outcome !== "open" && (!cause || cause !== this.#cause))) return;
    if (++latest.callsFailed <= FAILED_CALLS_KEPT) latest.failedCalls = [...(latest.failedCalls ?? []), call()];
    this.#changed(latest);
  }

  close(): void {
    this.#isClosed = true;
    this.#end("stopped");
  }

  get #open(): Incident | undefined {
    const latest = this.#kept.at(-1);
    return latest?.outcome === "open" ? latest : undefined;
  }

  /** A restart or a stop may end a silence before upkeep has called it a fault. Its uptime counts it as down, too. */
  #noteEndedSilence(instances: readonly InstanceStatus[]): void {
    for (const { state, epoch, silentSince } of this.#instances) {
      if (state !== "ready" || !silentSince) continue;
      if (instances.some((now) => now.state === "ready" && now.epoch === epoch)) continue;
      const at = isoTime(this.#context.clock);
      this.#fault({ ...ENDED_SILENCE, at, epoch, silentSince }, silentSince);
      this.#lostConnection = true;
    }
  }

  /** A server that froze was down from when it fell silent, and one that failed to start from when the attempt began. */
  #lastSignOfLife(cause: Cause): string {
    if (cause.kind === "unresponsive" && cause.silentSince) return cause.silentSince;
    const silent = this.#instances.find(({ epoch, silentSince }) => silentSince && epoch === cause.epoch)?.silentSince;
    // A server that lets a call time out may be busy, and answer again.
    if (silent && cause.kind !== "timeout") return silent;
    const attempt = this.#instances.find(({ state, epoch }) => state === "starting" && epoch === cause.epoch);
    return attempt && cause.phase !== "ready" && attempt.since < cause.at ? attempt.since : cause.at;
  }

  /** Converts an ISO 8601 time in the past to a reading of `clock.now()`. */
  #readingAt(time: string): number {
    const { clock } = this.#context;
    return clock.now() - Math.max(clock.date() - Date.parse(time), 0);
  }

  /** Moves the start back to `time`, but not into the incident before. */
  #dateFrom(incident: Incident, time: string): void {
    const previousEnd = this.#kept.at(-2)?.endedAt ?? "";
    const startedAt = time > previousEnd ? time : previousEnd;
    if (startedAt >= incident.startedAt) return;
    this.#startedAt -= Date.parse(incident.startedAt) - Date.parse(startedAt);
    incident.startedAt = startedAt;
  }

  /** From now on, time alone does not end the incident. */
  #awaitProof(): void {
    this.#faultClearedAt = undefined;
    this.#stableTimer.clear();
  }

  #endIfHeard(): void {
    const { clock, heardSince } = this.#context;
    if (heardSince(this.#faultAt)) this.#end("recovered", this.#faultClearedAt);
    else this.#stableTimer.scheduleBy(clock.now() + RECHECK_MS);
  }

  #fault(cause: Cause, startedAt: string): void {
    const { clock, server, run, stableAfter } = this.#context;
    const latest = this.#kept.at(-1);
    const reopens = latest?.outcome === "recovered" && this.#readingAt(startedAt) - this.#endedAt < stableAfter();
    if (latest && (latest.outcome === "open" || reopens)) {
      Object.assign(latest, { outcome: "open", endedAt: undefined, lastCause: cause, faults: latest.faults + 1 });
      this.#dateFrom(latest, startedAt);
      return;
    }
    this.count++;
    this.#startedAt = this.#readingAt(startedAt);
    const memoryBytes = this.#context.memoryBytes?.(cause);
    const kept = this.#kept.push({
      id: `${Math.round(clock.date())}-${this.count}-${run}`,
      server,
      pid: process.pid,
      outcome: "open",
      startedAt,
      durationMs: 0,
      cause,
      ...(memoryBytes && { memoryBytes }),
      faults: 1,
      attempts: 0,
      callsFailed: 0,
      callsSavedByWaiting: 0,
      callsSavedByReplay: 0,
    });
    if (kept > INCIDENTS_KEPT) this.#kept.shift();
  }

  #end(outcome: "recovered" | "stopped", at = this.#context.clock.now()): void {
    const open = this.#open;
    this.#awaitProof();
    this.#lostConnection = this.#awaitsSuccess = false;
    if (!open) return;
    this.#endedAt = at;
    open.outcome = outcome;
    open.durationMs = Math.round(at - this.#startedAt);
    open.endedAt = endOf(open);
    this.#changed(open);
  }

  #changed(incident: Incident): void {
    this.#context.changed(this.#asOfNow(incident));
  }

  #asOfNow(incident: Incident): Incident {
    if (incident.outcome !== "open") return { ...incident };
    return { ...incident, durationMs: Math.round(this.#context.clock.now() - this.#startedAt) };
  }
}

/** Only the admin may see calls, so they are in no event, snapshot or command's input. */
export const withoutCalls = ({ failedCalls, ...incident }: Incident): Incident => incident;

export const endOf = ({ startedAt, durationMs }: Incident): string =>
  new Date(Date.parse(startedAt) + durationMs).toISOString();

/** The `run` of the upkeep process that recorded an incident. */
export const runOf = ({ id }: Incident): string => id.replace(/^\d+-\d+-/, "");
