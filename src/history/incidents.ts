import type { Clock } from "../base/clock.ts";
import { DeadlineTimer } from "../base/deadline-timer.ts";
import { isDownState } from "../lifecycle/state.ts";
import type { CallRecord, Cause, Incident, InstanceStatus, ServerStatus } from "./shapes.ts";

export const INCIDENTS_KEPT = 100;

export interface IncidentContext {
  readonly clock: Clock;
  readonly server: string;
  /** Identifies this upkeep process among all that share a store. */
  readonly run: string;
  /** The server's `stableAfter`, which a reload may change. */
  stableAfter(): number;
  changed(incident: Incident): void;
}

const isDown = ({ state }: InstanceStatus) => isDownState(state);
const isTransitioning = ({ state }: InstanceStatus) => state === "starting" || state === "stopping";

/**
 * Turns one server's statuses and calls into incidents.
 *
 * A fault opens an incident, which ends when every instance is back. If the connection survived the fault, the incident
 * ends at the next answer, or after `stableAfter` without another fault. A fault within `stableAfter` of the end
 * reopens the incident, so a crash loop is one incident.
 */
export class Incidents {
  /** How many incidents there have been, including those that are no longer kept. */
  count = 0;
  readonly #context: IncidentContext;
  /** Oldest first. Only the last one changes. */
  readonly #kept: Incident[] = [];
  readonly #stableTimer: DeadlineTimer;
  #cause: Cause | undefined;
  #restarts: number;
  /** These are readings of `clock.now()`. */
  #startedAt = 0;
  #endedAt = -Infinity;
  /** When the fault stopped delaying calls. Set only while an incident is open for a fault that kept the connection. */
  #faultClearedAt: number | undefined;
  #lostConnection = false;

  /**
   * `status` is the server's current status. A fault that it has already recovered from opens no incident, since too
   * little is known about it.
   */
  constructor(context: IncidentContext, status: ServerStatus) {
    this.#context = context;
    this.#restarts = status.restarts;
    if (status.failures === 0 || status.state === "ready") this.#cause = status.cause;
    this.#stableTimer = new DeadlineTimer(context.clock, () => this.#end("recovered", this.#faultClearedAt));
  }

  get latest(): Incident | undefined {
    const latest = this.#kept.at(-1);
    return latest && this.#asOfNow(latest);
  }

  /** Newest first. */
  list(): Incident[] {
    return this.#kept.map((incident) => this.#asOfNow(incident)).reverse();
  }

  update({ cause, restarts, instances, retryAt }: ServerStatus): void {
    const isFault = cause !== undefined && cause !== this.#cause;
    const attempts = Math.max(restarts - this.#restarts, 0);
    this.#cause = cause ?? this.#cause;
    this.#restarts = restarts;
    if (isFault) this.#fault(cause);
    const open = this.#open;
    if (!open) return;
    open.attempts += attempts;
    if (instances.some(isDown) || (instances.some(isTransitioning) && (isFault || this.#lostConnection))) {
      this.#lostConnection = true;
      this.#faultClearedAt = undefined;
      this.#stableTimer.clear();
      if (isFault || attempts > 0) this.#changed(open);
    } else if (!instances.some(({ state }) => state === "ready")) {
      this.#end("stopped");
    } else if (this.#lostConnection) {
      this.#end("recovered");
    } else if (isFault) {
      const { clock } = this.#context;
      this.#faultClearedAt = clock.now() + (retryAt ? Math.max(Date.parse(retryAt) - clock.date(), 0) : 0);
      this.#stableTimer.clear();
      this.#stableTimer.scheduleBy(this.#faultClearedAt + this.#context.stableAfter());
      this.#changed(open);
    }
  }

  /** Called for every answered call, so it must stay cheap. */
  answered(startedAt: number, savedBy: CallRecord["savedBy"]): void {
    if (this.#faultClearedAt !== undefined) this.#end("recovered");
    const latest = savedBy && this.#kept.at(-1);
    if (!latest || (latest.outcome !== "open" && startedAt > this.#endedAt)) return;
    if (savedBy === "replay") latest.callsSavedByReplay++;
    else latest.callsSavedByWaiting++;
    this.#changed(latest);
  }

  failed(cause: Cause): void {
    const latest = this.#kept.at(-1);
    if (!latest || (latest.outcome !== "open" && cause !== this.#cause)) return;
    latest.callsFailed++;
    this.#changed(latest);
  }

  close(): void {
    this.#end("stopped");
  }

  get #open(): Incident | undefined {
    const latest = this.#kept.at(-1);
    return latest?.outcome === "open" ? latest : undefined;
  }

  #fault(cause: Cause): void {
    const { clock, server, run, stableAfter } = this.#context;
    const latest = this.#kept.at(-1);
    const reopens = latest?.outcome === "recovered" && clock.now() - this.#endedAt < stableAfter();
    if (latest && (latest.outcome === "open" || reopens)) {
      Object.assign(latest, { outcome: "open", endedAt: undefined, lastCause: cause, faults: latest.faults + 1 });
      return;
    }
    this.count++;
    this.#startedAt = clock.now() - Math.max(clock.date() - Date.parse(cause.at), 0);
    const kept = this.#kept.push({
      id: `${Math.round(clock.date())}-${this.count}-${run}`,
      server,
      pid: process.pid,
      outcome: "open",
      startedAt: cause.at,
      durationMs: 0,
      cause,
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
    this.#stableTimer.clear();
    this.#faultClearedAt = undefined;
    this.#lostConnection = false;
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

export const endOf = ({ startedAt, durationMs }: Incident): string =>
  new Date(Date.parse(startedAt) + durationMs).toISOString();

/** The `run` of the upkeep process that recorded an incident. */
export const runOf = ({ id }: Incident): string => id.replace(/^\d+-\d+-/, "");
