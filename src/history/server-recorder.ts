import type { Clock } from "../base/clock.ts";
import type { Call } from "../supervisor/calls/call.ts";
import type { CallContext, CallObserver } from "../supervisor/server/log.ts";
import type { Server } from "../supervisor/server/server.ts";
import { Incidents } from "./incidents.ts";
import { RecentCalls, savedBy } from "./recent-calls.ts";
import { segmentsAfter } from "./segments.ts";
import type { CallRecord, Cause, Incident, Segment, ServerOverview, ServerStatus, Totals } from "./shapes.ts";
import { Traffic } from "./traffic.ts";

export interface RecorderEvents {
  status(chronicle: ServerHistoryRecorder, status: ServerStatus): void;
  incident(incident: Incident): void;
  /** Only for the first call after `takeCalls`. */
  called(chronicle: ServerHistoryRecorder): void;
}

/** What has happened to one server under this upkeep. One that is never called allocates nothing for calls. */
export class ServerHistoryRecorder implements CallObserver {
  readonly server: Server;
  readonly incidents: Incidents;
  /** By kind. */
  readonly faults = new Map<Cause["kind"], number>();
  traffic: Traffic | undefined;
  readonly #clock: Clock;
  readonly #events: RecorderEvents;
  #segments: Segment[] = [];
  #recent: RecentCalls | undefined;
  #cause: Cause | undefined;
  #hasNewCalls = false;

  constructor(server: Server, clock: Clock, run: string, events: RecorderEvents) {
    this.server = server;
    this.#clock = clock;
    this.#events = events;
    this.incidents = new Incidents(
      {
        clock,
        run,
        server: server.name,
        stableAfter: () => server.settings.stableAfter,
        changed: events.incident,
      },
      server.status,
    );
    server.defaultPool.context.log.observer = this;
    server.onStatus((status) => {
      events.status(this, status);
      this.#follow(status);
    });
    this.#follow(server.status);
  }

  get totals(): Totals {
    const { traffic } = this;
    return {
      calls: traffic?.calls ?? 0,
      errors: traffic ? traffic.outcomes.error + traffic.outcomes.failed : 0,
      saved: traffic ? traffic.saved.waiting + traffic.saved.replay : 0,
      incidents: this.incidents.count,
    };
  }

  get overview(): ServerOverview {
    return {
      status: this.server.status,
      segments: this.#segments,
      buckets: this.traffic?.buckets(this.#clock.date()) ?? [],
      totals: this.totals,
      incident: this.incidents.latest,
    };
  }

  /** Newest first. */
  get calls(): CallRecord[] {
    return this.#recent?.list() ?? [];
  }

  /** For saving them: the next call is reported again. */
  takeCalls(): CallRecord[] {
    this.#hasNewCalls = false;
    return this.calls;
  }

  /** The hot path. */
  settled(call: Call, scene: CallContext, now: number, cause: Cause | undefined): void {
    const date = this.#clock.date();
    const durationMs = now - call.startedAt;
    const saved = savedBy(call);
    this.traffic ??= new Traffic();
    this.traffic.add(date, durationMs, call.outcome);
    if (saved) this.traffic.saved[saved]++;
    this.#recent ??= new RecentCalls();
    this.#recent.add(call, scene, date, durationMs, cause);
    if (cause) this.#failed(cause);
    else if (call.outcome !== "cancelled") this.incidents.answered(call.startedAt, saved);
    if (this.#hasNewCalls) return;
    this.#hasNewCalls = true;
    this.#events.called(this);
  }

  #failed(cause: Cause): void {
    // Calls are told of a fault before those who follow the status are.
    if (cause !== this.#cause) this.#follow(this.server.status);
    this.incidents.failed(cause);
  }

  #follow(status: ServerStatus): void {
    const { cause } = status;
    this.#segments = segmentsAfter(this.#segments, status, this.#clock.date());
    if (cause && cause !== this.#cause) {
      this.#cause = cause;
      this.faults.set(cause.kind, (this.faults.get(cause.kind) ?? 0) + 1);
    }
    this.incidents.follow(status);
  }
}
